import { chip, element, percent, span } from "./dom.js";

const LEAST_CHANCE = 0.0005;

export const nameOf = (polygons, polygon) => `${polygons.idName} ${polygons.ids[polygon]}`;

/** Everything known about one polygon. `codes` pairs a caption with each class code to show. */
export function detailsOf(polygon, polygons, { classes, columns, likeliest }, codes) {
  const verdicts = codes.filter(([, code]) => code >= 0).map(([caption, code]) => [caption, chip(classes[code])]);
  if (columns.suspicion?.[polygon] >= 0) verdicts.push(["Suspicion", columns.suspicion[polygon].toFixed(2)]);
  const reason = columns.reason?.[polygon];
  const chances = Array.from({ length: likeliest }, (_, rank) => [
    classes[columns[`class ${rank}`][polygon]],
    columns[`chance ${rank}`][polygon],
  ]).filter(([, chance]) => chance >= LEAST_CHANCE);
  const measures = polygons.measures.map(({ name, unit, values }) => [name, `${rounded(values[polygon])} ${unit}`]);
  return [
    element("h2", { className: "identity" }, span("muted", polygons.idName), " ", polygons.ids[polygon] ?? "(none)"),
    facts("verdicts", verdicts),
    reason ? element("p", { className: "reason" }, reason) : "",
    element("div", { className: "chances" }, ...chances.flatMap(([entry, chance]) => chanceRow(entry, chance))),
    facts("measures", measures),
  ];
}

function facts(className, pairs) {
  const rows = pairs.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  return element("dl", { className }, ...rows);
}

function chanceRow({ name, colour }, chance) {
  const bar = span("bar");
  Object.assign(bar.style, { width: `${100 * chance}%`, background: colour });
  return [element("span", { className: "name", title: name }, name), span("track", bar), span("", percent(chance))];
}

function rounded(value) {
  return value.toLocaleString("en", { maximumFractionDigits: value >= 1000 ? 0 : value >= 10 ? 1 : 2 });
}

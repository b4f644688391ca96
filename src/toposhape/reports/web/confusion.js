import { byId, chip, element, whole } from "./dom.js";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

/** Fill in the confusion matrix. A click on a cell hands `onFilter` a test for that cell's polygons. */
export function showConfusion({ groups, groupOf, counts }, { columns }, verb, onFilter) {
  const worst = Math.max(1, ...counts.flatMap((row, given) => row.filter((_, predicted) => predicted !== given)));

  function cell(count, given, predicted) {
    if (!count) return element("td");
    const name = `Given ${groups[given].name}, ${verb} ${groups[predicted].name}`;
    const test = (polygon) =>
      groupOf[columns.given[polygon]] === given && groupOf[columns.predicted[polygon]] === predicted;
    const title = `${name}: ${whole(count)}`;
    const onclick = () => onFilter({ name, test, count });
    const text = count < 1000 || groups.length <= 6 ? whole(count) : COMPACT.format(count).replace("K", "k");
    const button = element("button", { name, title, ariaLabel: title, onclick }, text);
    const strength = 0.1 + 0.65 * Math.sqrt(count / worst);
    button.style.background = given === predicted ? "#dbe7f2" : `rgb(232 116 36 / ${strength})`;
    return element("td", {}, button);
  }

  const heading = (scope, group) => element("th", { scope }, chip(group));
  const corner = element("td", { className: "corner muted" }, `${verb} →`, element("br"), "given ↓");
  const rows = counts.map((row, given) =>
    element("tr", {}, heading("row", groups[given]), ...row.map((count, predicted) => cell(count, given, predicted))),
  );
  const headings = element("tr", {}, corner, ...groups.map((group) => heading("col", group)));
  byId("confusion").replaceChildren(headings, ...rows);
}

export function markConfusion(filter) {
  for (const button of document.querySelectorAll("#confusion button"))
    button.ariaPressed = button.name === filter?.name;
}

import { markConfusion, showConfusion } from "./confusion.js";
import { detailsOf, nameOf } from "./details.js";
import { byId, chip, element, percent, span, whole } from "./dom.js";
import { ThematicMap } from "./map.js";
import { unpack } from "./unpack.js";

const { polygons, findings, confusion, doubt, doubtful, listLength } = await unpack(JSON.parse(byId("data").text));
byId("data").remove();
const { classes, columns } = findings;
// Seen from afar, an excerpt of a large map is only specks.
const landmarks = byId("omission") ? doubtful : [];
const map = new ThematicMap(polygons, findings, { onClick: select, onFilter: showFiltered, landmarks });
const listRule = byId("list-rule").textContent;

function select(polygon, options) {
  map.select(polygon, options);
  byId("card").hidden = polygon === null;
  for (const entry of byId("list").children) entry.ariaCurrent = entry.polygon === polygon;
  if (polygon === null) return;
  const codes = [
    ["Given", columns.given?.[polygon]],
    [columns.suspicion ? "Suggested" : columns.given ? "Predicted" : "Class", columns.predicted[polygon]],
  ];
  byId("details").replaceChildren(...detailsOf(polygon, polygons, findings, codes));
}

function listEntry(polygon, rank) {
  const [given, predicted] = [columns.given?.[polygon], columns.predicted[polygon]];
  const codes = [...new Set([given, predicted])].filter((code) => code >= 0).map((code) => chip(classes[code]));
  if (codes.length === 2) codes.splice(1, 0, span("muted", "→"));
  const score = (columns.suspicion ?? columns.confidence)[polygon];
  return element(
    "button",
    { polygon, onclick: () => select(polygon, { fly: true }) },
    span("rank muted", rank + 1),
    span("codes", ...codes),
    span("score", Number.isNaN(score) ? "" : columns.suspicion ? score.toFixed(2) : percent(score)),
    span("note name muted", columns.reason?.[polygon] ?? nameOf(polygons, polygon)),
  );
}

function showList(listed, rule) {
  byId("list-rule").textContent = rule;
  byId("list").replaceChildren(...listed.slice(0, listLength).map(listEntry));
  byId("list").scrollTop = 0;
}

function showFiltered(filter) {
  markConfusion(filter);
  if (!filter) return showList(doubtful, listRule);
  const matches = Array.from(doubt.keys()).filter(filter.test);
  const total = filter.count > matches.length ? ` of ${whole(filter.count)} on this page` : "";
  matches.sort((a, b) => doubt[b] - doubt[a]);
  showList(matches, `${filter.name} (${whole(matches.length)}${total})`);
  select(null);
  if (matches.length) map.viewer.flyTo(map.shapes.boxRound(matches), 0.85);
}

byId("list").onkeydown = (event) => {
  const entry = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (!entry) return;
  event.preventDefault();
  entry.focus();
  entry.click();
};
document.onkeydown = ({ key }) => {
  if (key !== "Escape") return;
  if (byId("card").hidden) map.filterBy(null);
  else select(null);
};
byId("close").onclick = () => select(null);

if (confusion) showConfusion(confusion, findings, (filter) => map.filterBy(filter));
showList(doubtful, listRule);

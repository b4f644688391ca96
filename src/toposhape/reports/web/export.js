import { element } from "./dom.js";

// Text that a spreadsheet would run as a formula, as in files/writing/spreadsheet.py. A signed number is harmless.
const FORMULA = /^\s*[=+@-]|^[\t\r]/;
const SIGNED_NUMBER = /^[+-][\d.]*([eE][+-]?\d+)?$/;

/** Some of the page's polygons as a file to download. `fields` pairs each column's name with a polygon's value. */
export class Exporter {
  constructor(shapes, fields) {
    const { own, degrees } = shapes;
    const coordinate = (system, axis) => (polygon) => system.rounded(...shapes.pointIn(polygon))[axis];
    const places = [
      [own, ["x", "y"]],
      [degrees, ["longitude", "latitude"]],
    ]
      .filter(([system]) => system)
      .flatMap(([system, names]) => names.map((name, axis) => [name, coordinate(system, axis)]));
    Object.assign(this, { shapes, fields: withDistinctNames([...fields, ...places]) });
  }

  csv(polygons, name) {
    const rows = polygons.map((polygon) => this.fields.map(([, valueOf]) => valueOf(polygon)));
    const lines = [this.fields.map(([field]) => field), ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
    download(`${name}.csv`, "text/csv", ["\ufeff", ...lines]); // Excel needs the mark to read UTF-8
  }

  /** In longitude and latitude, as the format asks, unless the map has no CRS. */
  geojson(polygons, name) {
    const system = this.shapes.degrees ?? this.shapes.own;
    const closed = (ring) => [...ring, ring[0]].map((vertex) => system.rounded(...vertex));
    const features = polygons.map((polygon) => ({
      type: "Feature",
      properties: Object.fromEntries(this.fields.map(([field, valueOf]) => [field, valueOf(polygon) ?? null])),
      geometry: system && {
        type: "MultiPolygon",
        coordinates: this.shapes.parts(polygon).map((part) => part.map(closed)),
      },
    }));
    download(`${name}.geojson`, "application/geo+json", [JSON.stringify({ type: "FeatureCollection", features })]);
  }
}

function withDistinctNames(fields) {
  const taken = new Set();
  return fields.map(([name, valueOf]) => {
    while (taken.has(name)) name += "_";
    taken.add(name);
    return [name, valueOf];
  });
}

function csvCell(value) {
  if (typeof value !== "string") return Number.isFinite(value) ? value : "";
  const defused = FORMULA.test(value) && !SIGNED_NUMBER.test(value) ? `'${value}` : value;
  return `"${defused.replaceAll('"', '""')}"`;
}

function download(name, type, pieces) {
  const href = URL.createObjectURL(new Blob(pieces, { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

import { byId, chip, element, span, whole } from "./dom.js";
import { Shapes } from "./shapes.js";
import { Viewer } from "./viewer.js";

const SCALE_BAR_PIXELS = 180;

/** The map of map.html, with its choice of themes, its legend and its scale bar. */
export class ThematicMap {
  #theme;
  #filter = null;

  /** `landmarks` are polygons to emphasise in every theme. */
  constructor(polygons, findings, { onClick, onFilter = () => {}, landmarks = [] }) {
    Object.assign(this, { findings, onFilter, landmarks: new Set(landmarks) });
    byId("legend").open = innerWidth > 640;
    this.shapes = new Shapes(polygons);
    this.viewer = new Viewer(byId("map"), this.shapes, { onClick, onMove: (camera) => this.#showScale(camera) });
    byId("zoom-in").onclick = () => this.viewer.zoomBy(2);
    byId("zoom-out").onclick = () => this.viewer.zoomBy(0.5);
    byId("zoom-home").onclick = () => this.viewer.flyHome();
    byId("filter").onclick = () => this.filterBy(null);
    this.#theme = findings.themes[0].name;
    this.recolour();
  }

  /** Mark a polygon, or none, and bring it into view if asked. */
  select(polygon, { fly = false } = {}) {
    this.viewer.select(polygon);
    if (fly) this.viewer.flyTo(this.shapes.box(polygon), 0.5);
  }

  /** Fade all but the polygons that pass `filter.test`. Null, or the same filter again, shows all. */
  filterBy(filter) {
    this.#filter = filter?.name === this.#filter?.name ? null : filter;
    this.recolour();
    this.onFilter(this.#filter);
  }

  /** Show the findings as they now stand. */
  recolour() {
    const { themes, columns } = this.findings;
    const theme = themes.find(({ name }) => name === this.#theme) ?? themes[0];
    const keys = columns[`theme ${theme.name}`];
    const only = this.#filter?.test;
    const emphasised = only ?? ((polygon) => keys[polygon] < theme.dotted || this.landmarks.has(polygon));
    this.viewer.setStyle({ keys, colours: theme.legend.map(({ colour }) => colour), only, emphasised });
    byId("themes").replaceChildren(...themes.map(({ name }) => this.#themeButton(name, name === theme.name)));
    byId("filter").hidden = !this.#filter;
    byId("filter-name").textContent = this.#filter?.name;
    this.#showLegend(theme, keys);
  }

  #themeButton(name, ariaPressed) {
    const onclick = () => {
      this.#theme = name;
      this.recolour();
      byId("themes").querySelector("[aria-pressed=true]").focus();
    };
    return element("button", { ariaPressed, onclick }, name);
  }

  #showLegend(theme, keys) {
    const counts = new Int32Array(theme.legend.length);
    for (const key of keys) counts[key]++;
    const entries = theme.legend.flatMap((entry, key) => {
      if (!counts[key]) return [];
      const name = `${theme.title}: ${entry.name}`;
      const test = (polygon) => this.findings.columns[`theme ${theme.name}`][polygon] === key;
      const properties = { ariaPressed: this.#filter?.name === name, onclick: () => this.filterBy({ name, test }) };
      return element("button", properties, chip(entry), span("muted", whole(counts[key])));
    });
    byId("legend").replaceChildren(element("summary", {}, theme.title), ...entries);
  }

  #showScale(camera) {
    const metresPerPixel = this.shapes.metresPerStep(camera.x, camera.y) / camera.zoom;
    const most = SCALE_BAR_PIXELS * metresPerPixel;
    const power = 10 ** Math.floor(Math.log10(most));
    const metres = power * [5, 2, 1].find((multiple) => multiple * power <= most);
    const [length, unit] = metres < 1000 ? [metres, "m"] : [metres / 1000, "km"];
    byId("scale").style.width = `${metres / metresPerPixel}px`;
    byId("scale-half").textContent = whole(length / 2);
    byId("scale-end").textContent = `${whole(length)} ${unit}`;
  }
}

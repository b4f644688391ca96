import { byId, isTyping } from "./dom.js";

/** Finds a polygon by its id, by coordinates or by a link, and hands it to `onFind`. */
export class Finder {
  #found = null;

  constructor(polygons, shapes, onFind) {
    Object.assign(this, { polygons, shapes, onFind });
    byId("search").onkeydown = ({ key, target }) => {
      if (key === "Enter") this.#search(target.value.trim());
      if (key === "Escape") byId("map").focus();
    };
    byId("search").oninput = byId("search").onblur = () => (byId("search-problem").hidden = true);
    addEventListener("hashchange", () => this.linked !== null && onFind(this.linked));
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || isTyping(event)) return;
      event.preventDefault();
      this.begin();
    });
  }

  /** Move to the search box, with this much already typed. */
  begin(text = "") {
    Object.assign(byId("search"), { value: text }).focus();
  }

  /** The polygon that the page's address names, or null. */
  get linked() {
    const named = new URLSearchParams(location.hash.slice(1));
    const { ids, rows } = this.polygons;
    const polygon = named.has("id") ? ids.indexOf(named.get("id")) : rows.indexOf(parseInt(named.get("row")));
    return polygon < 0 ? null : polygon;
  }

  set linked(polygon) {
    if (window !== top) return; // a notebook's cell has no address of its own
    const { ids, rows } = this.polygons;
    const id = ids[polygon];
    const named = id !== null && ids.indexOf(id) === ids.lastIndexOf(id) ? { id } : { row: rows[polygon] };
    history.replaceState(null, "", polygon === null ? location.pathname : `#${new URLSearchParams(named)}`);
  }

  #search(text) {
    if (!text) return;
    this.#found = this.#withId(text) ?? this.#atCoordinates(text);
    if (this.#found === null) {
      const textContent = `No polygon on this page has the ${this.polygons.idName} or coordinates “${text}”.`;
      Object.assign(byId("search-problem"), { textContent, hidden: false });
      return;
    }
    byId("map").focus();
    this.onFind(this.#found);
  }

  /** Searching again goes on to the next polygon that has the same id. */
  #withId(text) {
    const { ids } = this.polygons;
    const matches = [...ids.keys()].filter((polygon) => ids[polygon]?.toLowerCase() === text.toLowerCase());
    return matches.find((polygon) => polygon > this.#found) ?? matches[0];
  }

  /** In the map's own coordinates or in degrees, in either order: only one reading falls on the map. */
  #atCoordinates(text) {
    const spaced = text.split(/,?[\s;]+/); // with a space between them, the numbers may have decimal commas
    const pair = (spaced.length > 1 ? spaced : text.split(",")).map((word) => Number(word.replace(",", ".")));
    if (pair.length !== 2) return null;
    const systems = [this.shapes.own, this.shapes.degrees].filter(Boolean);
    const points = systems.flatMap((system) => [system.toGrid(...pair), system.toGrid(...pair.toReversed())]);
    return points.map((point) => point && this.shapes.at(...point)).find((polygon) => polygon !== null) ?? null;
  }
}

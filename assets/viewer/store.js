import { Cells } from "./cells.js";
import { Hits } from "./reading/hits.js";
import { overlapping } from "./search.js";

// The viewer's copy of the server's ViewerData, and what the user points at. Every part draws from it.
export class Store {
  /** @type {string | null} */ id = null;
  revision = 0;
  /** @type {Values} */ values = {};
  cells = new Cells();
  prompt = new Cells();
  hits = new Hits(this.cells);
  /** @type {CellRange | null} */ hovered = null;
  /** @type {CellRange | null} */ selected = null;
  /** @type {number | null} */ head = null; // the end of the selection that Shift moved last
  /** @type {Record<string, any>} */ #lists = {};
  #changedFrom = new Map();
  /** @type {Record<string, Function[]>} */ #listeners = { change: [], point: [], reveal: [], find: [] };
  #scheduled = false;

  /** @param {"change" | "point" | "reveal" | "find"} event */
  on(event, listener) {
    this.#listeners[event].push(listener);
  }

  /** @type {<Name extends keyof Lists>(name: Name) => Lists[Name]} */
  list(name) {
    return (this.#lists[name] ??= []);
  }

  get lanes() {
    return this.values.lanes ?? [];
  }

  // Whether there is a change that the listeners have not been told of yet.
  get isAhead() {
    return this.#scheduled;
  }

  // Applies an update from the server. Returns false if it cannot, because an earlier update is missing.
  /** @param {Update} update */
  apply({ id, base, revision, patches }) {
    const known = id === this.id;
    if (known && revision <= this.revision) return true;
    if (base !== null && (!known || base > this.revision)) return false;
    const shown = this.values.shown;
    if (base === null) {
      this.values = {};
      for (const name of [...Object.keys(this.#lists), "cells", "prompt"]) this.#splice(name, 0, []);
    }
    for (const patch of patches) {
      for (const splice of patch.splices) this.#splice(...splice);
      Object.assign(this.values, patch.values);
    }
    if (!known || shown !== this.values.shown) {
      this.hovered = this.selected = this.head = null;
      this.#changedFrom.set("trace", 0);
    }
    Object.assign(this, { id, revision });
    this.#schedule();
    return true;
  }

  // Sets values that only the browser knows, such as a lost connection.
  /** @param {Values} values */
  tell(values) {
    Object.assign(this.values, values);
    this.#schedule();
  }

  #splice(name, first, rows) {
    this.#changedFrom.set(name, Math.min(first, this.#changedFrom.get(name) ?? first));
    if (name === "cells") this.hits.forget(first);
    if (name === "cells" || name === "prompt") return this[name].splice(first, rows);
    const list = this.list(name);
    list.length = first;
    for (const row of rows) list.push(row);
  }

  // Tells the listeners at the next animation frame, so they draw at most once a frame, and never in a hidden tab.
  #schedule() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      const changedFrom = this.#changedFrom;
      [this.#scheduled, this.#changedFrom] = [false, new Map()];
      this.#emit("change", changedFrom);
      this.#emit("point");
    });
  }

  #emit(event, ...details) {
    for (const listener of this.#listeners[event]) listener(...details);
  }

  hover(range) {
    if (String(range) === String(this.hovered)) return;
    this.hovered = range;
    this.#emit("point");
  }

  // Selects a range of cells. `origin` is the part where the user selected it, which must not scroll.
  select(range, origin, head) {
    this.head = head ?? null;
    this.selected = range && this.cells.count ? range : null;
    if (this.selected) this.#emit("reveal", head ?? range[0], origin);
    this.#emit("point");
  }

  extend(anchor, head, origin) {
    this.select([Math.min(anchor, head), Math.max(anchor, head) + 1], origin, head);
  }

  find(query) {
    this.hits.search(query);
    this.#emit("find");
  }

  // Selects a range for a link to a token, which also scrolls the page to the ribbon.
  jumpTo(range) {
    this.select(range, "link");
  }

  /** @param {number} lane @param {Cell} cell */
  spansOn(lane, cell) {
    return overlapping(this.list(`spans${lane}`), cell.start, cell.end);
  }

  /** @param {number} lane @param {Cell} cell */
  boundariesOn(lane, cell) {
    return overlapping(this.list(`boundaries${lane}`), cell.start, cell.end);
  }

  // A cell's role in a lane. If the cell has several, a marker wins, or else the last.
  roleOf(lane, cell) {
    const roles = this.spansOn(lane, cell).map((span) => span[2]);
    return roles.find((role) => role === "marker" || role === "end_of_turn") ?? roles.at(-1) ?? "unread";
  }

  disputed(cell) {
    const pane = (role) => (role === "end_of_turn" ? "marker" : role);
    const roles = new Set(this.lanes.map((_, lane) => pane(this.roleOf(lane, cell))));
    roles.delete("unread");
    return roles.size > 1;
  }
}

/** @type {(index: number) => CellRange} */
export const only = (index) => [index, index + 1];

import { firstWhere } from "../search.js";

// The matches of a search in the cells' text, ignoring case and differences in whitespace between words.
export class Hits {
  /** @type {number[]} */ #starts = [];
  /** @type {number[]} */ #ends = [];
  #text = "";
  #offsets = [0]; // where each cell starts in the text, in UTF-16 units

  /** @param {Cells} cells */
  constructor(cells) {
    this.cells = cells;
  }

  get count() {
    return this.#starts.length;
  }

  forget(cell) {
    this.#offsets.length = Math.min(this.#offsets.length, cell + 1);
    this.#text = this.#text.slice(0, this.#offsets.at(-1));
  }

  search(query) {
    const added = this.cells.items.slice(this.#offsets.length - 1).map((cell) => cell.text);
    let offset = this.#text.length;
    for (const text of added) this.#offsets.push((offset += text.length));
    this.#text += added.join("");
    [this.#starts, this.#ends] = [[], []];
    if (!query.trim()) return;
    const literal = query.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    const pattern = new RegExp(literal.replace(/^\s+/, " ").replace(/(?<=\S)\s+/g, "\\s+"), "giu");
    for (let hit = pattern.exec(this.#text); hit; hit = pattern.exec(this.#text)) {
      this.#starts.push(hit.index);
      this.#ends.push(pattern.lastIndex);
    }
  }

  /** @returns {CellRange} */
  range(hit) {
    const after = (offset) => firstWhere(this.#offsets.length, (cell) => this.#offsets[cell] > offset);
    return this.cells.whole([after(this.#starts[hit]) - 1, after(this.#ends[hit] - 1)]);
  }

  // How many hits begin before a cell.
  before(cell) {
    return firstWhere(this.count, (hit) => this.#starts[hit] >= (this.#offsets[cell] ?? Infinity));
  }
}

import { firstWhere } from "./search.js";
import { visible } from "./text.js";

// The ribbon's cells, each with its range of characters in the text, in code points as the server counts them.
export class Cells {
  /** @type {Cell[]} */ items = [];
  #length = 0;

  /** @param {number} first @param {CellRow[]} rows */
  splice(first, rows) {
    if (first < this.items.length) this.#length = this.items[first].start;
    this.items.length = first;
    for (const [text, advance, extent, id, piece, forced, probability, entropy, closer] of rows) {
      const start = this.#length;
      const end = start + extent;
      this.#length += advance;
      this.items.push({ text, id, piece, forced, probability, entropy, closer, start, end, columns: 0 });
    }
  }

  get count() {
    return this.items.length;
  }

  at(position) {
    return Math.min(
      firstWhere(this.count, (index) => !position || this.items[index].end > position),
      this.count - 1,
    );
  }

  /** @returns {CellRange} */
  range(start, end) {
    const first = this.at(start);
    return [
      first,
      Math.max(
        firstWhere(this.count, (index) => this.items[index].start >= end),
        first + 1,
      ),
    ];
  }

  // Widens a range of cells so that it does not split a character that spans several tokens.
  /** @returns {CellRange} */
  whole([first, end]) {
    const joined = (index) => this.items[index - 1]?.end > this.items[index]?.start;
    while (joined(first)) first--;
    while (joined(end)) end++;
    return [first, end];
  }

  get ids() {
    return this.items[0]?.id == null ? null : this.items.map((cell) => cell.id);
  }
}

export const labelOf = (cell) => visible(cell.piece ?? cell.text) || "∅";

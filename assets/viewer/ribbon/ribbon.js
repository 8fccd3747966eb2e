import { h } from "../dom.js";
import { Follower, pixelsToEnd } from "../follow.js";
import { firstWhere } from "../search.js";
import { emptyRow, fillRow, widthOf } from "./ribbon-row.js";

// In pixels, as in ribbon.css. Sizes are computed, not measured, so that only the rows in sight need exist.
const [GUTTER, ROW_TEXT, STRIPE] = [16, 46, 7];
const NEW_ROWS_A_FRAME = 2; // a jump fills in over a few frames, so that none is long
const BETWEEN_LEAPS = 500; // ms

// Rows of tokens with their IDs. `describe` gives a cell's classes and its stripes, one for each lane.
export class Ribbon {
  #rowStarts = [0];
  #wrapped = 0; // how many cells are laid out in rows; newer ones must not be drawn until the next update
  #rows = new Map();
  #spareRows = [];
  #width = 0;
  #laneCount = 0;
  #rest = 0;
  #jumped = false;
  #leaptAt = -Infinity;
  #nextLeap = 0;
  #edition = 0; // goes up at each new layout; rows drawn in an earlier edition are redrawn

  /** @param {Cells} cells */
  constructor(cells, describe, properties) {
    this.cells = cells;
    this.describe = describe;
    this.sheet = h("div.sheet");
    this.element = h("div.ribbon", { tabIndex: 0, role: "group", ...properties }, this.sheet);
    this.follower = new Follower(this.element);
    this.element.addEventListener("scroll", () => this.#drawSoon(), { passive: true });
    new ResizeObserver(() => this.#resized()).observe(this.element);
  }

  get #rowHeight() {
    return ROW_TEXT + STRIPE * this.#laneCount;
  }

  #rowOf(index) {
    return Math.max(firstWhere(this.#rowStarts.length, (row) => this.#rowStarts[row] > index) - 1, 0);
  }

  #resized() {
    if (!this.element.clientWidth || this.element.clientWidth === this.#width) return;
    const top = this.#rowStarts[Math.floor(this.element.scrollTop / this.#rowHeight)] ?? 0;
    this.#width = this.element.clientWidth;
    this.#wrap(0);
    this.element.scrollTop = this.#rowOf(top) * this.#rowHeight;
    this.#draw();
  }

  update(changedFrom, laneCount, { follow = false, running = false } = {}) {
    const toEnd = follow && this.follower.holdsEnd();
    this.#laneCount = laneCount;
    this.#wrap(Math.max((changedFrom ?? this.cells.count) - 1, 0));
    this.#cancelLeap();
    if (toEnd && running && this.#isOutrun) return this.#leapSoon();
    if (toEnd) this.follower.toEnd();
    this.#draw(toEnd ? 1 : NEW_ROWS_A_FRAME); // in a stream, the panes need most of this frame
  }

  get #isOutrun() {
    return pixelsToEnd(this.element) > this.element.clientHeight / 2;
  }

  // When a stream is too fast to read, scroll to its end in occasional jumps instead of continuously.
  #leapSoon() {
    const leap = () => {
      this.#leap();
      this.#draw();
    };
    this.#nextLeap = setTimeout(leap, this.#leaptAt + BETWEEN_LEAPS - performance.now());
    this.#drawSoon();
  }

  #leap() {
    this.#cancelLeap();
    this.#leaptAt = performance.now();
    if (this.follower.holdsEnd()) this.follower.toEnd();
  }

  #cancelLeap() {
    clearTimeout(this.#nextLeap);
    this.#nextLeap = 0;
  }

  #wrap(from) {
    if (!this.#width) return;
    this.#edition++;
    this.#rowStarts.length = this.#rowOf(from) + 1;
    let used = 0;
    for (let index = this.#rowStarts.at(-1) ?? 0; index < this.cells.count; index++) {
      const width = widthOf(this.cells.items[index]);
      if (used && used + width > this.#width - GUTTER - 8) {
        this.#rowStarts.push(index);
        used = 0;
      }
      used += width;
    }
    this.#wrapped = this.cells.count;
    this.sheet.style.height = `${this.#rowStarts.length * this.#rowHeight + 8}px`;
  }

  #drawSoon() {
    cancelAnimationFrame(this.#rest);
    this.#rest = requestAnimationFrame(() => {
      const isPanesFrame = this.#jumped;
      this.#jumped = false;
      if (isPanesFrame) this.#drawSoon();
      else if (this.#wrapped === this.cells.count) this.#draw(); // otherwise a pending update will draw
    });
  }

  #draw(newRows = NEW_ROWS_A_FRAME) {
    if (!this.#width) return;
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(Math.floor(scrollTop / this.#rowHeight) - 1, 0);
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / this.#rowHeight) + 1, this.#rowStarts.length);
    // Reuse the rows that scroll out of sight. In a fast stream, garbage-collecting them caused the longest pauses.
    for (const [row, element] of this.#rows) {
      if (row >= first && row < end) continue;
      element.remove();
      this.#spareRows.push(element);
      this.#rows.delete(row);
    }
    cancelAnimationFrame(this.#rest);
    for (let [row, made] = [end - 1, 0]; row >= first; row--) {
      if (!this.#rows.has(row) && ++made > newRows) {
        this.#drawSoon();
        break;
      }
      if (this.#rows.get(row)?.edition !== this.#edition) this.#drawRow(row);
    }
    this.point(this.hovered, this.selected);
  }

  #drawRow(row) {
    const element = this.#rows.get(row) ?? this.#spareRows.pop() ?? emptyRow();
    element.edition = this.#edition;
    element.style.top = `${row * this.#rowHeight + 8}px`;
    const first = this.#rowStarts[row];
    const cells = this.cells.items.slice(first, this.#rowStarts[row + 1] ?? this.#wrapped);
    const looks = cells.map((cell, offset) => this.describe(cell, first + offset));
    fillRow(element, first, cells, looks, this.#laneCount);
    if (!this.#rows.has(row)) this.#rows.set(row, this.sheet.insertBefore(element, this.#rows.get(row + 1) ?? null));
  }

  point(hovered, selected) {
    this.hovered = hovered;
    this.selected = selected;
    const cells = this.sheet.querySelectorAll(".cell");
    const within = (range, index) => Boolean(range) && index >= range[0] && index < range[1];
    for (const element of /** @type {NodeListOf<Element & { index: number }>} */ (cells)) {
      element.classList.toggle("hovered", within(hovered, element.index));
      element.classList.toggle("selected", within(selected, element.index));
    }
  }

  reveal(index) {
    if (this.#nextLeap) this.#leap(); // go to the end first: only scrolling up from there stops the following
    const top = this.#rowOf(index) * this.#rowHeight;
    const { scrollTop, clientHeight } = this.element;
    if (top < scrollTop || top + this.#rowHeight > scrollTop + clientHeight) {
      this.element.scrollTop = top - this.#rowHeight * Math.floor(clientHeight / this.#rowHeight / 2);
      this.#jumped = Math.abs(this.element.scrollTop - scrollTop) > clientHeight;
    }
  }

  // The index of the cell at the same position, `rows` rows below. Negative `rows` go up.
  beside(index, rows) {
    const row = this.#rowOf(index);
    const start = this.#rowStarts[row + rows];
    if (start === undefined) return index;
    return Math.min(start + index - this.#rowStarts[row], (this.#rowStarts[row + rows + 1] ?? this.cells.count) - 1);
  }
}

import { labelOf } from "./cells.js";
import { h, redraw } from "./dom.js";
import { Follower } from "./follow.js";
import { firstWhere } from "./search.js";
import { stripeElement } from "./stripe.js";

// In pixels, as in ribbon.css. Sizes are computed, not measured, so that only the rows in sight need exist.
const [COLUMN, CELL_PADDING, GUTTER, ROW_TEXT, STRIPE] = [7.25, 13, 16, 46, 7];
const NEW_ROWS_A_FRAME = 4; // a jump fills in over a few frames, so that none is long
const [CELL_GAP, WIDEST] = [2, 30];

function columnsOf(cell) {
  // Most tokens are plain ASCII, and a long trace has too many to build each one's label.
  const width = cell.piece == null && /^[ -~\n]+$/.test(cell.text) ? cell.text.length : labelColumns(labelOf(cell));
  return Math.min(Math.max(width, String(cell.id ?? "").length * 0.87), WIDEST);
}

function labelColumns(label) {
  const wide = label.match(/[\u1100-\u115f\u2e80-\uffff]/g)?.length ?? 0;
  return label.length + (/[\ud800-\udfff]/.test(label) ? wide / 4 : wide * 0.7);
}

const widthOf = (cell) => Math.ceil((cell.columns ||= columnsOf(cell)) * COLUMN) + CELL_PADDING;

// Rows of tokens with their IDs. `describe` gives a cell's classes and its stripes, one for each lane.
export class Ribbon {
  #rowStarts = [0];
  #wrapped = 0; // cells arrive before their update, and a scroll in between must not draw them all in the last row
  #rows = new Map();
  #width = 0;
  #laneCount = 0;
  #rest = 0;
  #edition = 0; // rows drawn in an earlier one may be out of date

  constructor(cells, describe, properties) {
    Object.assign(this, { cells, describe });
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

  update(changedFrom, laneCount, follow) {
    const toEnd = follow && this.follower.holdsEnd();
    this.#laneCount = laneCount;
    this.#wrap(Math.max((changedFrom ?? this.cells.count) - 1, 0));
    if (toEnd) this.follower.toEnd();
    this.#draw();
  }

  #wrap(from) {
    if (!this.#width) return;
    this.#edition++;
    this.#rowStarts.length = this.#rowOf(from) + 1;
    let used = 0;
    for (let index = this.#rowStarts.at(-1); index < this.cells.count; index++) {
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
    this.#rest = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    if (!this.#width) return;
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(Math.floor(scrollTop / this.#rowHeight) - 1, 0);
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / this.#rowHeight) + 1, this.#rowStarts.length);
    for (const [row, element] of this.#rows) {
      if (row >= first && row < end) continue;
      element.remove();
      this.#rows.delete(row);
    }
    cancelAnimationFrame(this.#rest);
    for (let [row, made] = [end - 1, 0]; row >= first; row--) {
      if (!this.#rows.has(row) && ++made > NEW_ROWS_A_FRAME) {
        this.#drawSoon();
        break;
      }
      if (this.#rows.get(row)?.edition !== this.#edition) this.#drawRow(row);
    }
    this.point(this.hovered, this.selected);
  }

  #drawRow(row) {
    if (!this.#rows.has(row)) {
      this.#rows.set(
        row,
        this.sheet.insertBefore(h("div.row", null, h("div.cells"), h("div.stripes")), this.#rows.get(row + 1) ?? null),
      );
    }
    const element = this.#rows.get(row);
    element.edition = this.#edition;
    element.style.top = `${row * this.#rowHeight + 8}px`;
    const first = this.#rowStarts[row];
    const cells = this.cells.items.slice(first, this.#rowStarts[row + 1] ?? this.#wrapped);
    const [tokens, stripes] = element.children;
    const looks = cells.map((cell, offset) => this.describe(cell, first + offset));
    // Only the cells that changed are made again: while tokens stream, that is the last few.
    while (tokens.children.length > cells.length) tokens.lastChild.remove();
    for (const [offset, cell] of cells.entries()) {
      const { classes, flag, doubt } = looks[offset];
      const look = [widthOf(cell), labelOf(cell), cell.id, first + offset, classes, flag, doubt];
      const [signature, drawn] = [JSON.stringify(look), tokens.children[offset]];
      if (drawn?.signature === signature) continue;
      const fresh = Object.assign(cellElement(...look), { signature });
      if (drawn) drawn.replaceWith(fresh);
      else tokens.append(fresh);
    }
    const lanes = Array.from({ length: this.#laneCount }, (_, lane) => runsAlong(cells, looks, lane));
    redraw(stripes, lanes, () => lanes.map(stripeElement));
  }

  point(hovered, selected) {
    Object.assign(this, { hovered, selected });
    const within = (range, index) => Boolean(range) && index >= range[0] && index < range[1];
    for (const element of this.sheet.querySelectorAll(".cell")) {
      element.classList.toggle("hovered", within(hovered, element.index));
      element.classList.toggle("selected", within(selected, element.index));
    }
  }

  reveal(index) {
    const top = this.#rowOf(index) * this.#rowHeight;
    const { scrollTop, clientHeight } = this.element;
    if (top < scrollTop || top + this.#rowHeight > scrollTop + clientHeight) {
      this.element.scrollTop = top - this.#rowHeight * Math.floor(clientHeight / this.#rowHeight / 2);
    }
  }

  // The cell a row above or below.
  beside(index, rows) {
    const row = this.#rowOf(index);
    const start = this.#rowStarts[row + rows];
    if (start === undefined) return index;
    return Math.min(start + index - this.#rowStarts[row], (this.#rowStarts[row + rows + 1] ?? this.cells.count) - 1);
  }
}

// One lane's roles under a row, as [role, pixels]. A cell that holds several shares its width by their characters.
function runsAlong(cells, looks, lane) {
  const runs = [];
  for (const [offset, cell] of cells.entries()) {
    const parts = looks[offset].stripes[lane]?.length ? looks[offset].stripes[lane] : [["unread", 1]];
    const total = parts.reduce((sum, [, size]) => sum + size, 0);
    for (const [role, size] of parts) {
      if (runs.at(-1)?.[0] !== role) runs.push([role, 0]);
      runs.at(-1)[1] += widthOf(cell) * (total ? size / total : 1 / parts.length);
    }
  }
  return runs;
}

function cellElement(width, label, id, index, classes = [], flag = null, doubt = 0) {
  const style = { width: `${width - CELL_GAP}px`, "--doubt": doubt };
  return h(
    ["div.cell", ...classes].join("."),
    { style, index, "data-index": index, "data-flag": flag },
    h("div.text", null, label),
    id != null && h("div.id", null, id),
  );
}

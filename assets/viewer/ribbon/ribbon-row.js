import { labelOf } from "../cells.js";
import { h, redraw } from "../dom.js";
import { stripeElement } from "../stripe.js";

const [COLUMN, CELL_PADDING, CELL_GAP] = [7.25, 13, 2]; // in pixels, as in ribbon.css
const WIDEST = 30; // columns

/** @type {(cell: Cell) => boolean} */
const isAscii = (cell) => cell.piece == null && /^[ -~\n]+$/.test(cell.text);

/** @param {Cell} cell */
function columnsOf(cell) {
  // Most tokens are plain ASCII, and a long trace has too many to build each one's label.
  const width = isAscii(cell) ? cell.text.length : labelColumns(labelOf(cell));
  return Math.min(Math.max(width, String(cell.id ?? "").length * 0.87), WIDEST);
}

function labelColumns(label) {
  const wide = label.match(/[\u1100-\u115f\u2e80-\uffff]/g)?.length ?? 0;
  return label.length + (/[\ud800-\udfff]/.test(label) ? wide / 4 : wide * 0.7);
}

export const widthOf = (cell) => Math.ceil((cell.columns ||= columnsOf(cell)) * COLUMN) + CELL_PADDING;

export const emptyRow = () => h("div.row", null, h("div.cells"), h("div.stripes"));

// Fills a row with these cells, the first of which has index `first`. Only cells that changed are rewritten.
export function fillRow(row, first, cells, looks, laneCount) {
  const [tokens, stripes] = row.children;
  while (tokens.children.length > cells.length) tokens.lastChild.remove();
  for (const [offset, cell] of cells.entries()) {
    const element = tokens.children[offset] ?? tokens.appendChild(emptyCell());
    fillCell(element, cell, first + offset, looks[offset]);
  }
  const lanes = Array.from({ length: laneCount }, (_, lane) => runsAlong(cells, looks, lane));
  redraw(stripes, lanes, () => lanes.map(stripeElement));
}

const tickAt = (share) => `linear-gradient(#6d6af0 0 0) ${100 * share}% 0 / 2px 100% no-repeat`;

const emptyCell = () => h("div", null, h("div.text", null, new Text()), h("div.id", null, new Text()));

/** @param {Cell} cell */
function fillCell(element, cell, index, { classes = [], flag, cuts = [], doubt = 0 }) {
  const [width, label] = [widthOf(cell) - CELL_GAP, labelOf(cell)];
  const signature = JSON.stringify([width, label, cell.id, index, classes, flag, cuts, doubt]);
  if (element.signature === signature) return;
  Object.assign(element, { signature, index, className: ["cell", ...classes].join(" ") });
  element.style.cssText = `width: ${width}px; --doubt: ${doubt}`;
  if (cuts.length) element.style.setProperty("--cuts", cuts.map(tickAt).join());
  element.dataset.index = index;
  if (flag) element.dataset.flag = flag;
  else delete element.dataset.flag;
  const [text, id] = element.children;
  text.classList.toggle("fits", isAscii(cell) && cell.text.length <= WIDEST);
  text.firstChild.data = label;
  id.firstChild.data = cell.id ?? "";
}

// One lane's stripe under a row, as [role, pixels] runs. A cell with several roles is divided by their characters.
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

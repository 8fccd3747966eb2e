import { copyButton, h, toggle } from "../dom.js";
import { pressKey } from "../reading/keys.js";
import { firstWhere } from "../search.js";
import { only } from "../store.js";
import { counted, idList } from "../text.js";
import { Inspector } from "./inspector.js";
import { Plot } from "./plot.js";
import { Ribbon } from "./ribbon.js";

const KEYS = "Arrow keys move between tokens, and with Shift extend the selection; N and P step between boundaries.";

// The output's ribbon, with its toolbar, plot and inspector.
/** @param {Store} store @param {Host} host */
export function Tokens(store, host) {
  const ribbon = new Ribbon(store.cells, (cell, index) => lookOf(store, cell, index), {
    id: "token-ribbon",
    ariaLabel: `Output tokens. ${KEYS}`,
    onpointerover: (event) => store.hover(cellUnder(event)),
    onpointerleave: () => store.hover(null),
    onclick: (event) => store.select(clicked(store, event), ribbon),
    onkeydown: (event) =>
      pressKey(store, event, {
        ArrowDown: (from) => (from < 0 ? 0 : ribbon.beside(from, 1)),
        ArrowUp: (from) => (from < 0 ? 0 : ribbon.beside(from, -1)),
        Home: () => 0,
        End: () => store.cells.count - 1,
      }),
  });
  const plot = Plot(store);
  const summary = h("span.muted");
  const ids = () => store.cells.ids ?? store.list("undecodedIds");
  const copy = copyButton("Copy IDs", () => idList(ids()));
  const hesitation = toggle("Where it hesitated", (on) => {
    ribbon.element.classList.toggle("shaded", on);
    plot.show(on);
  });

  let wasRunning;
  store.on("change", (changedFrom) => {
    const { unit, running, counts, heading } = store.values;
    if (changedFrom.has("trace")) ribbon.follower.restart();
    const follow = running || (wasRunning && !changedFrom.has("trace"));
    ribbon.update(changedFrom.get("cells"), store.lanes.length, { follow, running });
    wasRunning = running;
    const facts = [counted(store.cells.count, unit ?? "token"), idHint(unit, store.list("undecodedIds"))];
    if (store.list("chunkEdges").length) facts.push("a tick where each of the server's chunks begins");
    if (counts?.seconds) facts.push(`${counts.seconds} s`, counts.rate && `${counts.rate} tokens/s`);
    summary.textContent = [...facts, !running && heading?.ending].filter(Boolean).join(" · ");
    copy.hidden = store.cells.items[0]?.id == null && !store.list("undecodedIds").length;
    hesitation.hidden = !store.cells.items.slice(-500).some((cell) => cell.probability != null);
    if (hesitation.hidden && hesitation.ariaPressed === "true") hesitation.click();
  });
  store.on("point", () => ribbon.point(store.hovered, store.selected));
  store.on("reveal", (index, origin) => {
    if (origin !== ribbon) ribbon.reveal(index);
    if (origin === "link") ribbon.element.scrollIntoView({ block: "nearest" });
  });

  const toolbar = h("header", null, h("h2", null, "Tokens"), summary, h("div.actions", null, hesitation, copy));
  return h(
    "section.card.tokens",
    null,
    toolbar,
    plot.element,
    h("div.beside", null, ribbon.element, Inspector(store, host)),
  );
}

function idHint(unit, undecoded) {
  if (undecoded.length) return `name the model's tokenizer to read its ${counted(undecoded.length, "ID")}`;
  return {
    chunk: "as the server cut them, with no IDs",
    word: "no IDs",
    part: "too long to show by words, with no IDs",
  }[unit];
}

function cellUnder(event) {
  const index = event.target.closest(".cell")?.index;
  return index === undefined ? null : only(index);
}

/** @param {Store} store */
function clicked(store, event) {
  const range = cellUnder(event);
  if (!range || !event.shiftKey || !store.selected) return range;
  return [Math.min(range[0], store.selected[0]), Math.max(range[1], store.selected[1])];
}

/** @param {Store} store @param {Cell} cell */
function lookOf(store, cell, index) {
  const { lead = 0, grammarStart, fork } = store.values;
  const classes = [store.roleOf(lead, cell)];
  if (store.lanes.some((_, lane) => store.boundariesOn(lane, cell).length)) classes.push("boundary");
  if (store.disputed(cell)) classes.push("disputed");
  if (cell.forced) classes.push("forced");
  const sized = (/** @type {Span} */ [start, end, role]) => [
    role,
    Math.min(end, cell.end) - Math.max(start, cell.start),
  ];
  const stripes = store.lanes.map((_, lane) => store.spansOn(lane, cell).map(sized));
  const flag = index === grammarStart ? "grammar on" : index === fork ? "branch" : undefined;
  const cuts = cutsIn(store.list("chunkEdges"), cell);
  return { classes, stripes, flag, cuts, doubt: cell.probability == null ? 0 : 1 - cell.probability };
}

// Where a server's deltas begin in this cell, as shares of its width.
function cutsIn(edges, { start, end }) {
  const [first, last] = [start, end].map((position) => firstWhere(edges.length, (edge) => edges[edge] >= position));
  return edges.slice(first, last).map((edge) => (edge - start) / (end - start));
}

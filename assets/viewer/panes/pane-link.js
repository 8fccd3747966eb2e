import { afterFrame } from "../dom.js";
import { firstWhere } from "../search.js";
import { only } from "../store.js";
import { Ink, wordsOf } from "./ink.js";

const [MOST_BLOCKS, MOST_HITS] = [40, 300];
const NEARBY = 8; // ink characters to look through for a visible one, since Markdown hides some
const MARGIN = 64; // pixels: a line, and the step bar that may open under it

const LAYERS = ["found", "hovered", "selected"];

// The CSS highlight for a role and a layer. It is shared by the whole document, so each pane adds and removes only its
// own ranges.
function sharedHighlight(role, layer) {
  const name = `${role}-${layer}`;
  if (!CSS.highlights) return new Set();
  if (!CSS.highlights.has(name))
    CSS.highlights.set(name, Object.assign(new Highlight(), { priority: LAYERS.indexOf(layer) }));
  return CSS.highlights.get(name) ?? new Set();
}

// Links a pane's text to the tokens behind it, for hovering, selecting and search. Returns a function that repaints the
// highlights. `blocks` are the pane's block elements, each with its `ink` and `source`.
/** @param {Store} store @param {import("../reading/pages.js").Pages} [pages] */
export function linkPane(store, role, body, blocks, pages) {
  const ink = new Ink(store, role);
  const words = (block) => (block.words ??= wordsOf(block, block.source));
  const isText = (word) => word.node.nodeType === Node.TEXT_NODE;

  function cellAt(node, offset) {
    const block = (node instanceof Element ? node : node?.parentElement)?.closest(".block");
    if (!block || !body.contains(block)) return null;
    const inNode = words(block).filter((word) => word.node.contains(node));
    const word = inNode.find((each) => !isText(each) || each.offset + each.length > offset) ?? inNode.at(-1);
    if (!word) return null;
    const within = isText(word) ? Math.min(Math.max(offset - word.offset, 0), word.length - 1) : 0;
    return ink.cellAt(block.ink + word.ink + within);
  }

  function cellUnder({ clientX, clientY }) {
    // The caret goes to the nearer edge of a letter, so aim half a letter to the left.
    const caret = document.caretPositionFromPoint?.(clientX - 3, clientY);
    const index = caret ? cellAt(caret.offsetNode, caret.offset) : null;
    return index === null ? null : store.cells.whole(only(index));
  }

  function selection() {
    const chosen = getSelection();
    if (!chosen || chosen.isCollapsed) return null;
    const range = chosen.getRangeAt(0);
    const [first, last] = [
      cellAt(range.startContainer, range.startOffset),
      cellAt(range.endContainer, range.endOffset - 1),
    ];
    return first === null || last === null ? null : [first, Math.max(first, last) + 1];
  }

  const blockAt = (place) => Math.max(firstWhere(blocks.length, (number) => blocks[number].ink > place) - 1, 0);
  /** @type {(cells: CellRange) => any} */
  const inkOf = (cells) => store.cells.whole(cells).map((cell) => ink.before(cell));

  function rangesOf([from, to], first = blockAt(from)) {
    return blocks
      .slice(first, Math.min(first + MOST_BLOCKS, blockAt(to) + 1))
      .filter((block) => from < to && block.ink < to)
      .flatMap((block) => {
        const [start, end] = [from - block.ink, to - block.ink];
        const hit = words(block).filter((word) => word.ink < end && word.ink + word.length > start);
        if (!hit.length) return [];
        block.classList.add("lit");
        const [range, head, tail] = [new Range(), hit[0], hit.at(-1)];
        range.setStart(head.node, isText(head) ? head.offset + Math.max(start - head.ink, 0) : 0);
        range.setEnd(tail.node, isText(tail) ? tail.offset + Math.min(end - tail.ink, tail.length) : 1);
        return [range];
      });
  }

  const painted = { found: [], hovered: [], selected: [] };
  function paint(name, ranges) {
    const shared = sharedHighlight(role, name);
    for (const range of painted[name]) shared.delete(range);
    for (const range of ranges) shared.add(range);
    painted[name] = ranges;
  }

  const inSight = () => (pages ? [pages.at(0)[1], pages.at(1)[1]] : [blocks[0], blocks.at(-1)]);

  function highlight() {
    paint("hovered", store.hovered ? rangesOf(inkOf(store.hovered)) : []);
    if (!store.selected) return paint("selected", []);
    const [from, to] = inkOf(store.selected);
    const isLong = blockAt(to) - blockAt(from) >= MOST_BLOCKS;
    paint("selected", rangesOf([from, to], blockAt(isLong ? Math.max(from, inSight()[0].ink) : from)));
  }

  function highlightHits() {
    const { hits, cells } = store;
    const [top, bottom] = hits.count ? inSight() : [];
    if (!top) return paint("found", []);
    const hitAt = (place) => hits.before(ink.cellAt(place) ?? cells.count);
    const [first, end] = [hitAt(top.ink), hitAt(bottom.ink + bottom.source.length)];
    const shown = Array.from({ length: Math.min(end - first, MOST_HITS) }, (_, offset) => hits.range(first + offset));
    paint(
      "found",
      shown.flatMap((range) => rangesOf(inkOf(range))),
    );
  }

  const repaintNow = () => [highlight(), highlightHits()];
  const repaintSoon = afterFrame(repaintNow); // deferred, so that the next frame shows the selected hit first

  // Scrolls the pane to a cell. A marker or a space is not in the pane, so the nearest letter stands in for it.
  function reveal(index) {
    const [cell, lead] = [store.cells.items[index], store.values.lead ?? 0];
    if (!cell || !blocks.length) return;
    const isOwn = store.spansOn(lead, cell).some((span) => span[2] === role);
    if (!isOwn && !store.lanes.some((_, lane) => store.boundariesOn(lane, cell).length)) return;
    const [place] = inkOf(only(index));
    const block = blocks[blockAt(place)];
    pages?.open(block);
    const [range] = rangesOf([place, place + NEARBY]);
    const frame = body.getBoundingClientRect();
    const { top } = range?.getBoundingClientRect() ?? { top: block.getBoundingClientRect().bottom };
    if (top < frame.top || top > frame.bottom - MARGIN) body.scrollTop += top - frame.top - frame.height / 3;
  }

  body.onpointermove = (event) => store.hover(cellUnder(event));
  body.onpointerleave = () => store.hover(null);
  body.onclick = (event) => event.target.closest("button") || store.select(selection() ?? cellUnder(event), body);
  body.addEventListener("scroll", () => (store.selected || store.hits.count) && repaintSoon(), { passive: true });
  store.on("point", highlight);
  store.on("find", () => {
    ink.before(store.cells.count);
    repaintSoon();
  });
  store.on("reveal", (index, origin) => origin !== body && reveal(index));

  let settled = 0; // cells before this one have kept their text and role since the last change
  store.on("change", (changedFrom) => {
    const lead = store.values.lead ?? 0;
    const spans = store.list(`spans${lead}`);
    const reread = store.values.running && changedFrom.get(role) !== 0 ? settled : 0;
    ink.forget(Math.min(changedFrom.get("cells") ?? Infinity, reread));
    if (store.hits.count) repaintSoon();
    settled = Math.max(store.cells.at(spans.at(-1)?.[1] ?? 0), 0);
  });
  return repaintNow;
}

import { Ink, wordsOf } from "./ink.js";
import { firstWhere } from "./search.js";
import { only } from "./store.js";

const MOST_BLOCKS = 40;

// Maps between a pane's text on screen and the tokens behind it. `blocks` are the pane's, each with its ink and source.
/** @param {Store} store */
export function linkPane(store, role, body, blocks) {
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

  function rangesOf(cells) {
    if (!cells) return [];
    const [from, to] = store.cells.whole(cells).map((cell) => ink.before(cell));
    const first = Math.max(firstWhere(blocks.length, (number) => blocks[number].ink > from) - 1, 0);
    return blocks
      .slice(first, first + MOST_BLOCKS)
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

  function highlight() {
    for (const name of ["hovered", "selected"])
      CSS.highlights?.set(`${role}-${name}`, new Highlight(...rangesOf(store[name])));
  }

  body.onpointermove = (event) => store.hover(cellUnder(event));
  body.onpointerleave = () => store.hover(null);
  body.onclick = (event) => store.select(selection() ?? cellUnder(event), body);
  store.on("point", highlight);
  store.on("reveal", (index, origin) => {
    const [range] = origin === body ? [] : rangesOf(only(index));
    if (!range) return;
    const [target, frame] = [range.getBoundingClientRect(), body.getBoundingClientRect()];
    if (target.top < frame.top || target.bottom > frame.bottom)
      body.scrollTop += target.top - frame.top - frame.height / 2;
  });

  let settled = 0; // cells before this one have kept their text and role since the last change
  store.on("change", (changedFrom) => {
    const lead = store.values.lead ?? 0;
    const spans = store.list(`spans${lead}`);
    const reread = store.values.running && changedFrom.get(role) !== 0 ? settled : 0;
    ink.forget(Math.min(changedFrom.get("cells") ?? Infinity, reread));
    settled = Math.max(store.cells.at(spans.at(-1)?.[1] ?? 0), 0);
  });
  return highlight;
}

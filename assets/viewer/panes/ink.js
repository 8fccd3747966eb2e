import { firstWhere } from "../search.js";

// "Ink" is a text's non-whitespace characters, which this function counts. Panes drop markers and outer whitespace, and
// Markdown reflows the rest, but the ink keeps its order. So the nth ink character of a pane is the nth one in the
// lane's spans of that role, which links a pane's text to its tokens.
function inkIn(text) {
  let ink = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if ((code > 32 && code < 160) || (code !== 32 && /\S/.test(text[at]))) ink++; // a fast path for ASCII
  }
  return ink;
}

// Stores on a block's element its source text, and the amount of ink in the blocks before it.
export function inked(element, source, earlier) {
  const last = earlier.at(-1);
  return Object.assign(element, { source, ink: last ? last.ink + inkIn(last.source) : 0 });
}

export class Ink {
  #before = [0]; // the pane's ink before each cell, computed only as far as it is needed

  /** @param {Store} store @param {Role} role */
  constructor(store, role) {
    this.store = store;
    this.role = role;
  }

  forget(cell) {
    this.#before.length = Math.min(this.#before.length, cell + 1);
  }

  #inkOf(cell) {
    const spans = this.store.spansOn(this.store.values.lead ?? 0, cell).filter((span) => span[2] === this.role);
    const part = (start, end) =>
      start <= cell.start && end >= cell.end
        ? cell.text
        : [...cell.text].slice(Math.max(start - cell.start, 0), end - cell.start).join("");
    return spans.reduce((total, [start, end]) => total + inkIn(part(start, end)), 0);
  }

  #extend(isEnough) {
    const [before, { items }] = [this.#before, this.store.cells];
    /** @type {Span | undefined} */ let span; // cached: most cells are in the same span as the last one
    while (before.length <= items.length && !isEnough()) {
      const cell = items[before.length - 1];
      const isWithin = span && cell.end <= span[1];
      const ink = !isWithin ? this.#inkOf(cell) : span?.[2] === this.role ? inkIn(cell.text) : 0;
      if (!isWithin) span = this.store.spansOn(this.store.values.lead ?? 0, cell)[0];
      before.push(before[before.length - 1] + ink);
    }
  }

  before(cell) {
    this.#extend(() => this.#before.length > cell);
    return this.#before[cell] ?? this.#before.at(-1);
  }

  cellAt(ink) {
    this.#extend(() => this.#before[this.#before.length - 1] > ink);
    const after = firstWhere(this.#before.length, (cell) => this.#before[cell] > ink);
    return after < this.#before.length ? after - 1 : null;
  }
}

// The words of a rendered block, each with its position in the block's ink: [{ node, offset, length, ink }]. A formula
// counts as one word.
export function wordsOf(element, source) {
  const ink = source.replace(/\s+/g, "");
  const found = [];
  let cursor = 0;
  const place = (word, node, offset) => {
    const at = ink.indexOf(word, cursor);
    if (at < 0) return;
    found.push({ node, offset, length: word.length, ink: at });
    cursor = at + word.length;
  };
  const visit = (node) => {
    // A list's numbers are in the source, and not in the text that is drawn.
    if (node.nodeName === "LI" && node.parentNode.nodeName === "OL")
      cursor += /^[*_`]*\d+[.)]/.exec(ink.slice(cursor, cursor + 16))?.[0].length ?? 0;
    if (node.nodeType === Node.TEXT_NODE) {
      for (const word of node.data.matchAll(/[\p{L}\p{N}]+|\S/gu)) place(word[0], node, word.index);
    } else if (node.title) place(node.title.replace(/\s+/g, ""), node, 0);
    else node.childNodes.forEach(visit);
  };
  visit(element);
  return found;
}

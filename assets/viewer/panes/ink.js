import { firstWhere } from "../search.js";

// Panes drop markers and outer whitespace, and Markdown reflows the rest. What survives is the order of the other
// characters, the "ink": the nth ink character of a pane is the nth in its lane's spans of that role.
function inkIn(text) {
  let ink = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if ((code > 32 && code < 160) || (code !== 32 && /\S/.test(text[at]))) ink++; // most need no pattern
  }
  return ink;
}

// Notes on a block's element its text, and how much ink the blocks before it hold.
export function inked(element, source, earlier) {
  const last = earlier.at(-1);
  return Object.assign(element, { source, ink: last ? last.ink + inkIn(last.source) : 0 });
}

export class Ink {
  #before = [0]; // the pane's ink before each cell, worked out only as far as the user has pointed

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
    /** @type {Span | undefined} */ let span; // nearly every cell lies within that of the one before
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

// Where each word of a drawn block lies in the block's ink: [{ node, offset, length, ink }]. Maths counts as one word.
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

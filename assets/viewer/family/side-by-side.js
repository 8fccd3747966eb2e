import { fill, h, openDialog } from "../dom.js";
import { firstWhere } from "../search.js";
import { number } from "../text.js";

const TITLES = { reasoning: "Reasoning", answer: "Answer", tool_call: "Tool call", lost: "Lost" };
const SHARED_CHARACTERS = 160;
const PIECES_AT_ONCE = 40;

// Two traces of a set, from where they part.
/** @param {Store} store @param {Host} host */
export function openSideBySide(root, store, host) {
  const { members = [], member = 0, partner } = store.values;
  const [verdict, shared] = [h("p", { role: "status" }), h("p.shared", { dir: "auto" })];
  const sides = [Side("First trace", members, member, draw), Side("Second trace", members, partner ?? 0, draw)];
  const columns = h("div.sides", null, sides[0].element, sides[1].element);
  const dialog = openDialog(root, "Side by side", verdict, shared, columns);
  dialog.classList.add("side-by-side");

  async function draw() {
    const chosen = () => sides.map((side) => Number(side.picker.value));
    const [left, right] = chosen();
    const pair = await host.sideBySide(left, right);
    if (!pair) return dialog.close(); // the page's notice says why
    if (String(chosen()) !== String([left, right])) return;
    const position = pair.parting[1];
    verdict.textContent = sentenceOf(pair);
    fill(shared, position > 0 && [h("span.muted", null, "Both wrote: "), textBefore(pair.columns[0].pieces, position)]);
    for (const [place, side] of sides.entries()) side.show(pair.columns[place], position);
  }
  draw();
}

/** @param {Pair} pair */
function sentenceOf({ parting: [token, position], columns }) {
  const prompts = columns[0].prompt === columns[1].prompt ? "" : "Their prompts differ. ";
  const [unit, place] = token === null ? ["character", position] : ["token", token];
  if (columns.every((column) => column[`${unit}s`] === place)) return `${prompts}Their outputs are the same.`;
  return prompts + (place ? `They part at ${unit} ${number(place)}.` : "They part at the very start.");
}

/** @param {Piece[]} pieces */
const pieceAt = (pieces, position) =>
  Math.max(firstWhere(pieces.length, (place) => pieces[place][0] > position) - 1, 0);

/** @param {Piece[]} pieces */
function textBefore(pieces, position) {
  const from = Math.max(position - SHARED_CHARACTERS, 0);
  const near = pieces.slice(pieceAt(pieces, from), pieceAt(pieces, position) + 1);
  const letters = [...near.map((piece) => piece[2]).join("")].slice(from - near[0][0], position - near[0][0]);
  return (from ? "…" : "") + letters.join("");
}

function Side(name, labels, first, onchange) {
  const options = labels.map((label, value) => h("option", { value, selected: value === first }, label));
  const [picker, facts] = [h("select", { ariaLabel: name, onchange }, options), h("span.muted")];
  const body = h("div.column", { tabIndex: 0, role: "region", ariaLabel: `${name}, from where they part` });
  /** @type {Piece[]} */ let waiting = [];
  let role = "";

  // A long trace is drawn as far as it is scrolled.
  function drawMore() {
    while (waiting.length && body.scrollHeight - body.scrollTop < 3 * body.clientHeight) {
      for (const [, its, text, html] of waiting.splice(0, PIECES_AT_ONCE)) {
        if (!text.trim()) continue;
        if (its !== role && TITLES[its]) body.append(h("h3", null, h("span.stripe", null, h(`i.${its}`)), TITLES[its]));
        role = its;
        // The server rendered and sanitised this HTML from the text.
        const content = html ? h("div.rendered", { innerHTML: html }) : h("div.plain", { dir: "auto" }, text);
        body.append(TITLES[its] ? content : h("code.marker", null, text.trim()));
      }
    }
  }
  body.onscroll = drawMore;

  /** @param {Column} column */
  function show({ pieces, facts: known }, position) {
    facts.textContent = known.join(" · ");
    [waiting, role] = [pieces.slice(pieceAt(pieces, position)), ""];
    const [start, its, text] = waiting[0] ?? [position];
    if (start < position) waiting[0] = [position, its, [...text].slice(position - start).join(""), null];
    fill(body).scrollTop = 0;
    drawMore();
  }
  return { element: h("section.card", null, h("header", null, picker, facts), body), picker, show };
}

import { fill, h, openDialog } from "../dom.js";
import { firstWhere } from "../search.js";
import { number } from "../text.js";

const TITLES = { reasoning: "Reasoning", answer: "Answer", tool_call: "Tool call", lost: "Lost" };
const SHARED_CHARACTERS = 120;
const PIECES_AT_ONCE = 40;

// Opens a dialog with two traces of the set side by side, starting where they first differ.
/** @param {Store} store @param {Host} host */
export function openSideBySide(root, store, host) {
  const { members = [], member = 0, partner } = store.values;
  const verdict = h("p", { role: "status" });
  const sides = [Side("First trace", members, member, draw), Side("Second trace", members, partner ?? 0, draw)];
  const columns = h("div.sides", null, sides[0].element, sides[1].element);
  const dialog = openDialog(root, "Side by side", verdict, columns);
  dialog.classList.add("side-by-side");

  async function draw() {
    const chosen = () => sides.map((side) => Number(side.picker.value));
    const [left, right] = chosen();
    const pair = await host.sideBySide(left, right);
    if (!pair) return dialog.close(); // the page's notice says why
    if (String(chosen()) !== String([left, right])) return;
    verdict.textContent = sentenceOf(pair);
    for (const [place, side] of sides.entries()) side.show(pair.columns[place], pair.parting[1]);
  }
  draw();
}

/** @param {Pair} pair */
function sentenceOf({ parting: [token, position], columns }) {
  const prompts = columns[0].prompt === columns[1].prompt ? "" : "Their prompts differ. ";
  const [unit, place] = token === null ? ["character", position] : ["token", token];
  if (columns.every((column) => column[`${unit}s`] === place)) return `${prompts}Their outputs are the same.`;
  return (
    prompts + (place ? `They part at ${unit} ${number(place)}, after the grey text.` : "They part at the very start.")
  );
}

function Side(name, labels, first, onchange) {
  const options = labels.map((label, value) => h("option", { value, selected: value === first }, label));
  const [picker, facts] = [h("select", { ariaLabel: name, onchange }, options), h("span.muted")];
  const body = h("div.rest", { tabIndex: 0, role: "region", ariaLabel: `${name}, from where they part` });
  /** @type {Piece[]} */ let waiting = [];
  let role = "";

  function append(its, content) {
    if (its !== role && TITLES[its]) body.append(h("h3", null, h("span.stripe", null, h(`i.${its}`)), TITLES[its]));
    role = its;
    body.append(content);
  }
  const plain = (its, ...text) => h(TITLES[its] ? "div.plain" : "code.marker", { dir: "auto" }, text);

  // Draws further pieces as the user scrolls, so that a long trace is not drawn all at once.
  function drawMore() {
    while (waiting.length && body.scrollHeight - body.scrollTop < 3 * body.clientHeight) {
      for (const [, its, text, html] of waiting.splice(0, PIECES_AT_ONCE)) {
        // The server rendered and sanitised this HTML from the text.
        if (text.trim()) append(its, html ? h("div.rendered", { innerHTML: html }) : plain(its, text.trimEnd()));
      }
    }
  }
  body.onscroll = drawMore;

  // Shows a column from `position` on, after a little of the shared text for context.
  /** @param {Column} column */
  function show({ pieces, facts: known, characters }, position) {
    facts.textContent = known.join(" · ");
    fill(body).scrollTop = 0;
    const first = firstWhere(pieces.length, (place) => pieces[place][0] >= position);
    [waiting, role] = [pieces.slice(first), ""];
    if (first > 0) {
      const [start, its, text] = pieces[first - 1];
      const [letters, cut] = [[...text], position - start];
      const shared = (cut > SHARED_CHARACTERS ? "…" : "") + letters.slice(0, cut).slice(-SHARED_CHARACTERS).join("");
      append(its, plain(its, h("span.shared", null, shared), h("span", null, letters.slice(cut).join("").trimEnd())));
    }
    if (position >= characters) body.append(h("p.muted", null, h("i", null, "It ends here.")));
    drawMore();
  }
  return { element: h("section.card", null, h("header", null, picker, facts), body), picker, show };
}

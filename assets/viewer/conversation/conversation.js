import { fill, h, prose } from "../dom.js";
import { counted, number } from "../text.js";

const SPEAKERS = { system: "System", user: "User" };
const LABELS = { thought: "Thought", call: "Call", result: "Result" };
const PREVIEW_CHARACTERS = 240;

// The turns that led to this trace. They are drawn only once the card is opened, since there may be hundreds.
/** @param {Store} store */
export function Conversation(store) {
  const summary = h("summary");
  const list = h("ol", { tabIndex: 0, ariaLabel: "Earlier turns" });
  const element = h(
    "details.card.conversation",
    { id: "conversation", hidden: true, ontoggle: drawTurns },
    summary,
    list,
  );
  let isStale = true;

  function drawTurns() {
    if (!element.open || !isStale) return;
    isStale = false;
    fill(list, store.list("conversation").map(turnElement));
    /** @type {HTMLElement | null} */ const firstLoss = list.querySelector(".faulty") ?? list.querySelector(".marked");
    list.scrollTop = firstLoss ? firstLoss.offsetTop : list.scrollHeight;
  }

  store.on("change", (changedFrom) => {
    if (!changedFrom.has("conversation")) return;
    const turns = store.list("conversation");
    element.hidden = !turns.length;
    fill(summary, h("h2", null, "Conversation"), overview(turns));
    isStale = true;
    drawTurns();
  });
  return element;
}

/** @param {EarlierTurn[]} turns */
function overview(turns) {
  const own = turns.filter((turn) => turn.role === "assistant");
  const faulty = own.filter(hasFault);
  const losses = faulty.length > 1 ? `losses in ${number(faulty.length)} turns, first` : "loss";
  return [
    h("span.muted", null, counted(own.length, "earlier turn")),
    faulty.length > 0 && h("span.fault", null, `⚠ ${losses} in turn ${number(faulty[0].turn)}`),
  ];
}

/** @param {EarlierTurn} turn */
const hasFault = (turn) => turn.losses.some((loss) => loss.isFault);

/** @param {EarlierTurn} turn */
function turnElement(turn) {
  const item = h(
    `li.${turn.role}`,
    null,
    h("b", null, SPEAKERS[turn.role] ?? `Turn ${number(turn.turn)}`),
    h("div", null, turn.parts.map(partElement), turn.losses.map(lossElement)),
  );
  item.classList.toggle("marked", turn.losses.length > 0);
  item.classList.toggle("faulty", hasFault(turn));
  return item;
}

/** @param {EarlierTurn["parts"][number]} part */
function partElement({ kind, name, text }) {
  if (kind === "remark") return h("p.muted", null, text);
  const lead = [LABELS[kind] && h("span.kind", null, LABELS[kind]), name && h("code", null, name)];
  return folded(`said-${kind}`, lead, text);
}

/** @param {EarlierTurn["losses"][number]} loss */
function lossElement({ message, isFault, gone }) {
  return h(
    "div.loss",
    null,
    h(isFault ? "p.fault" : "p.muted", null, isFault ? "⚠ " : "Note: ", prose(message)),
    gone && folded("said-gone", h("span.kind", null, "Lost"), gone),
  );
}

function folded(className, lead, text) {
  const preview = h("span.first-words", null, text.slice(0, PREVIEW_CHARACTERS) || "(empty)");
  return h("details", { className }, h("summary", null, lead, preview), h("pre", null, text));
}

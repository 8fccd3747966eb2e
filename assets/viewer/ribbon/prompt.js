import { labelOf } from "../cells.js";
import { copyButton, h, redraw } from "../dom.js";
import { counted, idList, visible } from "../text.js";
import { Ribbon } from "./ribbon.js";

const [LAST_TOKENS, LAST_CHARACTERS] = [8, 48];
const NO_PROMPT =
  "A parser starts from the state that the prompt's last turn leaves. With no prompt, each lane says what it assumed.";

// The rendered prompt. Its end always shows, since that decides the start state.
/** @param {Store} store */
export function Prompt(store) {
  const [summary, text, notes] = [
    h("summary"),
    h("pre", { tabIndex: 0, role: "region", ariaLabel: "Rendered prompt" }),
    h("div.actions"),
  ];
  const ribbon = new Ribbon(store.prompt, () => ({}), { ariaLabel: "Prompt tokens" });
  const element = h(
    "details.card.prompt",
    { id: "prompt-view" },
    summary,
    h("div.beside", null, text, ribbon.element),
    notes,
  );
  let drawn;

  store.on("change", (changedFrom) => {
    const prompt = store.values.prompt ?? {};
    if (prompt === drawn && !changedFrom.has("prompt") && !changedFrom.has("trace")) return;
    drawn = prompt;
    if (changedFrom.has("trace") && store.values.heading?.promptOnly) element.open = true;
    const { items, count } = store.prompt;
    redraw(summary, [prompt, count, items.at(-1)?.id], () => [h("h2", null, "Prompt"), ...ending(prompt, items)]);
    text.textContent =
      prompt.text ?? (prompt.question ? `${NO_PROMPT}\n\nThe user's message:\n${prompt.question}` : NO_PROMPT);
    ribbon.element.hidden = !count;
    ribbon.update(0, 0);
    const ids = store.prompt.ids ?? prompt.ids;
    redraw(notes, [prompt, ids], () => [
      h("span", null, prompt.notes?.join(" ")),
      prompt.text && copyButton("Copy prompt", () => prompt.text),
      ids && copyButton("Copy prompt IDs", () => idList(ids)),
    ]);
  });
  return element;
}

/** @param {Prompt} prompt @param {Cell[]} cells */
function ending(prompt, cells) {
  if (prompt.question)
    return [h("span.muted", null, "unknown. The user asked:"), h("span.question", null, prompt.question.slice(0, 400))];
  if (prompt.text == null) return [h("span.muted", null, prompt.withheld ? "left out" : "unknown")];
  const chip = (cell) => h("span.chip", null, h("code", null, labelOf(cell)), h("span.muted", null, cell.id));
  const last = cells.length
    ? cells.slice(-LAST_TOKENS).map(chip)
    : h("code", null, visible(prompt.text.slice(-LAST_CHARACTERS)));
  return [
    h("span.muted", null, cells.length ? `${counted(cells.length, "token")}, ending` : "ending"),
    h("span.last", null, h("span", null, last)),
  ];
}

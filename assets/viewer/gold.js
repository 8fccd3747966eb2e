import { button, h, redraw } from "./dom.js";

export const GRADES = { right: "✓ Right", wrong: "✗ Wrong", unanswered: "– Unanswered" };

// The gold answer of the trace on screen, and how its answer compares. `offer` goes in the header of the answer's pane.
/** @param {Store} store @param {Host} host */
export function Gold(store, host) {
  const verdict = h("span", { role: "status" });
  const field = h("input", {
    type: "text",
    ariaLabel: "Gold answer",
    placeholder: "Such as 42, B or \\frac{1}{2}",
    readOnly: !host.giveGold,
    onchange: () => host.giveGold?.(field.value),
    onblur: () => {
      element.hidden = !store.values.gold && !field.value;
      offer.hidden = !element.hidden;
    },
  });
  const element = h("div.gold", { hidden: true }, verdict, h("label.inline.muted", null, "Gold", field));
  const open = () => {
    element.hidden = false;
    field.focus();
    offer.hidden = true;
  };
  const offer = button("Grade", open, { className: "on-approach", title: "Compare this answer with the right one" });
  let drawn;

  store.on("change", () => {
    const { gold, running, shown } = store.values;
    const now = JSON.stringify([gold?.text, shown]);
    const isTyping = now === drawn && (document.activeElement === field || field.value !== "");
    if (now !== drawn) field.value = gold?.text ?? "";
    drawn = now;
    element.hidden = Boolean(running) || (!gold && !isTyping);
    offer.hidden = !host.giveGold || Boolean(running) || !element.hidden;
    redraw(verdict, gold ?? null, () => gold && verdictOf(gold));
  });
  return { element, offer };
}

/** @param {GoldVerdict} gold */
function verdictOf({ grade, value, isUndecided }) {
  const found = value === null ? "It gave no final value." : ["It gave ", h("bdi", null, value), "."];
  const doubt = isUndecided && " Undecided: too slow to compare, or one entry of a gold list.";
  return [h("b", { className: `grade ${grade}` }, GRADES[grade]), " ", found, doubt];
}

import { button, h } from "../dom.js";
import { number } from "../text.js";

// Rewrites or deletes one step of the reasoning. The model then goes on from there.
/** @param {Store} store @param {ServerHost} host @param {() => void} onClose */
export function StepEditor(store, host, onClose) {
  const field = h("textarea", { rows: 2, dir: "auto", placeholder: "With no text, the step is deleted." });
  const sampled = h("input", { type: "checkbox" });
  const tally = { title: "Go on several times with the edit, and as many times without it" };
  const element = h(
    "form.step-editor",
    { hidden: true },
    field,
    h("label", tally, sampled, "Sample before and after"),
    h(
      "div.actions",
      null,
      button("Cancel", close),
      button("Delete step", () => send(""), { title: "Put the next step in its place, and go on from there" }),
      h("button.primary", { type: "submit" }, "Go on"),
    ),
  );
  let edited = -1;

  function open(step) {
    edited = step;
    field.ariaLabel = `The text of step ${number(step + 1)}`;
    field.value = textOf(store, step);
    element.hidden = false;
    field.focus();
  }

  function close() {
    if (element.hidden) return;
    const hadFocus = element.contains(document.activeElement);
    element.hidden = true;
    onClose();
    if (hadFocus) document.getElementById("reasoning-pane")?.focus({ preventScroll: true });
  }

  function send(text) {
    host.editStep({ step: edited + 1, text, sampled: sampled.checked });
    close();
  }

  element.onsubmit = (event) => {
    event.preventDefault();
    send(field.value);
  };
  element.onkeydown = (event) => {
    event.stopPropagation(); // the pane's own keys would move the selection
    if (event.key === "Escape") close();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  };
  return { element, open, close, isOpenAt: (step) => !element.hidden && edited === step };
}

// The text of a step. It is sliced as an array, because positions count code points.
/** @param {Store} store */
function textOf(store, step) {
  const [start, end] = store.list("steps")[step];
  const cells = store.cells.items.slice(...store.cells.whole(store.cells.range(start, end)));
  const characters = [...cells.map((cell) => cell.text).join("")];
  const offset = cells[0].start;
  return characters
    .slice(start - offset, end - offset)
    .join("")
    .trim();
}

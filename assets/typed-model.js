// As one types, Gradio's list picks its first match, and Enter takes that: a longer name than the one that was typed.
// So a whole ID or a path stays as it is, until an arrow key has gone into the list.
const modelFieldOf = (event) => event.target.closest?.(".any-model");
window.addEventListener("input", (event) => {
  const text = /** @type {HTMLInputElement} */ (event.target).value;
  modelFieldOf(event)?.toggleAttribute("data-as-typed", /[/\\]/.test(text));
});
window.addEventListener("focusout", (event) => modelFieldOf(event)?.removeAttribute("data-as-typed"));
window.addEventListener(
  "keydown",
  (event) => {
    const field = modelFieldOf(event);
    if (!field?.hasAttribute("data-as-typed") || event.isComposing) return;
    if (event.key === "Enter") {
      event.stopPropagation();
      field.querySelector("input").blur(); // Gradio then takes the text
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      field.removeAttribute("data-as-typed");
      if (field.querySelector(".item.active")) event.stopPropagation(); // the first press only shows the pick
    }
  },
  { capture: true },
);

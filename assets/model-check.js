// Draws a component's value, a JSON list of labels and answers, as text. A third entry marks a command to copy.
/** @param {typeof import("./viewer/dom.js")} dom */
function showCheck({ copyButton, fill, h }) {
  function command(label, text) {
    const copy = copyButton("Copy", () => text);
    copy.ariaLabel = `Copy the command for ${label}`;
    return h("dd.command", null, h("code", null, text), copy);
  }
  const row = ([label, answer, isCommand]) => [
    h("dt", null, label),
    isCommand ? command(label, answer) : h("dd", null, answer),
  ];
  const draw = () => fill(element, h("dl", null, JSON.parse(props.value).map(row)));
  watch("value", draw);
  draw();
}

// Draws a component's value, a JSON list of labels and answers, as text. A third entry marks a command to copy.
const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

function command(label, text) {
  const [entry, code] = [cell("dd", ""), cell("code", text)];
  const copy = Object.assign(cell("button", "Copy"), { type: "button", ariaLabel: `Copy the command for ${label}` });
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
      setTimeout(() => (copy.textContent = "Copy"), 1200);
    } catch {
      prompt("The browser blocked the clipboard. Copy from here:", text);
    }
  };
  entry.className = "command";
  entry.append(code, copy);
  return entry;
}

function draw() {
  const list = document.createElement("dl");
  for (const [label, answer, isCommand] of JSON.parse(props.value))
    list.append(cell("dt", label), isCommand ? command(label, answer) : cell("dd", answer));
  element.replaceChildren(list);
}
watch("value", draw);
draw();

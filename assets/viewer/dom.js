// Children are appended as nodes or text, never parsed, so model text stays text.
/** @type {<Tag extends string>(tag: Tag, properties?: object | null, ...children: unknown[]) => Made<Tag>} */
export function h(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  /** @type {any} */ const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (value == null) continue;
    if (key === "style") for (const [rule, setting] of Object.entries(value)) element.style.setProperty(rule, setting);
    else if (key.includes("-") || key === "role" || key === "list") element.setAttribute(key, value);
    else element[key] = value;
  }
  return children.length ? fill(element, children) : element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// Builds an element's children again only when the data behind them changed, which keeps focus and saves layout.
/** @type {<const Data>(element: Element & { signature?: string }, data: Data, build: (data: Data) => unknown) => void} */
export function redraw(element, data, build) {
  const signature = JSON.stringify(data);
  if (element.signature === signature) return;
  element.signature = signature;
  fill(element, build(data));
}

// A function that asks for `draw` after the next frame, so that it does not hold that frame up. Calls are merged.
export function afterFrame(draw) {
  let isDue = false;
  const drawNow = () => {
    isDue = false;
    draw();
  };
  return () => {
    if (!isDue) requestAnimationFrame(() => setTimeout(drawNow));
    isDue = true;
  };
}

export const button = (label, onclick, properties) => h("button", { type: "button", onclick, ...properties }, label);

export function toggle(label, onchange, properties) {
  const flip = () => {
    const pressed = element.ariaPressed !== "true";
    element.ariaPressed = String(pressed);
    onchange(pressed);
  };
  const element = button(label, flip, { ariaPressed: "false", ...properties });
  return element;
}

export function copyButton(label, text) {
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text());
      element.textContent = "Copied";
      setTimeout(() => (element.textContent = label), 1200);
    } catch {
      prompt("The browser blocked the clipboard. Copy from here:", text());
    }
  };
  const element = button(label, copy);
  return element;
}

export function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function openDialog(root, title, ...content) {
  const close = button("Close", () => dialog.close());
  const dialog = h(
    "dialog",
    { ariaLabel: title, onclose: () => dialog.remove() },
    h("header", null, h("h2", null, title), close),
    content,
  );
  root.append(dialog);
  dialog.showModal();
  return dialog;
}

// One of our own sentences, with code in backticks.
/** @param {string} text */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, number) => (number % 2 ? h("code", null, part) : part));

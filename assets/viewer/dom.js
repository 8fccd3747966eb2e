// Creates an element, as in h("div.card", { id: "x" }, child). String children become text and are never parsed as
// HTML.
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

// Rebuilds an element's children only if `data` has changed, which keeps the focus and saves layout.
/** @type {<const Data>(element: Element & { signature?: string }, data: Data, build: (data: Data) => unknown) => void} */
export function redraw(element, data, build) {
  const signature = JSON.stringify(data);
  if (element.signature === signature) return;
  element.signature = signature;
  fill(element, build(data));
}

// Returns a function that schedules `draw` for just after the next frame. Repeated calls are merged into one.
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

// Turns one of our own sentences into nodes, with the parts in backticks as <code>.
/** @param {string} text */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, number) => (number % 2 ? h("code", null, part) : part));

import { h } from "./dom.js";
import { only } from "./store.js";

// Links an element that spans the whole trace, left to right, to the hovered and selected tokens.
/** @param {Store} store */
export function cursorOver(store, element) {
  const under = ({ clientX }) => {
    const { left, width } = element.getBoundingClientRect();
    const index = Math.min(Math.floor(((clientX - left) / width) * store.cells.count), store.cells.count - 1);
    return index < 0 ? null : only(index);
  };
  element.onpointermove = (event) => store.hover(under(event));
  element.onpointerleave = () => store.hover(null);
  element.onclick = (event) => store.select(under(event));

  const cursors = ["hovered", "selected"].map((name) => [
    name,
    element.appendChild(h(`b.cursor.${name}`, { hidden: true })),
  ]);
  store.on("point", () => {
    for (const [name, cursor] of cursors) {
      const range = store[name];
      cursor.hidden = !range;
      if (!range) continue;
      cursor.style.left = `${(100 * range[0]) / store.cells.count}%`;
      cursor.style.width = `${(100 * (range[1] - range[0])) / store.cells.count}%`;
    }
  });
  return element;
}

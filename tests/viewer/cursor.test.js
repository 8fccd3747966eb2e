import assert from "node:assert/strict";
import { test } from "node:test";
import { cursorOver } from "../../assets/viewer/cursor.js";
import { row, storeOf } from "./support.js";

globalThis.document = { createElement: () => ({ style: {} }) };

// A bar from 100 to 300 pixels.
function barOver(texts) {
  const [store, cursors] = [storeOf({ cells: texts.map((text) => row(text)) }), []];
  const appendChild = (cursor) => cursors[cursors.push(cursor) - 1];
  const bar = cursorOver(store, { appendChild, getBoundingClientRect: () => ({ left: 100, width: 200 }) });
  return { store, bar, cursors };
}

test("each cell has an equal share of the bar, and the right edge is the last one's", () => {
  const { store, bar } = barOver(["a", "long", "c", "d"]);
  const hovered = (clientX) => {
    bar.onpointermove({ clientX });
    return store.hovered?.[0];
  };
  assert.deepEqual([99, 100, 149, 150, 300].map(hovered), [undefined, 0, 0, 1, 3]);
  bar.onpointerleave();
  assert.equal(store.hovered, null);
});

test("a click selects, and only the cursor that has a range shows", () => {
  const { bar, cursors } = barOver(["a", "b", "c", "d"]);
  bar.onclick({ clientX: 210 });
  const [hovered, selected] = cursors;
  assert.deepEqual([hovered.hidden, selected.hidden, selected.style], [true, false, { left: "50%", width: "25%" }]);
});

test("a bar with no cells points at none", () => {
  const { store, bar } = barOver([]);
  bar.onpointermove({ clientX: 200 });
  assert.equal(store.hovered, null);
});

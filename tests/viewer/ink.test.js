import assert from "node:assert/strict";
import { test } from "node:test";
import { Ink, inked } from "../../assets/viewer/panes/ink.js";
import { patch, row, storeOf } from "./support.js";

// The third cell holds the end of reasoning, the closer and the start of the answer.
const drawn = () =>
  storeOf({
    cells: [row("<t>"), row(" a b"), row("😀</t>c", 6), row("\n"), row("de")],
    spans0: [
      [0, 3, "marker"],
      [3, 8, "reasoning"],
      [8, 12, "marker"],
      [12, 16, "answer"],
    ],
  });

test("a pane's ink leaves out whitespace, markers and the other pane, within a cell too", () => {
  const before = (ink) => [0, 1, 2, 3, 4, 5].map((cell) => ink.before(cell));
  assert.deepEqual(before(new Ink(drawn(), "reasoning")), [0, 0, 2, 4, 4, 4]);
  assert.deepEqual(before(new Ink(drawn(), "answer")), [0, 0, 0, 1, 1, 3]);
});

test("ink leads back to its cell", () => {
  const ink = new Ink(drawn(), "answer");
  assert.deepEqual(
    [0, 1, 2, 3].map((place) => ink.cellAt(place)),
    [2, 4, 4, null],
  );
});

test("ink that is forgotten is worked out from the new cells", () => {
  const store = drawn();
  const ink = new Ink(store, "answer");
  assert.equal(ink.before(5), 3);
  store.apply({ id: "a", base: 1, revision: 2, patches: [patch({ cells: [row("x"), row("yz")] }, {}, 3)] });
  ink.forget(3);
  assert.equal(ink.before(5), 4);
});

test("a block starts where the ink of those before it ends", () => {
  const blocks = [];
  for (const source of ["a b\n\n", "cde", "f"]) blocks.push(inked({}, source, blocks));
  assert.deepEqual(
    blocks.map((block) => block.ink),
    [0, 2, 5],
  );
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { nextFrame, patch, row, storeOf } from "./support.js";

const call = (text, first) => patch({ calls: [text] }, {}, first);

function heard(store, event) {
  const calls = [];
  store.on(event, (...details) => calls.push(details));
  return calls;
}

test("a splice replaces the rest of its list, and values are merged", () => {
  const store = storeOf({ calls: ["a", "b", "c"] }, { lead: 1, running: true });
  assert.ok(store.apply({ id: "a", base: 1, revision: 2, patches: [patch({ calls: ["x"] }, { running: false }, 1)] }));
  assert.deepEqual([store.list("calls"), store.values, store.revision], [["a", "x"], { lead: 1, running: false }, 2]);
});

test("an update after a gap, or of another screen, is refused and changes nothing", () => {
  const store = storeOf({ calls: ["a"] });
  assert.equal(store.apply({ id: "a", base: 2, revision: 3, patches: [call("x", 0)] }), false);
  assert.equal(store.apply({ id: "b", base: 1, revision: 2, patches: [call("x", 0)] }), false);
  assert.deepEqual([store.list("calls"), store.id, store.revision], [["a"], "a", 1]);
});

test("a late update is passed over, and one that overlaps adds no row twice", () => {
  const store = storeOf({ calls: ["a"] });
  assert.ok(store.apply({ id: "a", base: null, revision: 1, patches: [call("late", 0)] }));
  assert.ok(store.apply({ id: "a", base: 0, revision: 2, patches: [patch({ calls: ["a", "b"] })] }));
  assert.deepEqual(store.list("calls"), ["a", "b"]);
});

test("a whole update leaves nothing of the copy before", () => {
  const store = storeOf({ calls: ["a"], cells: [row("a")], prompt: [row("p")] }, { lead: 1 });
  assert.ok(store.apply({ id: "b", base: null, revision: 1, patches: [patch({}, { running: true })] }));
  assert.deepEqual([store.list("calls"), store.cells.count, store.prompt.count], [[], 0, 0]);
  assert.deepEqual(store.values, { running: true });
});

test("the updates of one frame are drawn once, from the first row that changed", () => {
  const store = storeOf({ calls: ["a", "b", "c"] });
  const changes = heard(store, "change");
  for (const [number, first] of [3, 1, 2].entries())
    store.apply({ id: "a", base: number + 1, revision: number + 2, patches: [call("x", first)] });
  assert.deepEqual(changes, []);
  nextFrame();
  assert.deepEqual(changes, [[new Map([["calls", 1]])]]);
});

test("a selection outlasts an update, and ends with its trace", () => {
  const store = storeOf({ cells: [row("a")] }, { shown: 1 });
  store.select([0, 1]);
  store.apply({ id: "a", base: 1, revision: 2, patches: [patch({ cells: [row("b")] }, {}, 1)] });
  assert.deepEqual(store.selected, [0, 1]);
  store.apply({ id: "a", base: 2, revision: 3, patches: [patch({}, { shown: 2 })] });
  assert.equal(store.selected, null);
});

test("selecting reveals, where there are cells", () => {
  const [store, empty] = [storeOf({ cells: [row("a"), row("b")] }), storeOf({})];
  const reveals = heard(store, "reveal");
  store.select([1, 2], "ribbon");
  store.select(null);
  empty.select([0, 1]);
  assert.deepEqual([reveals, empty.selected], [[[1, "ribbon"]], null]);
});

test("hovering over the same cells again draws nothing", () => {
  const store = storeOf({ cells: [row("a")] });
  const points = heard(store, "point");
  for (const range of [[0, 1], [0, 1], null, null]) store.hover(range);
  assert.equal(points.length, 2);
});

test("a marker outweighs the text in its cell, and lanes dispute only cells that they have read", () => {
  const store = storeOf(
    {
      cells: [row("</t>\n"), row("b"), row("<e>"), row("c")],
      spans0: [
        [0, 4, "marker"],
        [4, 6, "answer"],
        [6, 9, "end_of_turn"],
        [9, 10, "answer"],
      ],
      spans1: [
        [0, 6, "answer"],
        [6, 9, "marker"],
      ],
    },
    { lanes: [{ name: "a" }, { name: "b" }] },
  );
  const each = (ask) => store.cells.items.map(ask);
  assert.deepEqual(
    each((cell) => store.roleOf(0, cell)),
    ["marker", "answer", "end_of_turn", "answer"],
  );
  assert.deepEqual(
    each((cell) => store.roleOf(1, cell)),
    ["answer", "answer", "marker", "unread"],
  );
  assert.deepEqual(
    each((cell) => store.disputed(cell)),
    [true, false, false, false],
  );
});

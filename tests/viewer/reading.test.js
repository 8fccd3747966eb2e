import assert from "node:assert/strict";
import { test } from "node:test";
import { pressKey } from "../../assets/viewer/reading/keys.js";
import { rowsOf } from "../../assets/viewer/reading/outline.js";
import { moveStep, selectedStep } from "../../assets/viewer/reading/steps.js";
import { patch, row, storeOf } from "./support.js";

const cellsOf = (...texts) => texts.map((text) => row(text, [...text].length));

function found(store, query) {
  store.find(query);
  return Array.from({ length: store.hits.count }, (_, hit) => store.hits.range(hit).join("-"));
}

test("a search ignores case and spacing, crosses tokens, and takes signs as they are", () => {
  const store = storeOf({ cells: cellsOf("😀", "Wa", "it", ".\n\n", "İs", " ЖУК", " wait", " (a+b)") });
  assert.deepEqual(found(store, "wait"), ["1-3", "6-7"]);
  assert.deepEqual(found(store, "t. İ"), ["2-5"]);
  assert.deepEqual(found(store, "жук"), ["5-6"]);
  assert.deepEqual(found(store, "(a+"), ["7-8"]);
  assert.deepEqual(found(store, " "), []);
});

test("a hit has every token of a split character", () => {
  const store = storeOf({ cells: [row("a"), row("", 0, 1), row("字"), row("b")] });
  assert.deepEqual(found(store, "字"), ["1-3"]);
});

test("a search follows cells that change", () => {
  const store = storeOf({ cells: cellsOf("one", " tw") });
  assert.deepEqual(found(store, "two"), []);
  store.apply({ id: "a", base: 1, revision: 2, patches: [patch({ cells: cellsOf(" two", " two") }, {}, 1)] });
  assert.deepEqual(found(store, "two"), ["1-2", "2-3"]);
});

test("Shift grows and shrinks a selection about where it began", () => {
  const store = storeOf({ cells: cellsOf(..."abcde") });
  const press = (key, shiftKey) => {
    pressKey(store, { key, shiftKey, target: { matches: () => false }, preventDefault() {} });
    return store.selected.join("-");
  };
  store.select([2, 3]);
  const keys = ["Right", "Right", "Right", "Left", "Left", "Left", "Left"];
  assert.deepEqual(
    keys.map((key) => press(`Arrow${key}`, true)),
    ["2-4", "2-5", "2-5", "2-4", "2-3", "1-3", "0-3"],
  );
  assert.equal(press("ArrowRight", false), "1-2");
});

const STEPS = [0, 2, 4, 6].map((start) => [start, start + 2]);

test("steps that share a chunk are each reached", () => {
  const store = storeOf({ cells: cellsOf("a.b.c.", "d."), steps: STEPS });
  const after = (direction) => {
    moveStep(store, direction);
    return selectedStep(store);
  };
  assert.deepEqual([1, 1, 1, 1, 1, -1, -1].map(after), [0, 1, 2, 3, 3, 2, 1]);
});

test("the list of all steps has one copy of a loop", () => {
  const steps = (all) => rowsOf(STEPS, [[0, "loop", 0, 6, 3, 2]], all).map((each) => each.step);
  assert.deepEqual([steps(false), steps(true)], [[0], [0, 3]]);
});

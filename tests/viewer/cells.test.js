import assert from "node:assert/strict";
import { test } from "node:test";
import { Cells, labelOf } from "../../assets/viewer/cells.js";
import { row } from "./support.js";

// A word, an emoji in three tokens, a character that is broken off after two, and the word that broke it.
const ROWS = [row("so"), row("", 0, 1), row("", 0, 1), row("🫠", 1), row("", 0, 1), row("\ufffd"), row("end")];

function cellsOf(rows) {
  const cells = new Cells();
  cells.splice(0, rows);
  return cells;
}

const places = (cells) => cells.items.map(({ start, end }) => `${start}-${end}`).join(" ");

test("places are those that were sent, whatever the text", () => {
  assert.equal(places(cellsOf(ROWS)), "0-2 2-3 2-3 2-3 3-4 3-4 4-7");
  assert.equal(places(cellsOf([row("a", 5, 6), row("long", 1)])), "0-6 5-6");
});

test("a splice anywhere gives the cells of the whole", () => {
  for (let first = 0; first <= ROWS.length; first++) {
    const cells = cellsOf([...ROWS.slice(0, first), row("replaced"), row("too")]);
    cells.splice(first, ROWS.slice(first));
    assert.deepEqual(cells.items, cellsOf(ROWS).items);
  }
});

test("a position leads to the first cell that overlaps it, or past the end to the last", () => {
  const cells = cellsOf(ROWS);
  assert.deepEqual(
    [0, 1, 2, 3, 4, 99].map((position) => cells.at(position)),
    [0, 0, 1, 4, 6, 6],
  );
  assert.equal(cellsOf([row(""), row("a")]).at(0), 0);
});

test("a range takes every cell that it overlaps, and at least one", () => {
  const cells = cellsOf(ROWS);
  assert.deepEqual(
    [cells.range(2, 3), cells.range(1, 4), cells.range(4, 4)],
    [
      [1, 4],
      [0, 6],
      [6, 7],
    ],
  );
});

test("a range widens to whole characters, and a broken one leaves out the cell that broke it", () => {
  const cells = cellsOf(ROWS);
  const widened = ROWS.map((_, index) => cells.whole([index, index + 1]).join("-"));
  assert.deepEqual(widened, ["0-1", "1-4", "1-4", "1-4", "4-6", "4-6", "6-7"]);
});

test("words have no IDs", () => {
  assert.deepEqual([cellsOf([row("a")]).ids, cellsOf([["a", 1, 1, null]]).ids, cellsOf([]).ids], [[7], null, null]);
});

test("a label is never blank", () => {
  const cells = [{ text: " a\n" }, { text: "\u200b\x1b" }, { text: "", piece: "ðŁ" }, { text: "" }];
  assert.deepEqual(cells.map(labelOf), ["·a↵", "\\u{200b}\\u{1b}", "ðŁ", "∅"]);
});

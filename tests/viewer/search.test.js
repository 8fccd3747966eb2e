import assert from "node:assert/strict";
import { test } from "node:test";
import { firstWhere, overlapping } from "../../assets/viewer/search.js";

test("firstWhere finds every index of every short list, and the length where nothing holds", () => {
  for (let length = 0; length < 20; length++)
    for (let first = 0; first <= length; first++)
      assert.equal(
        firstWhere(length, (index) => index >= first),
        first,
      );
});

test("overlapping agrees with a scan, and ranges exclude their end", () => {
  const rows = [
    [1, 3],
    [3, 4],
    [6, 9],
  ];
  for (let start = 0; start < 10; start++)
    for (let end = start + 1; end < 11; end++)
      assert.deepEqual(
        overlapping(rows, start, end),
        rows.filter((row) => row[0] < end && start < row[1]),
      );
});

test("overlapping stops at its limit", () => {
  assert.deepEqual(
    overlapping(
      [
        [0, 1],
        [1, 2],
        [2, 3],
      ],
      0,
      3,
      2,
    ),
    [
      [0, 1],
      [1, 2],
    ],
  );
});

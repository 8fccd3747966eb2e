import assert from "node:assert/strict";
import { test } from "node:test";
import { counted, percent } from "../../assets/viewer/text.js";

test("only one is singular, and thousands are grouped", () => {
  assert.deepEqual(
    [0, 1, 128000].map((count) => counted(count, "token")),
    ["0 tokens", "1 token", "128,000 tokens"],
  );
});

test("a small share does not read as none", () => {
  assert.deepEqual([0.0004, 0.001, 0.4567].map(percent), ["<0.1%", "0.1%", "45.7%"]);
});

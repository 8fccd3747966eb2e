import assert from "node:assert/strict";
import { test } from "node:test";
import { Follower } from "../../assets/viewer/follow.js";

function following() {
  const pane = Object.assign(new EventTarget(), { scrollTop: 900, scrollHeight: 1000, clientHeight: 100 });
  const follower = new Follower(pane);
  pane.dispatchEvent(new Event("scroll"));
  return { pane, follower };
}

test("growing content does not end the following", () => {
  const { pane, follower } = following();
  pane.scrollHeight = 2000;
  assert.equal(follower.holdsEnd(), true);
});

test("scrolling up ends it before the event fires, and only the end resumes it", () => {
  const { pane, follower } = following();
  const holdsAt = (scrollTop) => Object.assign(pane, { scrollTop }) && follower.holdsEnd();
  assert.deepEqual([500, 800, 895].map(holdsAt), [false, false, true]);
});

test("a new trace starts at the top, and follows", () => {
  const { pane, follower } = following();
  pane.scrollTop = 500;
  follower.holdsEnd();
  follower.restart();
  assert.deepEqual([pane.scrollTop, follower.holdsEnd()], [0, true]);
});

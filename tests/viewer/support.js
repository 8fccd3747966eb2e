import { Store } from "../../assets/viewer/store.js";

const frames = [];
globalThis.requestAnimationFrame = (callback) => frames.push(callback);

export function nextFrame() {
  for (const callback of frames.splice(0)) callback();
}

// A cell as Python sends it.
export const row = (text, advance = text.length, extent = advance) => [text, advance, extent, 7, null, 0];

export const patch = (lists, values = {}, first = 0) => ({
  splices: Object.entries(lists).map(([name, rows]) => [name, first, rows]),
  values,
});

export function storeOf(lists, values) {
  const store = new Store();
  store.apply({ id: "a", base: null, revision: 1, patches: [patch(lists, values)] });
  nextFrame();
  return store;
}

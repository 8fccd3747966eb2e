import { firstWhere } from "../search.js";

// A server's chunk can hold several steps, so a selection remembers the step that it was made for.
/** @type {WeakMap<CellRange, number>} */
const madeFor = new WeakMap();

// The step in which the selection begins, or -1.
/** @param {Store} store */
export function selectedStep(store) {
  const [steps, cell] = [store.list("steps"), store.cells.items[store.selected?.[0] ?? -1]];
  if (!store.selected || !cell) return -1;
  const found = madeFor.get(store.selected) ?? firstWhere(steps.length, (step) => steps[step][0] >= cell.end) - 1;
  return steps[found]?.[0] < cell.end && steps[found][1] > cell.start ? found : -1;
}

// Selects a step. `place` is the range of characters to select, if not just the step: a whole loop, for example.
/** @param {Store} store @param {Place} [place] */
export function selectStep(store, step, place = store.list("steps")[step]) {
  if (!place) return;
  const range = store.cells.range(...place);
  madeFor.set(range, step);
  store.select(range);
}

// Selects the next or the previous step, even if the current selection is outside the thought.
/** @param {Store} store */
export function moveStep(store, direction) {
  const [steps, current] = [store.list("steps"), selectedStep(store)];
  const position = store.cells.items[store.selected?.[0] ?? -1]?.start ?? (direction > 0 ? 0 : Infinity);
  const next = firstWhere(steps.length, (step) => steps[step][0] >= position);
  selectStep(store, current < 0 ? next - +(direction < 0) : current + direction);
}

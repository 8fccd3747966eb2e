import { firstWhere } from "../search.js";
import { only } from "../store.js";
import { moveStep } from "./steps.js";

// Handles a key press in the ribbon, a pane or a bar. `moves` adds keys, each mapping the current cell to a new one.
/** @param {Store} store @param {Record<string, (from: number) => number>} moves */
export function pressKey(store, event, moves = {}) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  if (event.key === "Escape") return store.select(null);
  const { count } = store.cells;
  const [first, end] = store.selected ?? [-1, 0];
  const within = (cell) => Math.min(Math.max(cell, 0), count - 1);
  const arrows = { ArrowRight: (from) => from + 1, ArrowLeft: (from) => from - 1, ...moves };
  const letter = event.key.toLowerCase();
  if (letter === "j" || letter === "k") moveStep(store, letter === "j" ? 1 : -1);
  else if (letter === "n") store.select(only(within(nearestBoundary(store, first, 1))));
  else if (letter === "p") store.select(only(within(nearestBoundary(store, first < 0 ? count : first, -1))));
  else if (!arrows[event.key]) return;
  else if (event.shiftKey && store.selected) {
    const head = store.head ?? end - 1;
    store.extend(head === first ? end - 1 : first, within(arrows[event.key](head)));
  } else store.select(only(within(arrows[event.key](store.head ?? first))));
  event.preventDefault();
}

/** @param {Store} store */
function nearestBoundary(store, from, direction) {
  const candidates = store.lanes.flatMap((_, lane) => {
    const boundaries = store.list(`boundaries${lane}`);
    const cellOf = (number) => store.cells.at(boundaries[number][0]);
    const after = firstWhere(boundaries.length, (number) => cellOf(number) >= from + (direction > 0));
    const number = direction > 0 ? after : after - 1;
    return boundaries[number] ? [cellOf(number)] : [];
  });
  return candidates.length ? (direction > 0 ? Math.min : Math.max)(...candidates) : from;
}

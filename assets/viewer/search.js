// Binary search: the first index below `length` at which `holds` is true, or `length` if there is none. `holds` must
// stay true from that index on.
export function firstWhere(length, holds) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// The rows of an ordered list of [start, end, ...] that overlap a range, at most `limit` of them.
/** @type {<Row extends Span | Boundary | Fold>(rows: Row[], start: number, end: number, limit?: number) => Row[]} */
export function overlapping(rows, start, end, limit = 12) {
  const found = [];
  for (let at = firstWhere(rows.length, (row) => rows[row][1] > start); at < rows.length; at++) {
    if (rows[at][0] >= end || found.length === limit) break;
    found.push(rows[at]);
  }
  return found;
}

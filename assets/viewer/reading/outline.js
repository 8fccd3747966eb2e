import { afterFrame, h, redraw, toggle } from "../dom.js";
import { firstWhere, overlapping } from "../search.js";
import { number } from "../text.js";
import { selectedStep, selectStep } from "./steps.js";

const ROW = 26; // pixels, as in reading.css. Only the rows in sight exist.
const [FEWEST_STEPS, EXCERPT] = [12, 120];
const SIGNS = { turn: "↩", doubt: "?", loop: "↻", count: "↻" };
const NAMES = { turn: "turns back", doubt: "least sure", loop: "loop", count: "counts on" };

let outlines = 0; // a counter for unique IDs, since several viewers can share a page

// The marked steps of the thought, or all of them, as a list to move through.
/** @param {Store} store */
export function Outline(store) {
  const id = `outline-${++outlines}`;
  /** @type {{ step: number, marks: Mark[] }[]} */ let rows = [];
  let showsAll = false;
  const sheet = h("div.sheet");
  const list = h("div.step-list", { role: "listbox", tabIndex: 0, ariaLabel: "Outline of the reasoning" }, sheet);
  const key = h("p.signs");
  const all = toggle("All steps", (on) => {
    showsAll = on;
    update();
    follow();
  });
  const caveat = h("p.muted", { title: "From wording, repetition and token probabilities" }, "Marks are heuristics.");
  const cut = h("p.muted");
  const element = h("nav.outline", { ariaLabel: "Outline" }, list, h("footer", null, key, cut, caveat, all));

  const rowFrom = (step) => firstWhere(rows.length, (row) => rows[row].step >= step);
  const choose = (row) => row && selectStep(store, row.step, placeOf(row));

  function draw() {
    const [first, chosen] = [Math.floor(list.scrollTop / ROW), selectedStep(store)];
    const inSight = rows.slice(first, first + Math.ceil(list.clientHeight / ROW) + 1);
    const shown = inSight.map((row) => ({ ...row, text: excerptOf(store, row.step) }));
    redraw(sheet, [shown, first], () =>
      shown.map((row, offset) => Row(row, `${id}-${row.step}`, first + offset, () => choose(row))),
    );
    for (const [offset, row] of shown.entries())
      Object.assign(sheet.children[offset], { ariaSelected: row.step === chosen, ariaSetSize: rows.length });
    if (shown.some((row) => row.step === chosen)) list.setAttribute("aria-activedescendant", `${id}-${chosen}`);
    else list.removeAttribute("aria-activedescendant");
  }

  function update() {
    const [steps, marks] = [store.list("steps"), store.list("marks")];
    rows = rowsOf(steps, marks, showsAll || !marks.length);
    element.hidden = steps.length < FEWEST_STEPS && marks.every((mark) => mark[1] === "doubt");
    const { outlineEnds } = store.values;
    cut.hidden = !outlineEnds;
    cut.textContent = outlineEnds ? `Only the first ${number(outlineEnds)} characters have steps.` : "";
    all.hidden = caveat.hidden = !marks.length;
    sheet.style.setProperty("--digits", String(`${steps.length}`.length));
    sheet.style.height = `${rows.length * ROW}px`;
    const kinds = /** @type {Mark[1][]} */ (Object.keys(NAMES)).filter((kind) =>
      marks.some((mark) => mark[1] === kind),
    );
    redraw(key, kinds, () =>
      kinds.length
        ? kinds.map((kind) => h("span", null, Sign(kind, { ariaHidden: "true" }), NAMES[kind]))
        : "The thought's steps",
    );
    draw();
  }

  function follow() {
    const step = selectedStep(store);
    const top = Math.min(rowFrom(step), rows.length - 1) * ROW;
    if (step >= 0) list.scrollTop = Math.min(Math.max(list.scrollTop, top + ROW - list.clientHeight), top);
    draw();
  }

  list.onkeydown = (event) => {
    const step = selectedStep(store);
    const [next, previous] = [rowFrom(step + 1), step < 0 ? 0 : rowFrom(step) - 1];
    const row = { ArrowDown: next, ArrowUp: previous, Home: 0, End: rows.length - 1 }[event.key];
    if (row === undefined) return;
    event.preventDefault();
    choose(rows[row]);
  };
  list.addEventListener("scroll", draw, { passive: true });
  new ResizeObserver(afterFrame(draw)).observe(list);
  store.on("change", (changedFrom) => {
    if (changedFrom.has("trace")) list.scrollTop = 0;
    if (["trace", "steps", "marks"].some((name) => changedFrom.has(name))) update();
  });
  let followed = store.selected;
  const followSoon = afterFrame(follow); // deferred, so that the pane shows the selection first
  store.on("point", () => {
    if (followed === store.selected) return;
    followed = store.selected;
    followSoon();
  });
  element.hidden = true;
  return element;
}

// The outline's rows: the marked steps, or with `all`, every step except unmarked ones in a loop's repeats.
/** @param {Place[]} steps @param {Mark[]} marks */
export function rowsOf(steps, marks, all) {
  /** @type {Map<number, Mark[]>} */ const byStep = new Map();
  for (const mark of marks) byStep.set(mark[0], [...(byStep.get(mark[0]) ?? []), mark]);
  /** @type {Fold[]} */ const folds = marks.filter((mark) => mark[5]).map((mark) => [mark[5], mark[3], mark[4]]);
  const isShown = (step) => byStep.has(step) || !overlapping(folds, steps[step][0], steps[step][0] + 1, 1).length;
  return [...(all ? steps : byStep).keys()].filter(isShown).map((step) => ({ step, marks: byStep.get(step) ?? [] }));
}

/** @type {(row: { marks: Mark[] }) => Place | undefined} */
const placeOf = ({ marks: [mark] }) => mark && [mark[2], mark[3]];

/** @param {Store} store */
function excerptOf(store, step) {
  const [start, end] = store.list("steps")[step] ?? [0, 0];
  const cells = store.cells.items.slice(...store.cells.range(start, Math.min(end, start + EXCERPT)));
  const letters = [...cells.map((cell) => cell.text).join("")];
  const from = start - (cells[0]?.start ?? 0);
  return letters
    .slice(from, from + Math.min(end - start, EXCERPT))
    .join("")
    .trim();
}

const Sign = (kind, aria) => h(`b.sign.${kind}`, aria, SIGNS[kind]);

/** @param {{ step: number, marks: Mark[], text: string }} row */
function Row({ step, marks, text }, id, place, onclick) {
  const repeats = marks[0]?.[4] ? `×${number(marks[0][4])}` : null;
  const label = `${[`Step ${number(step + 1)}`, ...marks.map((mark) => NAMES[mark[1]])].join(", ")}${repeats ? ` ${repeats}` : ""}`;
  return h(
    "div",
    {
      id,
      role: "option",
      title: `${label}: ${text}`,
      ariaPosInSet: place + 1,
      style: { top: `${place * ROW}px` },
      onclick,
    },
    h("span.muted", null, step + 1),
    marks.map(([, kind]) => Sign(kind, { role: "img", ariaLabel: NAMES[kind] })),
    h("span.words", { dir: "auto" }, text),
    repeats && h("b.loop", null, repeats),
  );
}

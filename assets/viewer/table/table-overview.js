import { button, fill, h } from "../dom.js";
import { counted, number } from "../text.js";

// Above the rows: the totals by finding, and a histogram of reasoning length. Each part of either is a filter.
// Their buttons last while rows arrive, so that a click or the focus is not lost.

const STATES = { sound: "Sound", faulty: "Faulty", unknown: "Unknown", failed: "No output", damaged: "Damaged" };
const ORDER = [...Object.keys(STATES), "warning", "info"];
const HINTS = {
  unknown: "No fault was found, but the row does not show that all is well",
  info: "A note: no fault, but it could trip some parser or client",
};
const SIGNS = { warning: "⚠ ", info: "" };

/** @param {string} mark */
export function wordsFor(mark) {
  const [kind, code] = mark.split(":");
  return { kind, label: code ? SIGNS[kind] + code : STATES[kind] };
}

/** @param {(changes: Partial<TableQuery>) => void} ask */
export function Totals(ask) {
  const element = h("div.totals", { role: "group", ariaLabel: "Filter by finding" });
  const chips = new Map();

  function chipFor(mark) {
    const { kind, label } = wordsFor(mark);
    const toggle = () => ask({ mark: chip.ariaPressed === "true" ? "" : mark });
    const chip = chips.get(mark) ?? button([label, " ", h("b")], toggle, { className: kind, title: HINTS[kind] });
    chips.set(mark, chip);
    return chip;
  }

  /** @param {TablePage} page */
  function draw({ totals, query }) {
    const rank = (mark) => ORDER.indexOf(wordsFor(mark).kind);
    const marks = Object.keys({ ...totals, ...(query.mark && { [query.mark]: 0 }) }).sort((a, b) => rank(a) - rank(b));
    const wanted = marks.map((mark) => {
      const chip = chipFor(mark);
      chip.ariaPressed = String(mark === query.mark);
      chip.lastChild.textContent = number(totals[mark] ?? 0);
      return chip;
    });
    if (wanted.length !== element.children.length || wanted.some((chip, place) => chip !== element.children[place]))
      fill(element, wanted);
  }
  return { element, draw };
}

/** @param {Bins} histogram @returns {[number, number | null]} */
const rangeOf = ({ width, bins, is_open_ended }, bin) => [
  bin * width,
  is_open_ended && bin === bins.length - 1 ? null : (bin + 1) * width,
];

const overlap = (one, other) => one[0] < (other[1] ?? Infinity) && other[0] < (one[1] ?? Infinity);

export const rangeText = ([low, high]) =>
  high == null ? `${number(low)} or more` : high === low + 1 ? number(low) : `${number(low)}–${number(high - 1)}`;

/** @param {(changes: Partial<TableQuery>) => void} ask */
export function Histogram(ask) {
  const bars = h("div.bins", { role: "group", ariaLabel: "Filter by reasoning length" });
  const caption = h("span");
  const end = h("span");
  const element = h("div.histogram", null, bars, h("div.axis.muted", null, h("span", null, "0"), caption, end));

  /** @param {TablePage} page */
  function draw({ histogram, query, lengthUnit }) {
    const tallest = Math.max(...histogram.bins.map(([rows]) => rows), 1);
    while (bars.children.length > histogram.bins.length) bars.lastChild?.remove();
    for (const [bin, [rows, faulty]] of histogram.bins.entries()) {
      /** @type {any} */ const bar = bars.children[bin] ?? bars.appendChild(button(h("i", null, h("i")), null));
      const lengths = rangeOf(histogram, bin);
      const chosen = String(lengths) === String(query.lengths);
      const share = faulty ? `, ${number(faulty)} faulty` : "";
      bar.title = bar.ariaLabel = `${rangeText(lengths)} ${lengthUnit}s: ${counted(rows, "row")}${share}`;
      Object.assign(bar, { ariaPressed: String(chosen), disabled: !rows && !chosen });
      bar.onclick = () => ask({ lengths: chosen ? null : lengths });
      bar.classList.toggle("outside", Boolean(query.lengths) && !overlap(lengths, query.lengths));
      bar.firstChild.style.height = rows ? `max(2px, ${(100 * rows) / tallest}%)` : "0";
      bar.firstChild.firstChild.style.height = faulty ? `max(2px, ${(100 * faulty) / rows}%)` : "0";
    }
    caption.textContent = `Reasoning, ${query.lengths ? rangeText(query.lengths) : "in"} ${lengthUnit}s`;
    end.textContent = number(histogram.width * histogram.bins.length) + (histogram.is_open_ended ? "+" : "");
  }
  return { element, draw };
}

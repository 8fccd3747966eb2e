import { AccuracyPlot, intervalText, shareText } from "../accuracy-plot.js";
import { button, h, redraw } from "../dom.js";
import { GRADES } from "../gold.js";
import { counted, number } from "../text.js";
import { rangeText } from "./table-overview.js";

const short = new Intl.NumberFormat("en-US", { notation: "compact" }).format;

// The scores panel, for rows with gold answers: accuracy overall, by a column and by length. Each part is a filter.
/** @param {(changes: Partial<TableQuery>) => void} ask @param {(column: string) => void} groupBy */
export function Scores(ask, groupBy) {
  /** @type {TablePage} */ let page;
  const figure = h("p", { role: "status" });
  const remarks = h("p.muted");
  const by = h("select", { ariaLabel: "Accuracy by", onchange: () => groupBy(by.value) });
  const groups = h("div.groups", { role: "group", ariaLabel: "Filter by group" });
  const chips = Object.entries(GRADES).map(([grade, label]) => {
    const toggle = () => ask({ grade: page.query.grade === grade ? null : grade });
    return button([label, " ", h("b")], toggle, { className: `grade ${grade}`, value: grade });
  });
  const isChosen = ({ lengths }) => String(lengths) === String(page.query.lengths);
  const plot = AccuracyPlot("Accuracy by reasoning length", (place) => {
    const band = page.scores?.byLength[place];
    if (band) ask({ lengths: isChosen(band) ? null : band.lengths });
  });
  const filters = h("div.totals", { role: "group", ariaLabel: "Filter by grade" }, chips);
  const controls = h("div.line", null, filters, h("label.inline.muted", null, "By", by));
  const element = h(
    "div.scores",
    { hidden: true },
    h("div.in-all", null, figure, controls, remarks),
    groups,
    plot.element,
  );

  /** @param {TablePage} shown */
  function draw(shown) {
    page = shown;
    const { scores, query, lengthUnit } = shown;
    element.hidden = !scores;
    if (!scores) return;
    redraw(figure, scores.total, figureOf);
    remarks.textContent = remarksOn(scores);
    for (const chip of chips) {
      chip.ariaPressed = String(chip.value === query.grade);
      /** @type {Element} */ (chip.lastChild).textContent = number(scores.total[chip.value]);
    }
    redraw(by, [shown.otherColumns, shown.by], ([others, chosen]) => [
      h("option", { value: "" }, "no column"),
      ["question", ...others].map((value) => h("option", { value, selected: value === chosen }, value)),
    ]);
    groups.hidden = !scores.groups.length;
    redraw(groups, [scores.groups, scores.groupsLeftOut, query.group], ([all, leftOut, chosen]) => [
      all.map((group) => groupButton(group, group.name === chosen, ask)),
      leftOut > 0 && h("p.muted", null, `And ${number(leftOut)} more, which the score command lists.`),
    ]);
    plot.element.hidden = !scores.byLength.length;
    const points = scores.byLength.map((band) => ({
      ...band,
      label: bandLabel(band.lengths),
      name: `${rangeText(band.lengths)} ${lengthUnit}s`,
      chosen: isChosen(band),
    }));
    plot.draw(points, `Accuracy by reasoning, in ${lengthUnit}s`);
  }
  return { element, draw };
}

/** @param {Accuracy} total */
function figureOf(total) {
  if (total.accuracy === null) return h("span.muted", null, "No row with a gold answer passes these filters.");
  const interval = h("span.muted", null, `95% interval ${intervalText(total)}`);
  return [h("strong", null, shareText(total.accuracy)), " right ", interval];
}

/** @param {TableScores} scores */
function remarksOn({ questions, undecided }) {
  const why = "A formula was too slow to compare, or an answer is one entry of a gold list.";
  const doubt = undecided > 0 && `Undecided, and counted as wrong: ${counted(undecided, "answer")}. ${why}`;
  return [questions && `${questions}.`, doubt].filter(Boolean).join(" ");
}

function bandLabel([start, end]) {
  if (end === null) return `${short(start)}+`;
  if (start === 0) return `<${short(end)}`;
  return `${short(start)}–${short(end)}`.replace(/K(?=–.*K)/, "");
}

/** @param {Accuracy & { name: string }} group @param {boolean} isChosen */
function groupButton(group, isChosen, ask) {
  const { name, accuracy, right, wrong, unanswered } = group;
  const label = name || "(empty)";
  const parts = [
    h("bdi", null, label),
    h("i", { style: { "--share": accuracy } }),
    h("span", null, shareText(accuracy ?? 0)),
    h("span.muted", null, `of ${number(right + wrong + unanswered)}`),
  ];
  return button(parts, () => ask({ group: isChosen ? null : name }), {
    ariaPressed: String(isChosen),
    title: `${label}\n95% interval ${intervalText(group)}`,
  });
}

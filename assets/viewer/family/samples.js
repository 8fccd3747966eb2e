import { button, h, redraw } from "../dom.js";
import { GRADES } from "../gold.js";
import { counted, number } from "../text.js";
import { answerChip, colourOf, whereFound } from "./answers.js";

const MOVES = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

// The samples card: each answer, its count, and the length of each sample's thought. Clicking a sample shows it.
/** @param {Store} store @param {Host} host */
export function Samples(store, host) {
  const [header, rows, notes] = [h("header"), h("div.tally", { onkeydown: move }), h("p.notes.muted")];
  const element = h(
    "section.card.samples",
    { id: "samples", ariaLabel: "Tally of samples", hidden: true },
    header,
    rows,
    notes,
  );
  store.on("change", () => {
    const { samples, member } = store.values;
    element.hidden = !samples;
    if (!samples) return;
    const unit = samples.groups[0]?.samples[0].unit;
    redraw(header, [samples.sentence, unit], () => [
      h("h2", null, "Samples"),
      h("span", { role: "status" }, samples.sentence),
      unit && h("span.actions.muted", null, `Each bar is a sample's thought, in ${unit}s`),
    ]);
    redraw(rows, [samples, member], () => tallies(samples, member, host));
    notes.textContent = samples.notes.join(" ");
  });
  return element;
}

// One tally, or two for before and after an edit. The two share their groups, so an answer keeps its shape and colour.
/** @param {SampleSummary} summary @param {Host} host */
function tallies(summary, shown, host) {
  if (!summary.sides) return tally(summary, shown, host);
  return summary.sides.map(({ title, members }) => {
    const own = new Set(members);
    const groups = summary.groups.map((group) => ({
      ...group,
      samples: group.samples.filter((sample) => own.has(sample.member)),
    }));
    const growing = summary.growing.filter((member) => own.has(member));
    return [h("h3", null, title), tally({ ...summary, groups, growing, total: members.length }, shown, host)];
  });
}

/** @param {SampleSummary} summary @param {Host} host */
function tally({ groups, growing, numbers, total }, shown, host) {
  const longest = Math.max(1, ...groups.flatMap((group) => group.samples.map((sample) => sample.length)));
  const open = (member, content, about, share = 0) =>
    button([h("span.muted", null, `#${numbers[member]} `), content], () => host.showMember(member), {
      className: "sample",
      ariaPressed: String(member === shown),
      title: about,
      tabIndex: member === shown ? 0 : -1,
      style: { "--share": share },
    });
  const row = (label, count, group, buttons) =>
    h(
      "div.group",
      { style: colourOf(group) },
      h("div.value", null, label),
      h("span.count", null, `${number(count)} of ${number(total)}`),
      h("div.members", null, buttons),
    );
  const groupRow = (/** @type {SampleGroup} */ { value, isRight, isOriginal, samples }, place) => {
    if (!samples.length) return null;
    const bar = ({ member, length, unit, value: own }) => {
      const found = own ? `${own.text}, from ${whereFound(own)}` : "no final value";
      return open(member, number(length), `${counted(length, unit)}: ${found}`, length / longest);
    };
    const withText = (sample) => h("div.said", null, bar(sample), h("bdi.muted", null, sample.answer || "No answer"));
    if (!value) return row(answerChip(null, "No final value"), samples.length, null, samples.map(withText));
    const original = isOriginal && h("span.muted", null, "as the original");
    const right = isRight && h("span.grade.right", null, GRADES.right);
    return row([answerChip(place, value.text), right, original], samples.length, place, samples.map(bar));
  };
  const unfinished = growing.map((member) => open(member, "…", "not ended"));
  return [
    groups.map(groupRow),
    growing.length > 0 && row(h("span.muted", null, "Not ended"), growing.length, null, unfinished),
  ];
}

// Moves the focus among the samples with the arrow keys. Tab stops at only one of them.
function move(event) {
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  const next = event.key in MOVES && buttons[buttons.indexOf(event.target) + MOVES[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

import { button, h, redraw } from "../dom.js";
import { GRADES } from "../gold.js";
import { selectStep } from "../reading/steps.js";
import { number } from "../text.js";
import { answerChip, colourOf, shapeOf, whereFound } from "./answers.js";

const HINT = "Each block is the model's answer when its thought was cut short at that token.";
const MARKS = { right: "✓", wrong: "✗", unanswered: "?" };
const HUES = { right: "var(--answer)", wrong: "var(--alarm)", unanswered: "var(--muted)" };
const MOVES = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, End: Infinity, Home: -Infinity };

// The "Where the answer settles" card: the early answer at each point along the thought. The strip is one slider.
/** @param {Store} store @param {Host} host */
export function Strip(store, host) {
  const [header, detail, texts, notes] = [h("header"), h("div.point"), h("dl.texts"), h("p.notes.muted")];
  const track = h("div.track", { tabIndex: 0, role: "slider", ariaLabel: "The answer at each point of the thought" });
  const turn = h("div.point");
  const parts = [header, track, turn, detail, notes, texts];
  const element = h(
    "section.card.settle",
    { id: "settle", ariaLabel: "Where the answer settles", hidden: true },
    parts,
  );
  const points = () => store.values.strip?.points ?? [];
  const stepOf = (point) => (point ? [point.stepStart, point.token] : null);
  const placeOf = (event) => event.target.closest(".stop")?.place ?? -1;
  let chosen = -1;

  function choose(place) {
    chosen = place;
    store.select(stepOf(points()[place]), track);
    draw();
  }

  function draw() {
    const { strip, activity } = store.values;
    element.hidden = !strip;
    if (!strip) return;
    const point = strip.points[chosen];
    const inProse = strip.points.every((each) => !each.value);
    redraw(header, [strip.sentence, strip.groups, strip.ownGroup, isGraded(strip)], () => headline(strip));
    const wrongTurn = point ? null : strip.wrongTurn;
    redraw(turn, [wrongTurn, activity], () => wrongTurn && aboutTurn(wrongTurn, activity, store, host));
    redraw(track, [strip.points, strip.settlesAt, chosen], () => blocks(strip, chosen));
    redraw(detail, [point, activity], () => point && about(point, activity, host));
    redraw(texts, inProse && !point ? strip.points : [], (all) => all.map(textOf));
    texts.tabIndex = texts.childElementCount ? 0 : -1;
    notes.textContent = [...(point ? [] : [HINT]), ...strip.notes].join(" ");
    track.ariaValueMax = String(strip.length);
    track.ariaValueNow = String(point?.token ?? 0);
    track.ariaValueText = point ? `Token ${number(point.token)}: ${labelOf(point)}` : strip.sentence;
  }

  track.onclick = (event) => choose(placeOf(event) === chosen ? -1 : placeOf(event));
  track.onpointerover = (event) => store.hover(stepOf(points()[placeOf(event)]));
  track.onpointerleave = () => store.hover(null);
  track.onkeydown = (event) => {
    if (event.key === "Escape") return choose(-1);
    if (!(event.key in MOVES) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    choose(Math.min(Math.max(chosen + MOVES[event.key], 0), points().length - 1));
  };
  store.on("change", (changedFrom) => {
    if (changedFrom.has("trace")) chosen = -1;
    draw();
  });
  return element;
}

/** @param {Strip} strip */
const isGraded = ({ points }) => points.some((point) => point.grade);

// The strip's heading, with a key to the answers. A graded strip needs no key: its colours mean right or wrong.
/** @param {Strip} strip */
function headline(strip) {
  const { sentence, groups, ownGroup } = strip;
  if (isGraded(strip)) return [h("h2", null, "Where the answer settles"), h("p", { role: "status" }, sentence)];
  const others = groups.map((value, group) => group !== ownGroup && answerChip(group, value.text)).filter(Boolean);
  return [
    h("h2", null, "Where the answer settles"),
    h("p", { role: "status" }, ownGroup !== null && [answerChip(ownGroup, groups[ownGroup].text), " "], sentence),
    others.length > 0 &&
      h("div.actions", null, h("span.muted", null, ownGroup === null ? "Answers:" : "Other answers:"), others),
  ];
}

/** @param {NonNullable<Strip["wrongTurn"]>} turn @param {Store} store @param {Host} host */
function aboutTurn({ step, text, canNarrow }, activity, store, host) {
  if (text) {
    const show = button(`Step ${number(step)}`, () => selectStep(store, step - 1), { title: "Select this step" });
    return h("div.wrong-turn", null, show, h("p.said", { dir: "auto", tabIndex: 0 }, text));
  }
  if (!canNarrow || !host.settle || activity) return null;
  const narrow = button("Find the step", () => host.settle?.({}), { title: "Try a few more points between these" });
  return h("div.wrong-turn", null, narrow);
}

/** @param {Point} point */
function labelOf({ answer, value, grade }) {
  if (!value) return answer === null ? "not tried yet" : "no final value";
  return grade ? `${value.text}, which is ${grade}` : value.text;
}

// A block for each point, as wide as the tokens up to the next cut. The last block gets the average width.
/** @param {Strip} strip */
function blocks({ points, length, settlesAt }, chosen) {
  const block = (/** @type {Point} */ point, place) => {
    const { token, answer, value, group, grade } = point;
    const colour = grade ? { "--hue": HUES[grade] } : colourOf(group);
    const mark = grade ? MARKS[grade] : shapeOf(group);
    const width = (points[place + 1]?.token ?? token + length / points.length) - token;
    const state = answer === null ? "untried" : value ? "valued" : "unvalued";
    const marks = [state, place === chosen && "chosen", token === settlesAt && "settles"].filter(Boolean);
    return h(
      `div.stop.${marks.join(".")}`,
      { place, title: `Token ${number(token)}: ${labelOf(point)}`, style: { ...colour, "flex-grow": width } },
      h("div.face", null, answer !== null && h("i", null, mark), value && h("bdi", null, value.text)),
      h("span.at", null, number(token)),
    );
  };
  return [h("div.before", { style: { "flex-grow": points[0].token } }), points.map(block)];
}

/** @param {Point} point @param {Host} host */
function about({ token, budget, answer, value, group, grade, cutOff }, activity, host) {
  const cut = h("b", null, `Cut at token ${number(token)}`);
  if (answer === null) return h("p", null, cut, activity === "settle" ? " is still to come." : " was not tried.");
  const graded = grade && h(`b.grade.${grade}`, null, GRADES[grade]);
  const chip = value && (graded ? [graded, h("bdi", null, value.text)] : answerChip(group, value.text));
  const found = value ? [chip, h("span.muted", null, whereFound(value))] : "No final value";
  const setBudget = host.setBudget && budgetButton(budget ?? 0, host);
  const actions = h(
    "div.actions",
    null,
    button("Open as a branch", () => host.openPoint(token)),
    setBudget,
  );
  return [
    h("div.line", null, cut, found, actions),
    h(
      "p.said",
      { dir: "auto", tabIndex: 0 },
      answer || "It wrote no answer.",
      cutOff && h("span.muted", null, " … cut off"),
    ),
  ];
}

/** @param {ServerHost} host */
function budgetButton(budget, host) {
  const element = button(`Set the thinking budget to ${number(budget)}`, () => {
    host.setBudget(budget);
    element.textContent = `✓ Set to ${number(budget)} for the next run`;
  });
  return element;
}

/** @param {Point} point */
const textOf = ({ token, answer }) =>
  answer !== null && [h("dt.muted", null, number(token)), h("dd", { dir: "auto" }, answer || "No answer")];

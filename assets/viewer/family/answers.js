import { h } from "../dom.js";

// Each answer has a shape as well as a colour. Letters would be mistaken for choices.
const SHAPES = ["●", "▲", "■", "◆", "★", "▼", "✚"];
const COLOURS = 6;

// `group` is the index of a distinct answer, or null for an answer with no final value.
export const shapeOf = (group) => (group === null ? "?" : SHAPES[group % SHAPES.length]);
export const colourOf = (group) => ({ "--hue": group === null ? "var(--muted)" : `var(--answer-${group % COLOURS})` });

/** @param {number | null} group @param {string} text */
export const answerChip = (group, text) =>
  h(
    "span.answer-chip",
    { style: colourOf(group), title: text },
    h("i", { ariaHidden: "true" }, shapeOf(group)),
    h("bdi", null, text),
  );

const PLACES = {
  JSON: "its JSON",
  boxed: "its boxed result",
  stated: "what it called the answer",
  "whole answer": "the whole answer",
};

/** @param {AnswerValue} value */
export const whereFound = ({ how }) => PLACES[how] ?? `its ${how === "bold" ? "bold text" : how}`;

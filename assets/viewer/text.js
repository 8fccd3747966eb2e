const SIGNS = { " ": "·", "\n": "↵", "\t": "⇥", "\r": "␍" };
const escaped = (letter) => `\\u{${letter.codePointAt(0).toString(16)}}`;

export const visible = (text) => text.replace(/[\s\p{Cc}\p{Cf}]/gu, (letter) => SIGNS[letter] ?? escaped(letter));

export const number = (value) => value.toLocaleString("en-US");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => (share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

export const idList = (ids) => `[${ids.join(", ")}]`;

export const words = (name) => name.replaceAll("_", " ");

import { h, redraw } from "../dom.js";

// A list of every parser, below one empty choice that reads `unset`. `offer` fills it, and says which it rests on.
/** @param {Store} store @param {ServerHost} host @param {(name: string) => void} choose */
export function ParserSelect(store, host, label, unset, choose) {
  const element = h("select", { ariaLabel: label });
  let [resting, browsing] = ["", false];
  const pick = () => element.value !== resting && choose(element.value);
  // Arrow keys change a closed list's value at once, so from the keyboard the choice waits for Enter.
  element.onkeydown = (event) => {
    browsing = event.key !== "Enter";
    if (!browsing) pick();
  };
  element.onkeyup = () => (browsing = false);
  element.onblur = () => ([browsing, element.value] = [false, resting]);
  element.onchange = () => browsing || pick();

  function offer(name) {
    const { formats, fitting } = store.values;
    const groups = groupsFor(host.parsers, fitting, formats);
    const unlisted = name && !groups.some(({ names }) => names.includes(name)) && name;
    redraw(element, [formats, fitting, host.parsers.length, unlisted], () => [
      h("option", { value: "" }, unset),
      unlisted && h("option", null, unlisted),
      groups.map(optionGroup),
    ]);
    if (name !== resting || document.activeElement !== element) element.value = resting = name;
  }
  return { element, offer };
}

// Those that fit the trace come first, then the rest of their family. A name stands once.
/** @param {ParserGroup[]} groups @param {Fitting} [fitting] @param {string[]} [own] @returns {ParserGroup[]} */
function groupsFor(groups, fitting, own = []) {
  const first = fitting?.names ?? [];
  const rest = groups.map((group) => ({ ...group, names: group.names.filter((name) => !first.includes(name)) }));
  rest.sort((a, b) => Number(b.label === fitting?.family) - Number(a.label === fitting?.family));
  return [{ label: "Fits this trace", names: first }, { label: "Your formats", names: own }, ...rest];
}

/** @param {ParserGroup} group */
const optionGroup = ({ label, names, hint }) =>
  (names.length > 0 || hint) &&
  h(
    "optgroup",
    { label },
    names.map((name) => h("option", null, name)),
    hint && h("option", { disabled: true }, hint),
  );

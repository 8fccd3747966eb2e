import { button, fill, h, openDialog, redraw } from "../dom.js";

const SEARCH = " search"; // the value of the last choice; no parser's name has a space

// A <select> with a short list of parsers. Its first option is empty and reads `unset`, and its last opens a search of
// all parsers. `offer(name)` fills the list and makes `name` the current value.
/** @param {Store} store @param {ServerHost} host @param {(name: string) => void} choose */
export function ParserSelect(store, host, label, unset, choose) {
  const element = h("select", { ariaLabel: label });
  let resting = "";
  let browsing = false;

  function pick() {
    const picked = element.value;
    if (picked === SEARCH) {
      element.value = resting;
      openSearch(element.closest("#viewer"), familyFirst(host.parsers, store.values.fitting), choose);
    } else if (picked !== resting) {
      choose(picked);
    }
  }

  // Arrow keys change a closed list's value at once, so from the keyboard the choice waits for Enter.
  element.onkeydown = (event) => {
    browsing = event.key !== "Enter";
    if (browsing) return;
    if (element.value === SEARCH) event.preventDefault(); // or this Enter would go on to act in the dialog
    pick();
  };
  element.onkeyup = () => {
    browsing = false;
  };
  element.onblur = () => {
    browsing = false;
    element.value = resting;
  };
  element.onchange = () => {
    if (!browsing) pick();
  };

  function offer(name) {
    const { formats, fitting } = store.values;
    const groups = shortList(host.parsers, fitting, formats);
    const isListed = groups.some(({ names }) => names.includes(name));
    const unlisted = isListed ? "" : name;
    redraw(element, [formats, fitting, host.parsers.length, unlisted], () => [
      h("option", { value: "" }, unset),
      unlisted && h("option", null, unlisted),
      groups.map(optionGroup),
      h("option", { value: SEARCH }, "Search all parsers…"),
    ]);
    if (name !== resting || document.activeElement !== element) {
      resting = name;
      element.value = name;
    }
  }
  return { element, offer };
}

// The list's groups: parsers that fit the trace, the visitor's own, the rest of its family, and one per other family.
/** @param {ParserGroup[]} families @param {Fitting} [fitting] @param {string[]} [own] */
function shortList(families, fitting, own = []) {
  const fits = fitting?.names ?? [];
  const family = families.find(({ label }) => label === fitting?.family);
  const others = families.filter((each) => each !== family && each.usual).map(({ usual }) => usual);
  const notListed = (names) => names.filter((name) => !fits.includes(name));
  return [
    { label: "Fits this trace", names: fits },
    { label: "Your formats", names: own },
    { label: family?.label, names: notListed(family?.usual ? family.formats : []) },
    { label: "Other families", names: notListed(others) },
  ].filter(({ names }) => names.length > 0);
}

function optionGroup({ label, names }) {
  const options = names.map((name) => h("option", null, name));
  return h("optgroup", { label }, options);
}

/** @param {ParserGroup[]} families @param {Fitting} [fitting] */
function familyFirst(families, fitting) {
  const isOwn = ({ label }) => label === fitting?.family;
  return [...families.filter(isOwn), ...families.filter((family) => !isOwn(family))];
}

// Lower case with no separators, so that "deepseek-r1" finds deepseek_r1.
const plain = (text) => text.toLowerCase().replace(/[-_.]/g, "");

// Filters each family to the names that match every word of the query. A word may also match the family's label.
/** @param {ParserGroup[]} families @param {string} query */
function matching(families, query) {
  const words = plain(query).split(/\s+/);
  return families
    .map(({ label, names }) => ({
      label,
      names: names.filter((name) => words.every((word) => plain(`${label} ${name}`).includes(word))),
    }))
    .filter(({ names }) => names.length > 0);
}

/** @param {ParserGroup[]} families @param {(name: string) => void} choose */
function openSearch(root, families, choose) {
  const query = h("input", { type: "text", ariaLabel: "Parser to find", placeholder: "A model, an engine or a name" });
  const results = h("div.found");
  const hints = families.map(({ hint }) => hint && h("p.muted", null, hint));
  const dialog = openDialog(root, "All parsers", query, results, hints);
  dialog.classList.add("parser-search");

  function take(name) {
    dialog.close();
    choose(name);
  }

  function familyRow({ label, names }) {
    const buttons = names.map((name) => button(name, () => take(name)));
    return h("div", { role: "group", ariaLabel: label }, h("h3", null, label), buttons);
  }

  function list() {
    const found = matching(families, query.value);
    fill(results, found.length > 0 ? found.map(familyRow) : h("p.muted", null, "No parser has that name."));
  }

  // Enter takes the name that was typed in full, or else the first that is shown.
  query.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    const names = matching(families, query.value).flatMap((family) => family.names);
    const name = names.find((each) => each === query.value.trim()) ?? names[0];
    if (name) take(name);
  };
  query.oninput = list;
  list();
  query.focus();
}

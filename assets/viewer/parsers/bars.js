import { cursorOver } from "../cursor.js";
import { button, h, redraw } from "../dom.js";
import { Ticks } from "../reading/find.js";
import { pressKey } from "../reading/keys.js";
import { overlapping } from "../search.js";
import { only } from "../store.js";
import { stripeElement } from "../stripe.js";
import { number, visible } from "../text.js";
import { FormatEditor } from "./format-editor.js";
import { ParserSelect } from "./parser-select.js";
import { openSweep } from "./sweep.js";

const STRETCHES = 240;

// One bar for each parser over the whole trace, and the controls that choose parsers.
/** @param {Store} store @param {Host} host */
export function Bars(store, host, root) {
  const rows = [];
  const list = h("div.lanes");
  const names = () => store.lanes.map((lane) => lane.name);
  const suggestion = h("span");

  store.on("change", () => {
    for (const lane of store.lanes.keys()) (rows[lane] ??= Row(store, host, lane, names)).draw();
    if (list.children.length !== store.lanes.length)
      list.replaceChildren(...rows.slice(0, store.lanes.length).map((row) => row.element));
    redraw(
      suggestion,
      [store.values.suggested, names()],
      ([name]) => name && button(`Use ${name}, which fits`, () => host.choose?.([name, ...names()])),
    );
  });

  const editor = host.choose && FormatEditor(store, host);
  const actions =
    host.choose &&
    h(
      "div.actions",
      null,
      suggestion,
      Picker(store, host, names),
      editor?.opener,
      button("Chunk sweep", () => openSweep(root, store, host)),
    );
  return h("section.card.parsers", null, h("header", null, h("h2", null, "Parsers"), actions), list, editor?.element);
}

// The list of parsers to add, and beside it a button for each engine's lane that fits the trace.
/** @param {Store} store @param {ServerHost} host */
function Picker(store, host, names) {
  const picker = ParserSelect(store, host, "Add a parser", "Add a parser", (name) => {
    host.choose([...names(), name]);
    picker.element.value = "";
  });
  const engines = h("span.engines");
  store.on("change", () => {
    picker.offer("");
    // A recorded example is for reading, so it gets no engine buttons. Its engines are still in the list.
    const fitting = store.values.heading?.labels.includes("recorded") ? [] : (store.values.fitting?.engines ?? []);
    redraw(
      engines,
      fitting.filter(([, lane]) => !names().includes(lane)),
      (offered) =>
        offered.map(([title, lane]) =>
          button(`+ ${title}`, () => host.choose([...names(), lane]), { title: `Add ${lane}, the engine's own code` }),
        ),
    );
  });
  return [engines, picker.element];
}

/** @param {Store} store @param {Host} host */
function Row(store, host, lane, names) {
  const [name, verdict, notes] = [h("div.name"), h("div.verdict"), h("div.notes")];
  const runs = h("div");
  const bar = h("div.bar", { tabIndex: -1, onkeydown: (event) => pressKey(store, event) }, runs, Ticks(store));
  const element = h("div.lane", null, name, cursorOver(store, bar), verdict, notes);
  const draw = () => {
    const summary = store.lanes[lane];
    const leads = lane === (store.values.lead ?? 0);
    redraw(name, [summary.name, summary.version, leads, store.lanes.length], () => nameOf(host, summary, leads, names));
    redraw(runs, runsOf(store, lane), stripeElement);
    redraw(verdict, [summary, leads, store.values.running, store.values.shown], () => verdictOf(store, summary, leads));
    redraw(notes, [summary.notes, summary.error, summary.faults], () => notesOf(store, summary));
  };
  return { element, draw };
}

/** @param {Host} host @param {Lane} lane */
function nameOf(host, { name, version }, leads, names) {
  const others = () => names().filter((other) => other !== name);
  const label = [name, version && h("span.muted", null, ` ${version}`)];
  if (!host.choose || !others().length) return h("span.pick", { "data-leads": leads }, label);
  return [
    button(label, () => host.choose([name, ...others()]), {
      className: "pick",
      "data-leads": leads,
      ariaPressed: String(leads),
      title: "Let this parser fill the panes",
    }),
    button("×", () => host.choose(others()), { className: "remove", ariaLabel: `Remove ${name}` }),
  ];
}

// A lane's bar as [role, cells] runs. The lane is sampled, so the cost does not grow with the trace. A stretch that
// holds a boundary always shows as a marker.
/** @param {Store} store */
function runsOf(store, lane) {
  const { items, count } = store.cells;
  const stretches = Math.min(count, STRETCHES);
  const runs = [];
  for (let stretch = 0; stretch < stretches; stretch++) {
    const [first, end] = [stretch, stretch + 1].map((edge) => Math.floor((edge * count) / stretches));
    const marked = overlapping(store.list(`boundaries${lane}`), items[first].start, items[end - 1].end, 1).length;
    const role = marked ? "marker" : store.roleOf(lane, items[first]);
    if (runs.at(-1)?.[0] === role) runs.at(-1)[1] += end - first;
    else runs.push([role, end - first]);
  }
  return runs;
}

/** @param {Store} store @param {Lane} lane */
function verdictOf(store, { pending, error, differsAt, contentStart }, leads) {
  const { running, unit } = store.values;
  const jump = (text, index, className) =>
    button(`${text} ${unit} ${number(index)}`, () => store.jumpTo(only(Math.min(index, store.cells.count - 1))), {
      className,
    });
  if (pending) return running ? "reads at the end" : "reading…";
  if (error) return "cannot read this";
  if (differsAt != null) return jump("differs from", Math.max(store.cells.at(differsAt), 0), "link differs");
  if (!leads && !running) return "agrees";
  return contentStart != null && jump("content from", contentStart, "link");
}

/** @param {Store} store @param {Lane} lane */
function notesOf(store, { notes = [], error, faults = [] }) {
  const fault = ([kind, text, start, end]) =>
    button([`${kind} `, h("code", null, visible(text))], () => store.jumpTo(store.cells.range(start, end)), {
      className: "link differs",
    });
  return [[error, ...notes].filter(Boolean).join(" "), faults.map(fault)];
}

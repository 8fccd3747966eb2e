import { h, prose, redraw, toggle } from "../dom.js";
import { counted } from "../text.js";
import { inked } from "./ink.js";
import { linkPane } from "./pane-link.js";

const SHOWN_TEXTS = 50;

// The strip under the answer. Calls show as text while they stream, and decoded once the output has ended.
/** @param {Store} store @param {Host} host */
export function Calls(store, host) {
  const [title, texts, decoded] = [h("h3"), h("div.texts"), h("form")];
  let raw = false;
  const rawSwitch = toggle("Raw", showRaw, { ariaLabel: "Raw tool calls" });
  const header = h("header", null, title, h("div.actions", null, rawSwitch));
  const element = h("section.calls", { tabIndex: 0, ariaLabel: "Tool calls" }, header, texts, decoded);
  decoded.onsubmit = (event) => {
    event.preventDefault();
    host.sendResults?.([...decoded.querySelectorAll("input")].map((input) => input.value));
  };

  const blocks = [];
  /** @type {[HTMLElement, Place][]} */ let parts = [];
  const link = (part, [start, end]) => {
    const cells = () => (start < end ? store.cells.range(start, end) : null);
    part.onpointerenter = () => store.hover(cells());
    part.onpointerleave = () => store.hover(null);
    part.onclick = () => store.select(cells(), element);
    parts.push([part, [start, end]]);
    return part;
  };

  function showRaw(on) {
    raw = on;
    draw();
  }

  function draw() {
    const { running, heading, decodedCalls: calls } = store.values;
    const [written, rows] = [store.list("calls"), calls?.rows ?? []];
    const total = calls?.total ?? written.length;
    const answerable = Boolean(host.sendResults) && !running && heading?.continues;
    element.hidden = !written.length;
    rawSwitch.hidden = !calls;
    [texts.hidden, decoded.hidden] = [Boolean(calls) && !raw, !calls || raw];
    redraw(title, [total], () => [h("span.stripe", null, h("i.tool_call")), counted(total, "tool call")]);
    redraw(texts, [written.slice(0, SHOWN_TEXTS)], ([shown]) => {
      blocks.length = 0;
      for (const source of shown) blocks.push(inked(h("pre.block", null, source), source, blocks));
      return blocks;
    });
    redraw(decoded, [rows, total, answerable], () => {
      parts = [];
      return [
        rows.map((call, number) => [Call(call, link), answerable && ResultField(number)]),
        total > rows.length && h("p.muted", null, `The first ${rows.length} are shown. The ribbon has them all.`),
        answerable && h("button", { type: "submit" }, "Send results"),
      ];
    });
  }

  store.on("change", draw);
  store.on("point", () => {
    for (const name of /** @type {const} */ (["hovered", "selected"])) {
      const [first, last] = [store.cells.items[store[name]?.[0] ?? -1], store.cells.items[(store[name]?.[1] ?? 0) - 1]];
      for (const [part, [start, end]] of parts)
        part.classList.toggle(name, Boolean(first && last) && first.start < end && start < last.end);
    }
  });
  linkPane(store, "tool_call", texts, blocks);
  return element;
}

/** @param {Call} call */
function Call({ name, at, arguments: given, more, text, stop }, link) {
  const argument = ([key, value, isString, place]) =>
    link(h("div", null, h("dt", null, key), h(isString ? "dd.string" : "dd", null, value)), place);
  return h(
    "div.call",
    null,
    link(name ? h("b", null, name) : h("span.muted", null, "No name"), at),
    given && (given.length ? h("dl", null, given.map(argument)) : h("span.muted", null, "no arguments")),
    Boolean(more) && h("p.muted", null, `${counted(more, "more argument")}. Raw shows them.`),
    text != null &&
      h("pre", null, text, stop && link(h("mark", { ariaLabel: "stops decoding here" }, "▸"), stop.at), stop?.rest),
    stop && h("p.fault", null, "It stops decoding at ▸: ", prose(stop.why), "."),
  );
}

const ResultField = (number) =>
  h("input", {
    type: "text",
    placeholder: "Type its result; nothing is executed",
    ariaLabel: `Result of call ${number + 1}`,
  });

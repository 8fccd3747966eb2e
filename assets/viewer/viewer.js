import { Conversation } from "./conversation/conversation.js";
import { fill, h } from "./dom.js";
import { SettleOffer } from "./family/offer.js";
import { Samples } from "./family/samples.js";
import { Strip } from "./family/strip.js";
import { Findings } from "./findings.js";
import { focusKeeper } from "./focus.js";
import { Heading } from "./heading.js";
import { Panes } from "./panes/panes.js";
import { Bars } from "./parsers/bars.js";
import { Probe } from "./probe.js";
import { Prompt } from "./ribbon/prompt.js";
import { Tokens } from "./ribbon/tokens.js";
import { Table } from "./table/table.js";

// Builds the viewer. `host` performs the actions, and the viewer offers only those that its host has.
/** @param {Store} store @param {Host} host */
export function Viewer(store, host) {
  // Hidden until the first data arrives, since no part knows before then which controls apply.
  const root = h("div", { id: "viewer", style: { visibility: "hidden" } });
  store.on("change", () => root.style.removeProperty("visibility"));
  store.on("change", () => root.classList.toggle("only-error", Boolean(store.values.onlyError)));
  const focus = focusKeeper(root);
  store.on("change", focus.remember); // before any part draws
  fill(
    root,
    host.tablePage && Table(store, host, root),
    host.traceFile && Probe(store, host),
    Heading(store, host, root),
    host.settle && SettleOffer(store, host),
    Samples(store, host),
    Strip(store, host),
    Panes(store, host),
    Findings(store),
    Conversation(store),
    Bars(store, host, root),
    Prompt(store),
    Tokens(store, host),
  );
  store.on("point", focus.restore); // after all parts have drawn
  return root;
}

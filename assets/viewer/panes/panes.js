import { button, h, toggle } from "../dom.js";
import { Follower } from "../follow.js";
import { Gold } from "../gold.js";
import { Find } from "../reading/find.js";
import { pressKey } from "../reading/keys.js";
import { Outline } from "../reading/outline.js";
import { Pages } from "../reading/pages.js";
import { StepBar } from "../reading/step-bar.js";
import { counted } from "../text.js";
import { Calls } from "./calls.js";
import { linkPane } from "./pane-link.js";

/** @param {Store} store @param {Host} host */
export function Panes(store, host) {
  const answerNow = host.answerNow && button("Answer now", host.answerNow, { className: "primary" });
  const expand = toggle(
    "Expand",
    (on) => {
      element.classList.toggle("expanded", on);
      element.scrollIntoView({ block: on ? "start" : "nearest" });
    },
    { title: "Let the panes fill the window" },
  );
  // On a phone the expanded reasoning fills the window, so it makes room for a selection in the answer.
  store.on("reveal", (index, origin) => {
    const cell = store.cells.items[index];
    if (!cell || (origin instanceof Node && element.contains(origin))) return;
    element.classList.toggle("at-answer", ["answer", "tool_call"].includes(store.roleOf(store.values.lead ?? 0, cell)));
  });
  store.on("point", () => store.selected || element.classList.remove("at-answer"));
  const outline = Outline(store);
  const stepBar = StepBar(store, host); // created first, so that it takes its space before the pane scrolls
  const reasoning = Pane(store, host, "reasoning", "Reasoning", [answerNow, Find(store), expand], outline);
  const gold = Gold(store, host);
  const answer = Pane(store, host, "answer", "Answer", [gold.offer], null);
  reasoning.append(stepBar);
  answer.append(Calls(store, host), gold.element);
  const element = h("div.panes", null, reasoning, answer);
  element.onkeydown = (event) => {
    const hasNothingToClear = !store.selected && !(event.target instanceof HTMLInputElement);
    if (event.key === "Escape" && hasNothingToClear && expand.ariaPressed === "true") expand.click();
    else pressKey(store, event);
  };
  store.on("change", () => {
    element.classList.toggle("with-calls", store.list("calls").length > 0);
    element.classList.toggle("outlined", !outline.hidden);
    element.style.setProperty("--lanes", String(store.lanes.length));
    if (answerNow) answerNow.hidden = !(store.values.thinking && store.values.steerable);
  });
  return element;
}

/** @param {Store} store @param {Host} host @param {"reasoning" | "answer"} role */
function Pane(store, host, role, title, actions, outline) {
  const body = h("div.body", { id: `${role}-pane`, tabIndex: 0, role: "region", ariaLabel: title });
  const [follower, pages] = [new Follower(body), new Pages(store, host, role, body)];
  const counts = h("span.muted", { title: "Markers such as <think> are not counted" });
  let wasRunning = false;

  store.on("change", (changedFrom) => {
    const { running = false, counts: totals = {} } = store.values;
    if (changedFrom.has("trace")) follower.restart();
    const follow = running || (wasRunning && !changedFrom.has("trace"));
    wasRunning = running;
    const refolded = role === "reasoning" && changedFrom.has("folds") ? pages.foldAs(store.list("folds")) : Infinity;
    const first = Math.min(changedFrom.get(role) ?? Infinity, refolded);
    if (first < Infinity) {
      const toEnd = follow && follower.holdsEnd();
      pages.drawFrom(first, toEnd);
      if (toEnd) follower.toEnd();
    }
    const seconds = role === "reasoning" && totals.reasoningSeconds;
    counts.textContent = [totals[role] != null && counted(totals[role], "token"), seconds && `${seconds} s`]
      .filter(Boolean)
      .join(" · ");
    body.dataset.empty = running ? "" : `No ${role}`;
  });
  pages.onRender = linkPane(store, role, body, pages.blocks, pages);

  const rawSwitch = toggle("Raw", (on) => pages.showRaw(on), { ariaLabel: `Raw ${role}` });
  const header = h(
    "header",
    null,
    h("span.stripe", null, h(`i.${role}`)),
    h("h2", null, title),
    counts,
    h("div.actions", null, actions, rawSwitch),
  );
  return h("section.card.pane", null, header, h("div.reading", null, outline, body));
}

import { Calls } from "./calls.js";
import { button, h, toggle } from "./dom.js";
import { Follower } from "./follow.js";
import { inked } from "./ink.js";
import { linkPane } from "./pane-link.js";
import { counted } from "./text.js";

// Blocks are grouped in pages, so that the browser can skip the layout of those out of sight.
const PAGE = 24;
// A long pane fills over several frames, so that the page never freezes. Text in sight must be laid out as well.
const [BLOCKS_A_FRAME, PAGES_A_FRAME] = [8, 3];

/** @param {Store} store @param {Host} host */
export function Panes(store, host) {
  const answerNow = host.answerNow && button("Answer now", host.answerNow, { className: "primary" });
  const reasoning = Pane(store, "reasoning", "Reasoning", answerNow);
  const answer = Pane(store, "answer", "Answer", null);
  answer.append(Calls(store, host));
  const element = h("div.panes", null, reasoning, answer);
  store.on("change", () => {
    element.classList.toggle("with-calls", store.list("calls").length > 0);
    if (answerNow) answerNow.hidden = !(store.values.thinking && store.values.steerable);
  });
  return element;
}

/** @param {Store} store @param {"reasoning" | "answer"} role */
function Pane(store, role, title, action) {
  const blocks = [];
  const body = h("div.body", { id: `${role}-pane`, tabIndex: 0, role: "region", ariaLabel: title });
  const follower = new Follower(body);
  const counts = h("span.muted");
  let [raw, wasRunning, rest] = [false, false, 0];

  function drawFrom(first, toEnd) {
    const pagesKept = Math.ceil(first / PAGE);
    while (body.children.length > pagesKept) body.lastChild?.remove();
    for (const block of blocks.splice(first).slice(0, PAGE)) block.remove();
    const rows = store.list(role);
    const inSight = toEnd || first < PAGE;
    for (const [source, html] of rows.slice(first, first + (inSight ? BLOCKS_A_FRAME : PAGES_A_FRAME * PAGE))) {
      // The server rendered and sanitised this HTML from the text; none is ever read from a file.
      const block = html && !raw ? h("div.block.rendered", { innerHTML: html }) : h("div.block.plain", null, source);
      if (blocks.length % PAGE === 0) {
        body.lastElementChild?.previousElementSibling?.classList.add("settled");
        body.append(h("div.page"));
      }
      body.lastElementChild?.append(block);
      blocks.push(inked(block, source, blocks));
    }
    if (toEnd) follower.toEnd();
    cancelAnimationFrame(rest);
    if (blocks.length < rows.length)
      rest = requestAnimationFrame(() => drawFrom(blocks.length, toEnd && follower.holdsEnd()));
  }

  store.on("change", (changedFrom) => {
    const { running = false, counts: totals = {} } = store.values;
    if (changedFrom.has("trace")) follower.restart();
    const follow = running || (wasRunning && !changedFrom.has("trace"));
    wasRunning = running;
    if (changedFrom.has(role)) drawFrom(Math.min(changedFrom.get(role), blocks.length), follow && follower.holdsEnd());
    const seconds = role === "reasoning" && totals.reasoningSeconds;
    counts.textContent = [totals[role] != null && counted(totals[role], "token"), seconds && `${seconds} s`]
      .filter(Boolean)
      .join(" · ");
    body.dataset.empty = running ? "" : `No ${role}`;
  });
  const highlight = linkPane(store, role, body, blocks);

  const rawSwitch = toggle(
    "Raw",
    (on) => {
      raw = on;
      body.classList.toggle("raw", on);
      drawFrom(0);
      highlight();
    },
    { ariaLabel: `Raw ${role}` },
  );
  const header = h(
    "header",
    null,
    h("span.stripe", null, h(`i.${role}`)),
    h("h2", null, title),
    counts,
    h("div.actions", null, action, rawSwitch),
  );
  return h("section.card.pane", null, header, body);
}

import { button, fill, h } from "./dom.js";

const WHEN = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

// Shows the list of saved runs in `place`. It reloads when it comes into sight, and when a run begins or ends.
/** @param {Store} store @param {ServerHost} host @param {HTMLElement} place */
export function showRecentRuns(store, host, place) {
  const summary = h("summary");
  const list = h("ul");
  const deleteAll = button("Delete all", () => confirm("Delete every run that is kept on disk?") && remove(null));
  const fold = h("details", { id: "recent-runs", hidden: true }, summary, list, deleteAll);
  let isInSight = false;
  let seen = "";

  async function refresh() {
    const runs = await host.recentRuns();
    if (!runs) return;
    const hadFocus = fold.contains(document.activeElement);
    fold.hidden = !runs.length;
    summary.textContent = `Recent runs · ${runs.length}`;
    deleteAll.hidden = runs.length < 2;
    fill(list, runs.map(row));
    if (hadFocus) summary.focus();
  }

  async function remove(name) {
    await host.deleteRun(name);
    await refresh();
  }

  /** @param {SavedRun} run */
  function row({ name, title, model, time }) {
    const label = title || "Untitled";
    const facts = [model.split("/").at(-1), WHEN.format(time * 1000)].filter(Boolean).join(" · ");
    const parts = [h("span", { dir: "auto" }, label), h("small", null, facts)];
    const ask = () => confirm(`Delete the run “${label}”?`) && remove(name);
    return h(
      "li",
      null,
      button(parts, () => host.openRun(name), { title: label }),
      button("Delete", ask, { ariaLabel: `Delete the run ${label}` }),
    );
  }

  new IntersectionObserver((entries) => {
    isInSight = Boolean(entries.at(-1)?.isIntersecting);
    if (isInSight) refresh();
  }).observe(place);
  store.on("change", () => {
    const state = `${store.values.savedRun} ${store.values.activity}`;
    if (state !== seen && isInSight) refresh();
    seen = state;
  });
  fill(place, fold);
}

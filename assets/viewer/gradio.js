import { showRecentRuns } from "./recent-runs.js";
import { Store } from "./store.js";
import { Viewer } from "./viewer.js";

const [SILENCE, KEEP_ALIVE] = [1000, 60_000];
const OFFLINE = "The server cannot be reached. What has arrived stays on screen, and the page keeps trying.";
const LOGGED_OUT = "Your login has ended.";

// Starts the viewer inside the Gradio page. Pushed updates can be lost or reordered, so it also asks for missing ones.
export async function start({ element, trigger, props, server, watch, visitor }) {
  const store = new Store();
  let [heardAt, catchingUp, readingEngines] = [0, false, false];

  async function call(action, details = {}) {
    const wasOffline = store.values.offline; // only a call made while offline shows that we are back
    try {
      const shown = { id: store.id, revision: store.revision, savedRun: window.playgroundRun ?? null };
      const reply = JSON.parse(await server.call({ visitor, action, details, ...shown }));
      if (wasOffline) store.tell({ offline: null, loggedOut: false });
      receive(reply.update);
      return reply.result;
    } catch {
      const loggedOut = await isLoggedOut();
      store.tell({ offline: loggedOut ? LOGGED_OUT : OFFLINE, loggedOut });
      return null;
    }
  }

  async function catchUp() {
    if (catchingUp) return;
    catchingUp = true;
    await call("catch_up");
    catchingUp = false;
  }

  async function readEngines() {
    readingEngines = true;
    await call("read_engine_lanes");
    readingEngines = false;
  }

  function receive(update) {
    heardAt = Date.now();
    if (update.refused) return call("explain_refusal");
    if (!update.patches || !store.apply(update)) return setTimeout(catchUp);
    // Gradio's events send `playgroundData`, and calls send `playgroundRun`, so the server knows what this tab shows.
    window.playgroundData = store.id;
    window.playgroundRun = store.values.savedRun;
    if (!readingEngines && !store.values.running && store.lanes.some((lane) => lane.pending)) readEngines();
  }

  async function continueTrace(event, details) {
    const before = store.id;
    const size = await call("download_size");
    if (store.id !== before) return; // the app has restarted, and another trace may be on screen
    if (!size || confirm(`This runs ${store.values.heading?.model}, a download of ${size}.`)) trigger(event, details);
  }

  /** @type {ServerHost} */
  const host = {
    parsers: [],
    details: (index) => call("details", { index }),
    rendered: (pane, first) => call("rendered", { pane, first }),
    choose: (parsers) => call("choose", { parsers }),
    showMember: (index) => call("show_member", { index }),
    openPoint: (token) => call("open_point", { token }),
    sideBySide: (left, right) => call("side_by_side", { left, right }),
    declineSettling: () => call("decline_settling"),
    dismiss: () => call("dismiss"),
    stop: () => call("stop"),
    showsStop: () => ["stop", "cancel"].some((id) => document.getElementById(id)?.checkVisibility()),
    showEarlierRun: () => call("show_earlier_run"),
    recentRuns: () => call("recent_runs"),
    openRun: (name) => call("open_run", { name }),
    deleteRun: (name) => call("delete_run", { name }),
    answerNow: () => call("answer_now"),
    traceFile: () => call("trace_file"),
    exported: (kind, include_prompt, whole_set) => call("exported", { kind, include_prompt, whole_set }),
    newFormat: (text) => call("new_format", { text }),
    editFormat: (name) => call("edit_format", { name }),
    typeFormat: (text, edition) => call("type_format", { text, edition }),
    deleteFormat: () => call("delete_format"),
    sweep: (reload) => call("sweep", { reload }),
    deltas: (parser, column) => call("deltas", { parser, column }),
    shrink: (parser, column) => call("shrink", { parser, column }),
    tablePage: (table, query) => call("table_page", { table, query }),
    openRow: (table, row) => call("open_row", { table, row }),
    rowText: (table, row) => call("row_text", { table, row }),
    readTableWith: (table, parser) => call("read_table_with", { table, parser }),
    readColumn: (table, column) => call("read_column", { table, column }),
    keepReading: (table, wanted) => call("keep_reading", { table, wanted }),
    gradeAgainst: (table, column) => call("grade_against", { table, column }),
    groupScoresBy: (table, column) => call("group_scores_by", { table, column }),
    downloadRows: (table, query, part, scored) => call("download_rows", { table, query, part, scored }),
    giveGold: (gold) => call("give_gold", { gold }),
    replay: () => trigger("play"),
    settle: (agreement) => trigger("apply", agreement),
    editStep: (edit) => trigger("input", edit),
    setBudget: (budget) => trigger("edit", { budget }),
    goOn: () => continueTrace("retry", {}),
    branch: (where) => continueTrace("select", where),
    sendResults: (results) => continueTrace("submit", { results }),
  };
  store.on("change", () => {
    // CSS styles the page's Run and Stop buttons by this attribute. Each write restyles them, so only changes are
    // written.
    const activity = store.values.activity ?? "";
    if (document.body.dataset.activity !== activity) document.body.dataset.activity = activity;
  });
  element.append(Viewer(store, host)); // after the listener above: the heading checks whether Stop shows
  watch("value", () => receive(JSON.parse(props.value)));
  document.addEventListener("visibilitychange", catchUp);
  // Gradio does not tell a component when an event is refused, as Run is after the login ends. So watch for failed
  // requests, and make a call to find the cause.
  new PerformanceObserver((requests) => {
    const sent = /** @type {PerformanceResourceTiming[]} */ (requests.getEntries());
    if (sent.some(({ name, responseStatus }) => /\/(queue\/join|upload)\b/.test(name) && responseStatus !== 200))
      call("catch_up");
  }).observe({ type: "resource" });
  setInterval(() => {
    const { activity, offline } = store.values;
    if (Date.now() - heardAt > (activity || offline ? SILENCE : KEEP_ALIVE)) catchUp();
  }, SILENCE);

  await catchUp();
  window.playgroundRuns ??= document.createElement("div");
  showRecentRuns(store, host, window.playgroundRuns);
  host.parsers = (await call("parser_groups")) ?? [];
  store.tell({});
}

async function isLoggedOut() {
  const reply = await fetch("gradio_api/login_check").catch(() => null);
  return reply?.status === 401;
}

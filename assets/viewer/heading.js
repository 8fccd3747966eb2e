import { button, download, h, prose, redraw } from "./dom.js";
import { openSideBySide } from "./family/side-by-side.js";
import { openShare } from "./share.js";
import { number } from "./text.js";

// The heading: the trace's title and source, its buttons, the progress of a run, and any notice or error.
/** @param {Store} store @param {Host} host */
export function Heading(store, host, root) {
  const [about, family, pace] = [h("div.about"), h("span"), h("span.pace")];
  const notice = h("div.notice", { id: "notice", role: "alert" });
  const status = h("div.status", { id: "run-status", role: "status" });
  const messages = h("div.messages", null, notice, status);
  const replay = button("Replay", host.replay, { title: "Play these tokens again as a stream" });
  const goOn = button("Continue", host.goOn, { title: "Let the model go on from the last token" });
  const stop = button("End stream", host.stop);
  const back = button("Earlier run", host.showEarlierRun, { title: "Show the run that this replaced" });
  const share = button("Share", () => host.exported && openShare(root, host, (store.values.members?.length ?? 1) - 1));
  const save = async () => {
    const text = await host.traceFile?.();
    if (text) download("trace.json", text, "application/json");
  };
  const compare = button("Compare", () => openSideBySide(root, store, host), {
    title: "Two traces side by side",
    hidden: true,
  });
  const settle = button("Find where it settles", () => host.settle?.({}), {
    title: "Cut the thought short at several points, and see what the model answers at each",
    hidden: true,
  });
  const served = [settle, goOn, back, replay, stop, button("Download trace", save), share];
  const actions = [pace, family, compare, host.traceFile && served];

  store.on("change", () => {
    const { heading, members = [], member, running, progress, activity, speed, given = [], engine } = store.values;
    const growing = running && activity !== "replay";
    const { title, model, labels = [], note, field } = heading ?? {};
    const { opened } = store.values;
    redraw(about, [heading, given, engine, opened], () => [
      h("strong", null, title ?? model ?? "Output"),
      title && model && h("span.muted", null, model),
      opened && h("span.label.file", null, opened),
      labels.map((label) => !(opened && label === "pasted") && h("span.label", null, label)),
      [...given, engine && `fixes for ${engine}`].map((label) => label && h("span.label.given", null, label)),
      (note || field) && h("p.muted", null, note, note && field && " · ", field && prose(field)),
    ]);
    const listed = store.values.probe ? [] : members; // a probe lists its own trials
    redraw(family, [listed, member], () => listed.length > 1 && familyPicker(host, listed, member));
    compare.hidden = members.length < 2 || Boolean(growing);
    redraw(pace, [activity, speed], () => activity === "model" && ["Running", speed && ` · ${number(speed)} tokens/s`]);
    redraw(notice, [store.values.offline, store.values.notice, store.values.error], ([offline, told, error]) => [
      offline ?? told ?? error,
      !offline && columnButtons(host, told, store.values.columnQuestion),
      store.values.loggedOut && button("Log in again", () => location.reload()),
      told && !offline && button(null, host.dismiss, { className: "dismiss", ariaLabel: "Dismiss this message" }),
    ]);
    redraw(
      status,
      [progress],
      () => progress && [h("progress", { ariaLabel: "Progress", value: progress.share }), progress.text],
    );
    // If the messages are scrolled out of sight, pin them to the window.
    messages.classList.remove("pinned");
    if (store.values.notice || store.values.offline || progress) {
      const { top, bottom } = messages.getBoundingClientRect();
      messages.classList.toggle("pinned", top < 0 || bottom > innerHeight);
    }
    const isFilling = running || store.values.probe?.running || activity === "settle";
    root.classList.toggle("waiting", Boolean(progress) && !isFilling);
    if (!host.traceFile) return;
    replay.hidden = Boolean(activity) || store.cells.items[0]?.id == null;
    goOn.hidden = Boolean(activity) || !heading?.canContinue;
    const { strip, settleOffer } = store.values;
    settle.hidden = Boolean(activity || settleOffer) || !store.list("reasoning").length || strip?.isPartial === false;
    settle.textContent = strip ? "Try the other points" : "Find where it settles";
    stop.textContent = activity === "settle" ? "Stop" : "End stream";
    stop.hidden = !activity || host.showsStop();
    back.hidden = Boolean(activity) || !store.values.hasEarlierRun;
    share.disabled = Boolean(growing);
  });
  return h("div.heading", null, messages, h("div.line", null, about, h("div.actions", null, actions)));
}

// A button for each candidate output column, while the notice asks which column holds the output.
/** @param {Host} host */
function columnButtons(host, notice, question) {
  if (!question || !notice?.startsWith(question.text)) return null;
  const buttons = question.columns.map((column) => button(column, () => host.readColumn?.(null, column)));
  return h("div.columns", { role: "group", ariaLabel: "Output column" }, buttons);
}

/** @param {Host} host */
function familyPicker(host, labels, selected) {
  const options = labels.map((label, value) => h("option", { value, selected: value === selected }, label));
  return h(
    "select",
    { ariaLabel: "Sample, branch or turn", onchange: (event) => host.showMember(Number(event.target.value)) },
    options,
  );
}

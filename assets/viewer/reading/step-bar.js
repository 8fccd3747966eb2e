import { button, h } from "../dom.js";
import { number } from "../text.js";
import { StepEditor } from "./step-editor.js";
import { moveStep, selectedStep, selectStep } from "./steps.js";

// The bar under the reasoning that names the selected step, with buttons to move, edit and branch from it.
/** @param {Store} store @param {Host} host */
export function StepBar(store, host) {
  const firstCell = () => store.cells.range(...store.list("steps")[selectedStep(store)])[0];
  const name = button("", () => selectStep(store, selectedStep(store)), { title: "Select the whole step" });
  const previous = button("‹", () => moveStep(store, -1), { ariaLabel: "Previous step", title: "Previous step (K)" });
  const next = button("›", () => moveStep(store, 1), { ariaLabel: "Next step", title: "Next step (J)" });
  const edit = button("Edit", () => openEditor(), { title: "Rewrite or delete this step, and see what follows" });
  const editor = host.editStep && StepEditor(store, host, () => showEditing(false));
  const showEditing = (isEditing) => {
    actions.hidden = isEditing;
    element.closest(".panes")?.classList.toggle("editing", isEditing);
  };
  const openEditor = () => {
    showEditing(true);
    editor?.open(selectedStep(store));
  };
  const branches = [
    button("Branch from here", () => host.branch?.({ index: firstCell() }), {
      title: "Keep the steps before this one, and let the model go on afresh",
    }),
    button("Sample from here", () => host.branch?.({ index: firstCell(), sampled: true }), {
      title: "Go on from here several times, to see how much this step decided",
    }),
  ];
  const actions = h("div.actions", null, editor && [edit, branches]);
  const arrows = h("span.arrows", null, previous, name, next);
  const element = h("div.step-bar", { hidden: true }, arrows, actions, editor?.element);
  const offerBranches = (canBranch) => {
    for (const branch of branches) branch.hidden = !canBranch;
  };

  store.on("change", (changedFrom) => {
    edit.hidden = Boolean(store.values.activity);
    if (changedFrom.has("trace")) editor?.close();
  });
  store.on("reveal", () => (element.hidden = selectedStep(store) < 0));

  let askedOf; // the trace for which we last asked the server whether it can branch
  store.on("point", async () => {
    const [step, total] = [selectedStep(store), store.list("steps").length];
    const label = `Step ${number(step + 1)} of ${number(total)}`;
    element.hidden = step < 0;
    if (editor && !editor.isOpenAt(step)) editor.close();
    if (step < 0) return;
    if (name.textContent !== label) name.textContent = label;
    [previous.disabled, next.disabled] = [step === 0, step === total - 1];
    const trace = JSON.stringify([store.id, store.values.shown, store.values.heading?.model, store.prompt.count]);
    if (!host.branch || askedOf === trace) return;
    askedOf = trace;
    offerBranches(false);
    const details = await host.details(firstCell());
    if (askedOf === trace) offerBranches(details?.canBranch);
  });
  return element;
}

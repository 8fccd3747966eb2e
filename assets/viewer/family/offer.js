import { button, h, redraw } from "../dom.js";

// The form that asks for agreement before settling or an edit uses an unexpected model, or needs the question.
/** @param {Store} store @param {ServerHost} host */
export function SettleOffer(store, host) {
  const question = h("input", { type: "text", required: true, ariaLabel: "The question", placeholder: "The question" });
  const url = h("input", { type: "text", ariaLabel: "Its URL", placeholder: "URL: empty for the one set at start-up" });
  const key = h("input", {
    type: "password",
    ariaLabel: "Its key",
    placeholder: "API key, if any",
    autocomplete: "off",
  });
  const start = h("button.primary", { type: "submit" }, "Start");
  const element = h("form.card.offer", { id: "settle-offer", ariaLabel: "Before it runs", hidden: true });
  /** @param {Agreement} agreement */
  const agree = (agreement) => {
    const edit = store.values.settleOffer?.edit;
    if (edit) host.editStep({ ...edit, ...agreement });
    else host.settle(agreement);
  };
  element.onsubmit = (event) => {
    event.preventDefault();
    const offer = store.values.settleOffer;
    const asked = question.isConnected ? question.value : "";
    if (offer?.server) agree({ place: "server", url: url.value, key: key.value, question: asked });
    else agree({ agreed: offer?.model, question: asked });
  };
  store.on("change", (changedFrom) => {
    const offer = store.values.settleOffer;
    const isNew = offer && element.hidden;
    const losesFocus = !offer && element.contains(document.activeElement);
    element.hidden = !offer;
    // Left alone, the focus would go to the page's first control, which may be a table's menu of gold columns.
    if (losesFocus) queueMicrotask(() => document.getElementById("reasoning-pane")?.focus({ preventScroll: true }));
    if (changedFrom.has("trace")) question.value = "";
    if (!offer) {
      key.value = "";
      return;
    }
    const { server } = offer;
    if (isNew && server) url.value = server.url;
    redraw(element, offer, () => [
      h("p", null, offer.text),
      h(
        "div.inline",
        null,
        offer.needsQuestion && question,
        server && [url, key],
        start,
        server && button(`Use ${server.instead} here`, () => agree({ place: "here" })),
        button("Cancel", host.declineSettling),
      ),
    ]);
    // once the other parts have drawn
    if (isNew) queueMicrotask(() => (offer.needsQuestion ? question : start).focus());
  });
  return element;
}

import { button, h, redraw } from "../dom.js";

// Before settling takes a model that the user may not expect, or needs the question, it says so and waits.
/** @param {Store} store @param {ServerHost} host */
export function SettleOffer(store, host) {
  const question = h("input", { type: "text", required: true, ariaLabel: "The question", placeholder: "The question" });
  const start = h("button.primary", { type: "submit" }, "Start");
  const element = h("form.card.offer", { id: "settle-offer", ariaLabel: "Find where it settles", hidden: true });
  element.onsubmit = (event) => {
    event.preventDefault();
    host.settle({ agreed: store.values.settleOffer?.model, question: question.isConnected ? question.value : "" });
  };
  store.on("change", (changedFrom) => {
    const offer = store.values.settleOffer;
    const isNew = offer && element.hidden;
    element.hidden = !offer;
    if (changedFrom.has("trace")) question.value = "";
    if (!offer) return;
    redraw(element, offer, () => [
      h("p", null, offer.text),
      h("div.inline", null, offer.needsQuestion && question, start, button("Cancel", host.declineSettling)),
    ]);
    if (isNew) queueMicrotask(() => (offer.needsQuestion ? question : start).focus()); // after all have drawn
  });
  return element;
}

import { Store } from "./store.js";
import { Viewer } from "./viewer.js";

// The viewer inside an exported file.
export function start() {
  const { update, details } = JSON.parse(document.getElementById("trace")?.textContent ?? "");
  document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
  const store = new Store();
  document.querySelector("main")?.append(Viewer(store, { details: async (index) => details[index] }));
  store.apply(update);
}

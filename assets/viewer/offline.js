import { savedSetHost } from "./family/saved-set.js";
import { Store } from "./store.js";
import { Viewer } from "./viewer.js";

// Starts the viewer inside an exported file or a notebook.
export function start() {
  const saved = JSON.parse(document.getElementById("trace")?.textContent ?? "");
  const dark = matchMedia("(prefers-color-scheme: dark)"); // in a notebook, this follows its theme
  const follow = () => {
    document.body.classList.toggle("dark", dark.matches);
    document.documentElement.style.colorScheme = dark.matches ? "dark" : "light";
  };
  dark.onchange = follow;
  follow();
  const store = new Store();
  const host = savedSetHost(store, saved);
  document.querySelector("main")?.append(Viewer(store, host));
  host.showMember(saved.selected);
}

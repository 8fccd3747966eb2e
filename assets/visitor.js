// The secret that ties this tab to its trace on the server. It survives a reload, and works inside an iframe.
function visitorKey() {
  if (window.playgroundVisitor) return window.playgroundVisitor;
  window.playgroundVisitor = crypto.getRandomValues(new BigUint64Array(2)).join("-");
  try {
    // The key is stored only between pages, or a duplicated tab would copy it and share this one's trace.
    const key = (window.playgroundVisitor = sessionStorage.playgroundVisitor ?? window.playgroundVisitor);
    const take = () => sessionStorage.removeItem("playgroundVisitor");
    take();
    window.addEventListener("pageshow", take);
    window.addEventListener("pagehide", () => sessionStorage.setItem("playgroundVisitor", key));
  } catch {
    // The browser blocks storage, so a reload starts afresh.
  }
  return window.playgroundVisitor;
}

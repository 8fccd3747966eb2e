// The secret that ties this tab to its trace on the server. It survives a reload, and works inside an iframe.
// The part before the dot is the browser's. Behind a login, it says whose saved runs are listed.
function visitorKey() {
  if (window.playgroundVisitor) return window.playgroundVisitor;
  const secret = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");
  window.playgroundVisitor = `${secret()}.${secret()}`;
  try {
    localStorage.playgroundBrowser ??= secret();
    // The key is stored only between pages, or a duplicated tab would copy it and share this one's trace.
    const key = sessionStorage.playgroundVisitor ?? `${localStorage.playgroundBrowser}.${secret()}`;
    window.playgroundVisitor = key;
    window.playgroundRun = sessionStorage.playgroundRun;
    const take = () => {
      sessionStorage.removeItem("playgroundVisitor");
      sessionStorage.removeItem("playgroundRun");
    };
    take();
    window.addEventListener("pageshow", take);
    window.addEventListener("pagehide", () => {
      sessionStorage.setItem("playgroundVisitor", key);
      if (window.playgroundRun) sessionStorage.setItem("playgroundRun", window.playgroundRun);
    });
  } catch {
    // The browser blocks storage, so a reload starts afresh.
  }
  return window.playgroundVisitor;
}

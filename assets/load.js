// Loads ES modules from their sources, so that the same files serve the page and a one-file export with no build step.
function load(sources, styles, entry) {
  document.head.append(Object.assign(document.createElement("style"), { textContent: styles }));
  const urls = {};
  const beside = (name, path) => new URL(path, `file:///${name}`).pathname.slice(1);
  const link = (name) =>
    sources[name].replace(/from "(\.[\w./-]+)"/g, (_, path) => `from "${urlOf(beside(name, path))}"`);
  const urlOf = (name) => (urls[name] ??= URL.createObjectURL(new Blob([link(name)], { type: "text/javascript" })));
  return import(urlOf(entry));
}

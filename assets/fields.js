// For playground/ui/fields.py. Where the browser blocks storage, a reload starts afresh.
function saveFields(form, names, values) {
  // A pasted command or request may hold a key.
  const kept = (value) => (/\bcurl\b|authorization|api[-_]?key/i.test(value) ? "" : value);
  try {
    sessionStorage[`playground-${form}`] = JSON.stringify(
      Object.fromEntries(names.map((name, n) => [name, kept(values[n])])),
    );
  } catch {}
}

function savedFields(form) {
  try {
    return sessionStorage[`playground-${form}`] ?? "{}";
  } catch {
    return "{}";
  }
}

function foldTitle(title, defaults, values) {
  const set = defaults.filter(([, value], n) => (values[n] || "") !== value).map(([label]) => label);
  return { __type__: "update", label: set.length ? `${title} · in use: ${set.join(", ")}` : title };
}

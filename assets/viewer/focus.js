const CONTROLS = "button, select, input, summary, [tabindex]";

const nameOf = (control) => control.ariaLabel ?? control.textContent;

// Drawing can replace or hide the focused control, and a keyboard would lose its place.
export function focusKeeper(root) {
  let path = []; // from the focused element out to the root
  return {
    remember() {
      path = [];
      for (let each = document.activeElement; each && root.contains(each); each = each.parentElement) path.push(each);
    },
    restore() {
      const [focused, ...around] = path.splice(0);
      const lost = focused && (!focused.isConnected || focused.disabled || focused.closest("[hidden]"));
      if (lost) refocus(root, focused, around);
    },
  };
}

// The same control made anew, or else the nearest one that takes the focus.
function refocus(root, lost, around) {
  const controlsOf = (part) => (part.matches(CONTROLS) ? [part] : [...part.querySelectorAll(CONTROLS)]);
  const namesakes = controlsOf(root).filter((control) => nameOf(control) === nameOf(lost));
  const beside = [lost.previousElementSibling, lost.nextElementSibling].filter(Boolean);
  // Not a field, which would take the next keys as text, and raise a phone's keyboard.
  const nearest = [...beside, ...around].flatMap(controlsOf).filter((control) => !control.matches("input"));
  for (const control of [...namesakes, ...nearest]) {
    if (control === lost) continue;
    control.focus({ preventScroll: true });
    if (control === document.activeElement) return;
  }
}

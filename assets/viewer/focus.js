const CONTROLS = "button, select, input, summary, [tabindex]";

const nameOf = (control) => control.ariaLabel ?? control.textContent;

// Restores the keyboard focus after a redraw has replaced, disabled or hidden the focused control.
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

// Focuses a control with the same name as the lost one, or else the nearest control that can take the focus.
function refocus(root, lost, around) {
  const controlsOf = (part) => (part.matches(CONTROLS) ? [part] : [...part.querySelectorAll(CONTROLS)]);
  const namesakes = controlsOf(root).filter((control) => nameOf(control) === nameOf(lost));
  const beside = [lost.previousElementSibling, lost.nextElementSibling].filter(Boolean);
  // Inputs are skipped: they would take the next keys as text, and open a phone's keyboard.
  const nearest = [...beside, ...around].flatMap(controlsOf).filter((control) => !control.matches("input"));
  for (const control of [...namesakes, ...nearest]) {
    if (control === lost) continue;
    control.focus({ preventScroll: true });
    if (control === document.activeElement) return;
  }
}

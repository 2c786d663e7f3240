// Keyboard shortcuts. A control that has the focus keeps the keys that it has a use for.

const SLIDER_KEYS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End", "PageUp", "PageDown"];

function belongsToControl({ target, key }) {
  if (target.matches("input[type=text], input[type=search], select")) return true;
  if (target.matches("input[type=range]")) return [...SLIDER_KEYS, "Enter", " "].includes(key);
  return target.matches("button, a, input, summary") && (key === "Enter" || key === " ");
}

// `shortcuts()` gives those now in force, each {down, up, repeats} by its key; letters are in lower
// case, and may follow "ctrl+". Enter and Esc in a text field go to `leaveField`.
export function listenToKeys(shortcuts, leaveField) {
  const held = new Map();
  const nameOf = ({ key }) => (key.length > 1 ? key : key.toLowerCase());

  addEventListener("keydown", (event) => {
    if (!event.key || event.isComposing || document.querySelector("dialog[open]")) return;
    if (belongsToControl(event)) {
      if (event.target.matches("[type=text], [type=search]") && ["Enter", "Escape"].includes(event.key)) leaveField(event.target);
      return;
    }
    // AltGr, which some keyboards need for [ and ], comes as Ctrl with Alt.
    if (event.altKey && !event.ctrlKey && !"[]".includes(event.key)) return;
    const shortcut = shortcuts()[((event.ctrlKey && !event.altKey) || event.metaKey ? "ctrl+" : "") + nameOf(event)];
    if (!shortcut) return;
    event.preventDefault();
    held.set(event.code, shortcut);
    if (!event.repeat || shortcut.repeats) shortcut.down(event);
  });

  addEventListener("keyup", (event) => {
    held.get(event.code)?.up?.(event);
    held.delete(event.code);
  });
}

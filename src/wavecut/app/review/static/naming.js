// Naming the selected items: by typing, or by one of the names in use.

import { colorOfName } from "./colors.js";
import { $, changeDetector, counted, make, swatch } from "./dom.js";
import { rename } from "./operations.js";
import { store, update, watch } from "./store.js";

// So many names get a button, and a digit on the keyboard.
const QUICK_NAMES = 9;

const input = $("name"), changed = { field: changeDetector(), names: changeDetector() };
// The annotation and the items that the text in the field was typed for, until it is saved.
let typedFor = null;

export const isTyping = () => Boolean(typedFor);

// Esc, or a click on a name in use. The new selection puts the items' own name back in the field.
function cancelTyping() {
  typedFor = null;
  update({ selection: new Set(store.selection) });
}

// Whatever else ends the typing saves it, on the items that it was begun on.
export function finishTyping() {
  if (!typedFor) return;
  const { annotation, selection } = typedFor;
  typedFor = null;
  annotation.change(rename(annotation, selection, input.value.trim()));
}

function quickButton(name, index, vocabulary) {
  const onclick = () => store.annotation.change(rename(store.annotation, store.selection, name));
  const label = make("span", {}, name);
  return make("button", { onclick, title: name }, swatch(colorOfName(name, vocabulary)), label, make("kbd", {}, index + 1));
}

watch(({ annotation, selection, vocabulary }) => {
  if (changed.names(vocabulary.length)) {
    $("names").replaceChildren(...vocabulary.map((value) => make("option", { value })));
    $("quick-names").replaceChildren(...vocabulary.slice(0, QUICK_NAMES).map((name, index) => quickButton(name, index, vocabulary)));
  }
  $("naming").disabled = !selection.size;
  if (typedFor || !changed.field(annotation?.state, selection)) return;
  const names = new Set([...selection].map((label) => annotation.state.names[label] ?? ""));
  input.value = names.size === 1 ? [...names][0] : "";
  input.placeholder = selection.size ? `Name ${counted(selection.size, "item")} (N)` : "Select items to name them";
});

input.oninput = () => (typedFor ??= { annotation: store.annotation, selection: store.selection });
input.onchange = input.onblur = finishTyping;
input.onfocus = () => input.select();
input.addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && cancelTyping());

// Saving a name redraws and moves the buttons and rows below the field, so a press on one of them
// would never become a click. The field therefore keeps the focus until it has.
const panel = input.closest("aside"), isClickable = (element) => element.closest("button, li");
panel.addEventListener("mousedown", (event) => typedFor && isClickable(event.target) && event.preventDefault());
panel.addEventListener("click", ({ target }) => {
  if (!typedFor || !isClickable(target)) return;
  if (target.closest("#quick-names")) cancelTyping();
  input.blur();
}, { capture: true });
document.addEventListener("visibilitychange", finishTyping);

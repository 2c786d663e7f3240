// The page's start: its buttons and their keys, and the line that says what is saved.

import { $, counted, make } from "./dom.js";
import { neighbour } from "./gallery.js";
import { pointerKeys } from "./gestures.js";
import { stepItem } from "./items.js";
import { listenToKeys } from "./keys.js";
import { followAddress, go } from "./loading.js";
import { finishTyping } from "./naming.js";
import { outbox } from "./outbox.js";
import { stage } from "./stage.js";
import { store, update, watch } from "./store.js";
import { TOOLS } from "./tools.js";

const toolButtons = new Map(Object.entries(TOOLS).map(([name, tool]) => [tool, toolButton(name, tool)]));

function toolButton(name, tool) {
  const onclick = () => update({ tool, selection: tool.startsAfresh ? new Set() : store.selection });
  return make("button", { id: `tool-${name}`, onclick, title: tool.hint }, name[0].toUpperCase() + name.slice(1), make("kbd", {}, tool.key.toUpperCase()));
}

function showStatus(text, isProblem) {
  $("status").textContent = text;
  $("status").classList.toggle("problem", isProblem);
}

function showSaving() {
  const { waiting, problem, notice, failure, refused } = outbox, [refusal] = refused.values();
  if (failure) showStatus(`The browser could not keep the last edit: ${failure}`, true);
  else if (waiting > refused.size) showStatus(problem ? `${counted(waiting, "edit")} kept in this browser: ${problem}` : "Saving…", Boolean(problem));
  else if (refusal) showStatus(`${counted(refused.size, "edit")} cannot be saved: ${refusal}`, true);
  else showStatus(notice ? `Saved, but note: ${notice}` : "Saved", Boolean(notice));
  $("discard").hidden = !refusal;
}

watch(({ photo, annotation, tool, isBare }) => {
  for (const [each, button] of toolButtons) button.ariaPressed = each === tool;
  $("hint").textContent = tool.hint;
  $("parts").hidden = tool.needs === "diameter";
  $("brush").hidden = tool.needs !== "diameter";
  $("title").textContent = photo?.title;
  document.title = `${photo?.title} – wavecut review`;
  $("bare").ariaPressed = isBare;
  $("undo").disabled = !annotation?.done.length;
  $("redo").disabled = !annotation?.undone.length;
  $("accept").disabled = !annotation;
  $("uncheck").disabled = !annotation?.state.checked;
  $("revert").disabled = !annotation?.own;
  $("mark").hidden = !photo?.checked;
});

$("tools").append(...toolButtons.values());
$("previous").onclick = () => go(neighbour(-1));
$("next").onclick = () => go(neighbour(1));
$("undo").onclick = () => store.annotation.undo();
$("redo").onclick = () => store.annotation.redo();
$("uncheck").onclick = () => store.annotation.change({ checked: false });
$("revert").onclick = () => store.annotation.change(store.annotation.own);
$("bare").onclick = () => update({ isBare: !store.isBare });
$("help").onclick = () => $("keys").showModal();
$("discard").onclick = () => confirm("Discard the edits that cannot be saved?") && outbox.discardRefused();
$("accept").onclick = () => {
  store.annotation.change({ checked: true });
  go(neighbour(1));
};
$("stage").ondblclick = () => store.tool === TOOLS.select && $("name").focus();

const clicks = (id, repeats = false) => ({ repeats, down: () => $(id).click() });
const undo = { repeats: true, down: ({ shiftKey }) => $(shiftKey ? "redo" : "undo").click() };
const steps = (by) => ({ repeats: true, down: ({ shiftKey }) => stepItem(by, shiftKey) });
const resizes = (by) => ({
  repeats: true,
  down() {
    $(store.tool.needs === "diameter" ? "brush-size" : "part-size").stepUp(by);
    update();
  },
});
const quickNames = [..."123456789"].map((digit) => [digit, { down: () => store.selection.size && $("quick-names").children[digit - 1]?.click() }]);

const everywhere = {
  ArrowLeft: clicks("previous", true),
  ArrowRight: clicks("next", true),
  p: clicks("grid"),
  "/": { down: () => ($("search").checkVisibility() || $("grid").click(), $("search").focus()) },
  "?": clicks("help"),
};
// No key changes a photo that does not show.
const amongThumbnails = { ...everywhere, Enter: clicks("grid"), Escape: clicks("grid") };
const onPhoto = {
  ...everywhere,
  ...Object.fromEntries([...toolButtons].map(([{ key }, { id }]) => [key, clicks(id)])),
  ...Object.fromEntries(quickNames),
  ...pointerKeys(stage),
  ArrowUp: steps(-1),
  ArrowDown: steps(1),
  Enter: clicks("accept"),
  u: clicks("uncheck"),
  z: undo,
  "ctrl+z": undo,
  y: clicks("redo", true),
  "ctrl+y": clicks("redo", true),
  "ctrl+a": clicks("select-all"),
  Delete: clicks("remove-selected"),
  Escape: { down: () => (stage.cancel(), update({ selection: new Set() })) },
  n: { down: () => $("name").focus() },
  "[": resizes(-1),
  "]": resizes(1),
  "+": clicks("zoom-in", true),
  "=": clicks("zoom-in", true),
  "-": clicks("zoom-out", true),
  0: clicks("fit"),
  " ": { down: () => update({ isBare: true }), up: () => update({ isBare: false }) },
};

listenToKeys(
  () => ($("stage").checkVisibility() ? onPhoto : amongThumbnails),
  // After the key has done its work, which may be to choose a completion.
  (field) => setTimeout(() => ($("stage").checkVisibility() ? $("stage").focus({ preventScroll: true }) : field.blur())),
);

outbox.addEventListener("change", showSaving);
addEventListener("unhandledrejection", ({ reason }) => showStatus(`Something failed: ${reason.message}`, true));
addEventListener("beforeunload", (event) => {
  finishTyping();
  if (outbox.waiting > outbox.refused.size) event.preventDefault();
});

followAddress();
outbox.send();

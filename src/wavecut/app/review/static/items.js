// The list of items. Only the rows in view exist, so a long list costs no more than a short one.

import { $, changeDetector, counted, make, percent, swatch } from "./dom.js";
import { merge, remove } from "./operations.js";
import { stage } from "./stage.js";
import { store, update, watch } from "./store.js";

const ROW_HEIGHT = 32;

const list = $("items"), rows = $("rows");
const changed = { rows: changeDetector(), chosen: changeDetector(), photo: changeDetector() };

const allLabels = () => [...(store.annotation?.state.labels.areas.keys() ?? [])];
const latest = () => [...store.selection].at(-1);

// With `adds`, the item joins or leaves the selection.
function choose(label, adds) {
  update({ selection: adds ? store.selection.symmetricDifference(new Set([label])) : new Set([label]) });
  stage.reveal(label);
}

// Select the next item, or the one before.
export function stepItem(by, adds) {
  const labels = allLabels(), label = labels[store.selection.size ? labels.indexOf(latest()) + by : 0];
  if (label) choose(label, adds);
}

function rowFor(label, index, { annotation, selection, colors }) {
  const doubt = annotation.doubt(label), caption = annotation.caption(label);
  const name = caption + (doubt.name === null ? "" : ` ${percent(doubt.name)}`);
  const row = make(
    "li",
    { id: `item-${label}`, role: "option", ariaSelected: selection.has(label), ariaPosInSet: index + 1, ariaSetSize: annotation.state.labels.areas.size },
    make("span", { className: "box", title: "Add to the selection" }),
    swatch(colors[label]),
    make("span", { className: "number" }, label),
    make("span", { className: `name ${!caption ? "faint" : doubt.name === null ? "" : "suggested"}`, title: name }, name || "no name"),
    make("small", {}, `${annotation.state.labels.areas.get(label).toLocaleString("en")} px`, doubt.item === null ? "" : `\n${percent(doubt.item)} sure`),
  );
  Object.assign(row.style, { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
  row.dataset.label = label;
  return row;
}

watch(({ annotation, selection }) => {
  const labels = allLabels();
  rows.style.height = `${labels.length * ROW_HEIGHT}px`;
  if (changed.photo(annotation?.key)) list.scrollTop = 0;
  if (changed.chosen(latest(), list.clientHeight) && selection.size) {
    const top = labels.indexOf(latest()) * ROW_HEIGHT;
    list.scrollTop = Math.min(Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight), top);
  }
  const first = Math.floor(list.scrollTop / ROW_HEIGHT), last = first + Math.ceil(list.clientHeight / ROW_HEIGHT);
  if (!changed.rows(annotation?.state, selection, first, last)) return;
  rows.replaceChildren(...labels.slice(first, last + 1).map((label, index) => rowFor(label, first + index, store)));
  list.setAttribute("aria-activedescendant", selection.size ? `item-${latest()}` : "");
  $("item-count").textContent = counted(labels.length, "item");
  $("merge-selected").disabled = selection.size < 2;
  $("remove-selected").disabled = $("select-none").disabled = !selection.size;
});

list.onscroll = () => update();
new ResizeObserver(() => update()).observe(list);
list.onclick = ({ target, detail: clicks, shiftKey, ctrlKey, metaKey }) => {
  const label = Number(target.closest("li")?.dataset.label), adds = shiftKey || ctrlKey || metaKey || target.matches(".box");
  if (!label) return;
  // Choosing makes the rows afresh, so none of them would get a "dblclick".
  if (clicks === 2 && !adds && store.selection.has(label)) $("name").focus();
  else choose(label, adds);
};
$("select-all").onclick = () => update({ selection: new Set(allLabels()) });
$("select-unnamed").onclick = () => update({ selection: new Set(allLabels().filter((label) => !store.annotation.state.names[label])) });
$("select-none").onclick = () => update({ selection: new Set() });
$("remove-selected").onclick = () => store.annotation.change(remove(store.annotation, store.selection));
$("merge-selected").onclick = () => {
  const [target, ...others] = store.selection;
  store.annotation.change(merge(store.annotation, target, new Set(others)));
};

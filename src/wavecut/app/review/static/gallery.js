// The list of photos: searching, sorting, and passing those that look right.

import { newEdit } from "./annotation.js";
import { $, changeDetector, make, percent } from "./dom.js";
import { outbox } from "./outbox.js";
import { folder, photoPath } from "./server.js";
import { store, update, watch } from "./store.js";

const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const ORDERS = {
  name: (one, other) => byName(one.title, other.title),
  doubt: (one, other) => one.checked - other.checked || (one.confidence ?? 0) - (other.confidence ?? 0) || ORDERS.name(one, other),
};

export const addressOf = ({ title }) => `#${encodeURIComponent(title.toWellFormed())}`;

const cards = new Map(folder.photos.map((photo) => [photo, cardFor(photo)])), hasNewPhoto = changeDetector();
// The order changes only when the reviewer asks, so that no photo moves from under the pointer.
let ordered = [];

function cardFor(photo) {
  const image = make("img", { loading: "lazy", alt: "" });
  const note = make("small"), tick = make("button", { className: "tick", ariaLabel: `${photo.title} is checked`, onclick: () => toggle(photo) }, "✓");
  const link = make("a", { href: addressOf(photo), title: photo.title, onclick: closeGrid }, image, make("span", {}, photo.title), note);
  return { element: make("li", {}, link, tick), image, note, link, tick, hasChanged: changeDetector() };
}

function toggle(photo) {
  const checked = !photo.checked;
  if (photo.key === store.annotation?.key) store.annotation.change({ checked });
  else outbox.add(photo.key, newEdit({ action: "do", patch: { checked }, inverse: { checked: !checked } }));
  photo.checked = checked;
  update();
}

function closeGrid() {
  if ($("grid").ariaPressed === "true") $("grid").click();
  $("stage").focus({ preventScroll: true });
}

const isShown = ({ title, checked }) => title.toLowerCase().includes($("search").value.toLowerCase()) && !(checked && $("unchecked").checked);

export const firstPhoto = () => ordered.find(isShown) ?? ordered[0];

// The nearest photo that shows in the list, after the open one or before it.
export function neighbour(by) {
  const order = by > 0 ? ordered : ordered.toReversed();
  return order.slice(order.indexOf(store.photo) + 1).find(isShown);
}

function sort() {
  ordered = folder.photos.toSorted(ORDERS[$("order").value]);
  $("photos").replaceChildren(...ordered.map((photo) => cards.get(photo).element));
}

watch(({ photo: open }) => {
  for (const [photo, { element, image, note, link, tick, hasChanged }] of cards) {
    const { key, checked, confidence, stamp } = photo;
    if (!hasChanged(checked, stamp, photo === open, isShown(photo))) continue;
    element.hidden = !isShown(photo);
    tick.ariaPressed = checked;
    link.ariaCurrent = photo === open;
    note.textContent = checked || confidence === null ? "" : `${percent(confidence)} sure`;
    const source = `${photoPath(key)}/thumbnail?${stamp}`;
    if (image.getAttribute("src") !== source) image.src = source;
  }
  if (hasNewPhoto(open) && open) cards.get(open).element.scrollIntoView({ block: "nearest" });
  $("progress").textContent = `${folder.photos.filter(({ checked }) => checked).length} of ${folder.photos.length} checked`;
  $("previous").disabled = !neighbour(-1);
  $("next").disabled = !neighbour(1);
});

// The choices last through a reload.
const kept = JSON.parse(sessionStorage.getItem("gallery")) ?? { search: "", order: "doubt", unchecked: false };
[$("search").value, $("order").value, $("unchecked").checked] = [kept.search, kept.order, kept.unchecked];
$("filters").oninput = ({ target }) => {
  sessionStorage.setItem("gallery", JSON.stringify({ search: $("search").value, order: $("order").value, unchecked: $("unchecked").checked }));
  if (target === $("order")) sort();
  update();
};
$("search").addEventListener("keydown", ({ key, isComposing }) => key === "Enter" && !isComposing && cards.get(ordered.find(isShown))?.link.click());
$("grid").onclick = () => ($("grid").ariaPressed = document.body.classList.toggle("grid"));
sort();

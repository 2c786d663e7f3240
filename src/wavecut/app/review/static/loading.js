// Opening the photo that the address names, and keeping up with edits that are made elsewhere.
//
// A photo on the page is always the server's state, and then the edits that still wait in the outbox.

import { Annotation } from "./annotation.js";
import { addressOf, firstPhoto } from "./gallery.js";
import { finishTyping, isTyping } from "./naming.js";
import { outbox } from "./outbox.js";
import { RETRY_MILLISECONDS, Refusal, folder, photoPath, request, windowPath } from "./server.js";
import { store, update } from "./store.js";
import { loadPicture } from "./windows.js";

const byKey = new Map(folder.photos.map((photo) => [photo.key, photo]));
// Counts whatever makes an answer that is on its way out of date.
let turn = 0;

export function go(photo) {
  if (!photo) return;
  history.pushState(null, "", addressOf(photo));
  followAddress();
}

export function followAddress() {
  const photo = folder.photos.find((each) => addressOf(each) === location.hash) ?? store.photo ?? firstPhoto();
  history.replaceState(null, "", addressOf(photo));
  if (photo === store.photo) return;
  finishTyping();
  update({ photo, annotation: null, overview: null, failure: "", selection: new Set() });
  load();
}

function save(photo, edit) {
  photo.checked = edit.patch.checked ?? photo.checked;
  outbox.add(photo.key, edit);
  update();
}

async function load() {
  const { photo } = store, mine = ++turn, known = store.annotation?.ids.size;
  // The outbox is read first: an edit that leaves it meanwhile is in the server's answer.
  const waiting = (await outbox.records()).filter(({ key }) => key === photo.key);
  let { annotation, overview } = store, failure = null;
  try {
    const opened = await request(photoPath(photo.key)), whole = { top: 0, left: 0, bottom: opened.shape[0], right: opened.shape[1] };
    overview ??= await loadPicture(windowPath(photo.key, "picture", whole), whole);
    annotation = new Annotation(photo.key, opened, (edit) => save(photo, edit));
    annotation.wasChecked = store.annotation?.wasChecked ?? annotation.wasChecked;
  } catch (error) {
    failure = error;
  }
  // A name that is being typed is left in peace; saving it will show that the page is behind.
  if (mine !== turn || (store.annotation && isTyping())) return;
  if (known !== store.annotation?.ids.size) return load();
  if (!annotation) {
    if (!(failure instanceof Refusal)) setTimeout(() => mine === turn && load(), RETRY_MILLISECONDS);
    return update({ failure: failure.message });
  }
  for (const { edit } of waiting) annotation.apply(edit);
  photo.checked = annotation.state.checked;
  update({ annotation, overview });
}

// Bring the marks and the thumbnails up to date.
async function refreshList() {
  const latest = await request("/folder").catch(() => null);
  if (latest?.id !== folder.id) return;
  const waiting = new Set((await outbox.records()).map(({ key }) => key));
  for (const { key, checked, confidence, stamp } of latest.photos.filter((photo) => byKey.has(photo.key))) {
    const isInHand = waiting.has(key) || key === store.annotation?.key;
    Object.assign(byKey.get(key), { confidence, stamp }, isInHand ? {} : { checked });
  }
  update({ vocabulary: [...new Set([...store.vocabulary, ...latest.names])] });
}

function catchUp() {
  load();
  refreshList();
}

outbox.addEventListener("outdated", catchUp);
outbox.addEventListener("saved", ({ detail: { edits, photos } }) => {
  const { annotation } = store;
  for (const { key, confidence, stamp, checked } of photos) {
    const isOpen = key === store.photo.key;
    if (byKey.has(key)) Object.assign(byKey.get(key), { confidence, stamp }, isOpen ? {} : { checked });
    if (isOpen && annotation && edits > annotation.ids.size) catchUp();
  }
  update();
});
addEventListener("popstate", followAddress);
addEventListener("focus", catchUp);

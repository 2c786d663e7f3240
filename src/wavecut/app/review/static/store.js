// What the page shows. Modules change it through `update`, and each draws its share in `watch`.

import { colorsOf } from "./colors.js";
import { changeDetector } from "./dom.js";
import { folder } from "./server.js";
import { TOOLS } from "./tools.js";

// Names keep their order from one visit to the next, and so their colours and digits.
const NAMES_KEY = `names ${folder.id}`, inUse = new Set(folder.names);
const earlierNames = (JSON.parse(localStorage.getItem(NAMES_KEY)) ?? []).filter((name) => inUse.has(name));

export const store = {
  photo: null, // its row of `folder.photos`
  annotation: null, // null until the photo has loaded
  overview: null, // the picture of the whole photo
  failure: "", // why it has not loaded
  selection: new Set(),
  tool: TOOLS.select,
  isBare: false,
  // These two follow from the annotation.
  vocabulary: [...new Set([...earlierNames, ...inUse])],
  colors: [],
};

const watchers = [], hasNewState = changeDetector();
let isDue = false;

export const watch = (draw) => watchers.push(draw);

// However many updates come in one task, the page is drawn once, right after it.
export function update(changes = {}) {
  Object.assign(store, changes);
  if (!isDue) queueMicrotask(drawAll);
  isDue = true;
}

function drawAll() {
  const { annotation, selection } = store, areas = annotation?.state.labels.areas ?? new Map();
  if (![...selection].every((label) => areas.has(label))) store.selection = selection.intersection(areas);
  if (hasNewState(annotation?.state) && annotation) {
    store.vocabulary = [...new Set([...store.vocabulary, ...Object.values(annotation.state.names)])];
    localStorage.setItem(NAMES_KEY, JSON.stringify(store.vocabulary));
    store.colors = colorsOf(annotation.state, annotation.width, store.vocabulary);
  }
  isDue = false;
  for (const draw of watchers) draw(store);
}

// The tools. Each has a `reach`, the region that a stroke would change, and a `use` of that region.
//
// Both take a context: the annotation, the stroke, the parts, the brush's diameter, the selection,
// and whether Shift is down. `use` returns the items to select.

import { merge, separate } from "./operations.js";
import { brushed, crossed } from "./strokes.js";

const itemsOf = ({ annotation, stroke }) => crossed(annotation.state.labels, stroke, annotation);

function whole(runs, { annotation, stroke }) {
  const labels = crossed(runs, stroke, annotation);
  return runs.map((label) => labels.has(label));
}

const items = (context) => whole(context.annotation.state.labels, context);
const parts = (context) => whole(context.parts, context);
const brush = ({ annotation, stroke, diameter }) => brushed(stroke, diameter, annotation);

// The parts, as far as they lie in the first item that the stroke meets.
function partsOfItem(context) {
  const [first] = itemsOf(context);
  return parts(context).combine(context.annotation.state.labels, (inside, label) => inside && label === first);
}

function select(context) {
  const met = itemsOf(context);
  return context.shift ? context.selection.symmetricDifference(met) : met;
}

// A drag across several items joins those alone, and a click adds one to those before it.
function join(context) {
  const { annotation, selection } = context, met = itemsOf(context);
  if (!met.size) return met;
  const [target, ...others] = met.size > 1 ? met : selection.union(met);
  annotation.change(merge(annotation, target, new Set(others)));
  return new Set([target]);
}

function makeItem({ annotation }, region) {
  if (!region.any()) return new Set();
  annotation.change(separate(annotation, region));
  const run = region.values.indexOf(1);
  return new Set([annotation.state.labels.at(region.ends[run] - 1)]);
}

// The region goes to the selected item, or to a new one.
function extend({ annotation, selection }, region) {
  const [target = annotation.newLabel] = selection;
  annotation.change({ labels: annotation.state.labels.paint(region, target) });
  return new Set([target]);
}

// With nothing selected, the item where the stroke starts is the one to grow.
function grow(context, region) {
  const { selection, stroke } = context, start = itemsOf({ ...context, stroke: stroke.slice(0, 1) });
  if (!selection.size && start.size && stroke.length === 1) return start;
  return extend({ ...context, selection: selection.size ? selection : start }, region);
}

function erase({ annotation, selection }, region) {
  annotation.change({ labels: annotation.state.labels.paint(region, 0) });
  return selection;
}

export const TOOLS = {
  select: { key: "v", reach: items, use: select, hint: "Click an item, or drag across several. Shift adds to the selection." },
  merge: { key: "m", reach: items, use: join, startsAfresh: true, hint: "Drag across items to join them, or click one and then the others. Esc starts again." },
  split: { key: "s", reach: partsOfItem, use: makeItem, needs: "parts", hint: "Click or drag across parts of an item to make them an item of their own." },
  add: { key: "a", reach: parts, use: makeItem, needs: "parts", hint: "Click or drag across parts to make a new item. Zoom in for finer parts." },
  grow: { key: "g", reach: parts, use: grow, needs: "parts", hint: "Click or drag across parts to add them to the selected item." },
  trim: { key: "t", reach: parts, use: erase, needs: "parts", hint: "Click or drag across parts to take them out of their items." },
  remove: { key: "x", reach: items, use: erase, hint: "Click or drag across items to remove them." },
  brush: { key: "b", reach: brush, use: extend, needs: "diameter", hint: "Paint the selected item, or a new one if none is selected." },
  eraser: { key: "e", reach: brush, use: erase, needs: "diameter", hint: "Paint over pixels to take them out of their items." },
  pan: { key: "h", hint: "Drag to move the photo. With any tool, the right button or two fingers do the same." },
};

// No tool reaches a pixel that is masked.
export const reachOf = (tool, context) => tool.reach(context).combine(context.annotation.valid, (inside, valid) => inside && valid);

// The photo on the screen: its view, the pointer's stroke, and the layers that show them.

import { $, changeDetector, counted } from "./dom.js";
import { Layer, drawPictures, pack } from "./drawing.js";
import { followPointers } from "./gestures.js";
import { adopt } from "./operations.js";
import { store, update, watch } from "./store.js";
import { TOOLS, reachOf } from "./tools.js";
import { Viewport } from "./viewport.js";
import { Follower, loadPicture, loadTree } from "./windows.js";

const WHITE = [255, 255, 255], BLACK = [0, 0, 0];
const ZOOM_STEP = 2;
// A selected item of fewer pixels on the screen is filled boldly, unless its outline is being edited.
const SMALL_AREA = 4000;

const element = $("stage");
const layers = { items: new Layer($("items-layer")), parts: new Layer($("parts-layer")), reach: new Layer($("reach-layer")) };
const changed = { photo: changeDetector(), picture: changeDetector(), items: changeDetector(), parts: changeDetector(), reach: changeDetector() };
const detail = new Follower("picture", loadPicture, () => update()), tree = new Follower("parts", loadTree, () => update());
let viewport = null, stroke = null, isAdjusting = false;

const screen = () => ({ width: Math.max(element.clientWidth, 1), height: Math.max(element.clientHeight, 1) });
const partCount = () => Math.round(2 ** (10 - $("part-size").valueAsNumber));
// The brush keeps its size on the screen, so zooming in makes it finer.
const diameter = () => Math.max(Math.round(2 ** $("brush-size").valueAsNumber / viewport.scale), 1) | 1;
// Parts from another view are better than none while the server is away.
const parts = () => (tree.value && (!tree.isStale || tree.error) ? tree.value.cut(partCount()) : null);

function contextFor(points, shift) {
  const { annotation, selection, tool } = store;
  return { annotation, selection, stroke: points, shift, parts: tool.needs === "parts" && parts(), diameter: diameter() };
}

// An edit that needs the parts waits for them, and is not dropped for being early.
async function withParts(edit) {
  const { key } = store.annotation;
  const coming = tree.want(key, viewport.window);
  if (!parts()) await coming;
  if (key === store.annotation?.key && parts()) edit(parts());
}

function look(next) {
  viewport = next;
  update();
}

export const stage = {
  pointer: null,

  get pans() {
    return store.tool === TOOLS.pan;
  },

  press(point) {
    if (store.annotation && !this.pans) stroke = [];
    this.move(point);
  },

  move(point) {
    this.pointer = point;
    stroke &&= [...stroke, viewport.toPhoto(point)];
    update();
  },

  release(shift) {
    if (!stroke || !store.annotation) return;
    const { tool } = store, context = contextFor(stroke, shift);
    const use = (cut) => {
      const now = { ...context, annotation: store.annotation, selection: store.selection, parts: cut };
      update({ selection: tool.use(now, reachOf(tool, now)) });
    };
    this.cancel();
    if (tool.needs === "parts") withParts(use);
    else use();
  },

  cancel() {
    stroke = null;
    this.leave();
  },

  leave() {
    if (!$("crosshair").classList.contains("keyed")) this.pointer = null;
    update();
  },

  shift(factor, from, to) {
    if (viewport) look(viewport.moved(factor, from, to));
  },

  // Move the keyboard's pointer. At the edge of the screen, or with the Pan tool, the photo moves.
  nudge(across, down, step) {
    if (!viewport) return;
    const { width, height } = viewport.screen, from = this.pointer ?? { x: width / 2, y: height / 2 };
    const to = { x: from.x + across * step, y: from.y + down * step };
    const staysPut = this.pans || to.x < 0 || to.y < 0 || to.x >= width || to.y >= height;
    if (staysPut) this.shift(1, to, from);
    $("crosshair").classList.add("keyed");
    this.move(staysPut ? from : to);
  },

  reveal(label) {
    const { state, width } = store.annotation;
    look(viewport.showing(state.labels.box(label, width)));
  },
};

function drawItems({ annotation, selection, colors, tool }) {
  // A photo's background is dimmed, so that what no item covers is plain to see.
  layers.items.draw(annotation.state.labels, viewport, (label) => {
    if (!label) return [pack(BLACK, 85), 0];
    if (!selection.has(label)) return [pack(colors[label], 35), pack(colors[label], 255)];
    const isSmall = annotation.state.labels.areas.get(label) * viewport.scale ** 2 < SMALL_AREA;
    return [pack(colors[label], isSmall && !tool.needs ? 210 : 85), pack(WHITE, 255)];
  });
  layers.items.write((label) => annotation.caption(label));
}

function drawReach({ tool, annotation, selection }) {
  const points = stroke ?? (stage.pointer && [viewport.toPhoto(stage.pointer)]), context = points && contextFor(points);
  const canReach = context && tool.reach && (tool.needs !== "parts" || context.parts);
  // While the pointer only hovers, nothing changes until it comes to another item or part.
  const pixel = points && Math.floor(points[0].y) * annotation.width + Math.floor(points[0].x);
  const isFine = stroke || tool.needs === "diameter" || !canReach;
  const place = isFine ? [points] : [annotation.state.labels.at(pixel), context.parts && context.parts.at(pixel)];
  if (!changed.reach(tool, viewport, annotation.state, selection, context?.parts, ...place)) return;
  layers.reach.draw(canReach && reachOf(tool, context), viewport, (inside) => (inside ? [pack(WHITE, 90), pack(WHITE, 255)] : [0, 0]));
}

watch(({ annotation, overview, failure, selection, tool, isBare }) => {
  element.classList.toggle("bare", isBare);
  element.classList.toggle("empty", !annotation);
  element.classList.toggle("panning", stage.pans);
  $("message").textContent = annotation ? "" : failure || "Loading…";
  element.ariaBusy = !annotation;
  if (!annotation) return;
  if (changed.photo(annotation.key)) {
    element.style.setProperty("--ratio", annotation.width / annotation.height);
    [viewport, stroke] = [new Viewport(annotation, screen()), null];
  }
  const showsParts = tool.needs === "parts" || isAdjusting, isZoomed = viewport.zoom > 1;
  if (isZoomed) detail.want(annotation.key, viewport.window);
  if (showsParts || !isZoomed) tree.want(annotation.key, viewport.window);
  const sharp = isZoomed && detail.value, cut = showsParts && parts();
  if (changed.picture(overview, sharp, viewport)) drawPictures($("picture"), sharp ? [overview, sharp] : [overview], viewport);
  if (changed.items(annotation.state, selection, viewport, tool)) drawItems(store);
  if (changed.parts(cut, viewport)) layers.parts.draw(cut, viewport, () => [0, pack(WHITE, 150)], true);
  drawReach(store);
  element.ariaBusy = showsParts && !cut;
  $("part-count").textContent = cut ? counted(cut.areas.size, "part") : showsParts ? (tree.error?.message ?? "finding parts…") : "";
  $("brush-pixels").textContent = counted(diameter(), "pixel");
  $("fit").textContent = `${Math.round(100 * viewport.scale)}%`;
  $("crosshair").style.translate = stage.pointer ? `${stage.pointer.x}px ${stage.pointer.y}px` : "-100px";
});

followPointers(element, stage);
for (const type of ["pointermove", "pointerdown"]) element.addEventListener(type, () => $("crosshair").classList.remove("keyed"));
new ResizeObserver(() => viewport && look(viewport.resized(screen()))).observe(element);

$("zoom-in").onclick = () => stage.shift(ZOOM_STEP, stage.pointer ?? undefined);
$("zoom-out").onclick = () => stage.shift(1 / ZOOM_STEP, stage.pointer ?? undefined);
$("fit").onclick = () => stage.shift(0);
$("part-size").oninput = $("brush-size").oninput = () => update();
$("adopt").onclick = () => store.annotation && withParts((cut) => store.annotation.change(adopt(store.annotation, cut)));
for (const type of ["pointerenter", "pointerleave", "focusin", "focusout"]) {
  $("parts").addEventListener(type, () => {
    isAdjusting = type === "pointerenter" || type === "focusin";
    update();
  });
}
$("brightness").oninput = $("contrast").oninput = () => {
  $("picture").style.filter = `brightness(${2 ** $("brightness").value}) contrast(${2 ** $("contrast").value})`;
};

// The pixels that a stroke of the pointer meets. A stroke is a list of {x, y} in the photo.

import { Runs } from "./runs.js";

// Points along a stroke, at most `step` apart.
function* along(stroke, step) {
  let last = stroke[0];
  for (const point of stroke) {
    const count = Math.max(Math.ceil(Math.hypot(point.x - last.x, point.y - last.y) / step), 1);
    for (let index = 1; index <= count; index++) {
      yield { x: last.x + ((point.x - last.x) * index) / count, y: last.y + ((point.y - last.y) * index) / count };
    }
    last = point;
  }
}

// The labels but 0 that it crosses, in that order.
export function crossed(runs, stroke, { width, height }) {
  const found = new Set();
  for (const { x, y } of along(stroke, 1)) {
    if (x >= 0 && y >= 0 && x < width && y < height) found.add(runs.at(Math.floor(y) * width + Math.floor(x)));
  }
  found.delete(0);
  return found;
}

// What a round brush covers. It is centred on a pixel, so a diameter of 1 is that pixel.
export function brushed(stroke, diameter, { width, height }) {
  const radius = diameter / 2, reach = Math.floor(radius), spans = [], latest = new Map();
  for (const point of along(stroke, Math.max(radius / 4, 0.5))) {
    const [x, y] = [Math.floor(point.x), Math.floor(point.y)];
    for (let row = Math.max(y - reach, 0); row <= Math.min(y + reach, height - 1); row++) {
      const half = Math.floor(Math.sqrt(radius ** 2 - (row - y) ** 2));
      const [start, end] = [row * width + Math.max(x - half, 0), row * width + Math.min(x + half + 1, width)];
      if (start >= end) continue;
      // Most of a dab lies on the one before, so it only widens that row's last span.
      const span = latest.get(row);
      if (span && start <= span[1] && end >= span[0]) [span[0], span[1]] = [Math.min(span[0], start), Math.max(span[1], end)];
      else spans.push(latest.set(row, [start, end]).get(row));
    }
  }
  return Runs.ofSpans(spans, width * height);
}

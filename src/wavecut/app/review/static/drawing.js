// Drawing runs and captions on a canvas. The work grows with the screen, and not with the photo.

const OUTSIDE = -1;
// Captions are placed by every so many rows, on items of at least so many pixels of the screen.
const CAPTION_STEP = 4, LEAST_CAPTIONED_AREA = 200;

export const pack = ([red, green, blue], alpha) => (alpha << 24) | (blue << 16) | (green << 8) | red;
const DARK = pack([0, 0, 0], 255);

// A canvas that shows runs, with a fill and an outline for each label.
export class Layer {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  // `style(label)` gives packed colours: [fill, outline]. With `thin`, a border is drawn on one side only.
  draw(runs, viewport, style, thin = false) {
    this.canvas.hidden = !runs;
    if (!runs) return;
    if (runs !== this.runs || viewport !== this.viewport) this.#sample(runs, viewport);
    const { labels, image } = this, { width } = image, pixels = new Int32Array(image.data.buffer), styles = [];
    const styleOf = (label) => (styles[label + 1] ??= label === OUTSIDE ? [0, 0] : style(label));
    const last = labels.length - 1;
    for (let pixel = 0, current = null, fill, line; pixel <= last; pixel++) {
      const label = labels[pixel];
      if (label !== current) [fill, line] = styleOf((current = label));
      const right = labels[Math.min(pixel + 1, last)], below = labels[Math.min(pixel + width, last)];
      if (right !== label || below !== label) {
        // Items of one colour are parted by a dark line.
        const other = right === label ? below : right;
        pixels[pixel] = !thin && line && styleOf(other)[1] === line ? DARK : line || fill;
      } else if (!thin && (labels[Math.max(pixel - 1, 0)] !== label || labels[Math.max(pixel - width, 0)] !== label)) {
        pixels[pixel] = line || fill;
      } else {
        pixels[pixel] = fill;
      }
    }
    this.context.putImageData(image, 0, 0);
  }

  // Write each label's `caption`, if it has one, near the middle of what shows of it.
  write(caption) {
    const { labels, context } = this, { width, height } = this.image, spans = new Map();
    for (let y = 0; y < height; y += CAPTION_STEP) {
      for (let start = 0, end = 1; start < width; start = end++) {
        const label = labels[y * width + start];
        while (end < width && labels[y * width + end] === label) end++;
        if (label > 0) (spans.get(label) ?? spans.set(label, []).get(label)).push({ x: (start + end) / 2, y, length: end - start });
      }
    }
    Object.assign(context, { font: "600 13px system-ui", textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    Object.assign(context, { lineWidth: 3, strokeStyle: "#000", fillStyle: "#fff" });
    for (const [label, rows] of spans) {
      const text = caption(label), total = rows.reduce((sum, { length }) => sum + length, 0);
      if (!text || total * CAPTION_STEP < LEAST_CAPTIONED_AREA) continue;
      const middle = rows.reduce((sum, { y, length }) => sum + y * length, 0) / total;
      const fitness = ({ y, length }) => length - 4 * Math.abs(y - middle);
      const { x, y, length } = rows.reduce((best, row) => (fitness(row) > fitness(best) ? row : best));
      const room = Math.max(length, 60);
      context.strokeText(text, x, y, room);
      context.fillText(text, x, y, room);
    }
  }

  // Find the label at the centre of each pixel of the screen.
  #sample(runs, viewport) {
    const { screen: { width, height }, photo, left, top, scale, window } = viewport, { ends, values } = runs;
    if (this.image?.width !== width || this.image.height !== height) {
      Object.assign(this.canvas, { width, height });
      [this.image, this.labels] = [new ImageData(width, height), new Int32Array(width * height)];
    }
    const column = (x) => Math.min(Math.max(Math.ceil((x - left) * scale - 0.5), 0), width);
    const labels = this.labels.fill(OUTSIDE);
    for (let y = 0; y < height; y++) {
      const row = Math.floor(top + (y + 0.5) / scale), first = row * photo.width;
      if (row < 0 || row >= photo.height) continue;
      for (let x = window.left, run = runs.find(first + x); x < window.right; run++) {
        const end = Math.min(ends[run] - first, window.right);
        labels.fill(values[run], y * width + column(x), y * width + column(end));
        x = end;
      }
    }
    Object.assign(this, { runs, viewport });
  }
}

// `pictures` are {image, window}, the sharpest last.
export function drawPictures(canvas, pictures, viewport) {
  const { screen, scale } = viewport, context = canvas.getContext("2d");
  [canvas.width, canvas.height] = [screen.width * devicePixelRatio, screen.height * devicePixelRatio];
  context.scale(canvas.width / screen.width, canvas.height / screen.height);
  for (const { image, window: { top, left, bottom, right } } of pictures) {
    // Pixels stay square once they are large enough to edit one by one.
    context.imageSmoothingEnabled = scale < 3 || image.width < right - left;
    context.imageSmoothingQuality = "medium";
    const { x, y } = viewport.toScreen({ x: left, y: top });
    context.drawImage(image, x, y, (right - left) * scale, (bottom - top) * scale);
  }
}

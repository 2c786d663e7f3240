// Which part of the photo is on the screen. It never changes; moving gives another.

// Screen pixels for one of the photo's, at the closest.
const MOST_SCALE = 64;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewport {
  // `photo` and `screen` have a width and a height; `centre` is in the photo. By default it all shows.
  constructor(photo, screen, zoom = 1, centre = { x: 0, y: 0 }) {
    const fit = Math.min(screen.width / photo.width, screen.height / photo.height);
    Object.assign(this, { photo, screen, zoom: clamp(zoom, 1, Math.max(MOST_SCALE / fit, 1)) });
    this.scale = fit * this.zoom;
    const [halfWidth, halfHeight] = [screen.width / this.scale / 2, screen.height / this.scale / 2];
    const within = (value, half, size) => (2 * half >= size ? size / 2 : clamp(value, half, size - half));
    this.centre = { x: within(centre.x, halfWidth, photo.width), y: within(centre.y, halfHeight, photo.height) };
    [this.left, this.top] = [this.centre.x - halfWidth, this.centre.y - halfHeight];
  }

  toPhoto({ x, y }) {
    return { x: this.left + x / this.scale, y: this.top + y / this.scale };
  }

  toScreen({ x, y }) {
    return { x: (x - this.left) * this.scale, y: (y - this.top) * this.scale };
  }

  // The rows and columns that show.
  get window() {
    const [left, top] = [Math.max(Math.floor(this.left), 0), Math.max(Math.floor(this.top), 0)];
    const end = this.toPhoto({ x: this.screen.width, y: this.screen.height });
    return { top, left, bottom: Math.min(Math.ceil(end.y), this.photo.height), right: Math.min(Math.ceil(end.x), this.photo.width) };
  }

  resized(screen) {
    return new Viewport(this.photo, screen, this.zoom, this.centre);
  }

  // Zoomed by `factor`, with what was at `from` on the screen now at `to`.
  moved(factor, from = { x: this.screen.width / 2, y: this.screen.height / 2 }, to = from) {
    const held = this.toPhoto(from), { zoom, scale } = new Viewport(this.photo, this.screen, this.zoom * factor);
    const centre = { x: held.x + (this.screen.width / 2 - to.x) / scale, y: held.y + (this.screen.height / 2 - to.y) / scale };
    return new Viewport(this.photo, this.screen, zoom, centre);
  }

  // Centred on a box, unless some of that shows already.
  showing({ top, left, bottom, right }) {
    const shown = this.window;
    if (top < shown.bottom && bottom > shown.top && left < shown.right && right > shown.left) return this;
    return new Viewport(this.photo, this.screen, this.zoom, { x: (left + right) / 2, y: (top + bottom) / 2 });
  }
}

// One photo's items, as an item number for each atom, and how they are drawn.

const COLOURS = [
  [0, 200, 255], [255, 90, 160], [120, 230, 60], [255, 190, 0], [170, 120, 255],
  [255, 110, 40], [0, 220, 170], [90, 130, 255], [240, 240, 90], [230, 60, 60],
];

export const colourOf = (item) => COLOURS[(item - 1) % COLOURS.length];

export class Editor {
  constructor(index, data, photo) {
    Object.assign(this, data, { index, photo, past: [] });
    [this.height, this.width] = data.shape;
    this.atoms = new Int32Array(this.width * this.height);
    this.areas = new Int32Array(data.owners.length);
    data.runAtoms.forEach((atom, run) => {
      const start = data.runEnds[run - 1] ?? 0;
      this.atoms.fill(atom, start, data.runEnds[run]);
      this.areas[atom] += data.runEnds[run] - start;
    });
    // Borders can lie only between atoms, so drawing them visits just these pairs of pixels.
    const sides = [];
    for (let pixel = 0; pixel < this.atoms.length; pixel++) {
      if ((pixel + 1) % this.width && this.atoms[pixel] !== this.atoms[pixel + 1]) sides.push(pixel, pixel + 1);
      const below = pixel + this.width;
      if (below < this.atoms.length && this.atoms[pixel] !== this.atoms[below]) sides.push(pixel, below);
    }
    this.sides = Int32Array.from(sides);
    this.layer = new OffscreenCanvas(this.width, this.height);
    this.marks = new ImageData(this.width, this.height);
  }

  // Set each atom's part: its region in the hierarchy's cut at this level.
  cut(level) {
    const parents = [];
    const root = (leaf) => {
      while (parents[leaf] !== undefined) leaf = parents[leaf];
      return leaf;
    };
    this.merges.forEach(([one, other], step) => {
      if (this.levels[step] <= level) parents[root(other)] = root(one);
    });
    this.parts = this.leaves.map(root);
  }

  // Each item's area, by its number.
  items() {
    const areas = new Map();
    this.owners.forEach((item, atom) => item && areas.set(item, (areas.get(item) ?? 0) + this.areas[atom]));
    return new Map([...areas].sort(([one], [other]) => one - other));
  }

  newItem() {
    return Math.max(0, ...this.items().keys(), ...Object.keys(this.names)) + 1;
  }

  change(owners, names = this.names) {
    this.past.push({ owners: this.owners, names: this.names, confidence: this.confidence });
    Object.assign(this, { owners, names, confidence: {} });
  }

  undo() {
    Object.assign(this, this.past.pop());
  }

  draw(canvas, { selected, lit, showParts, bare }) {
    const context = canvas.getContext("2d");
    context.drawImage(this.photo, 0, 0);
    if (bare) return;
    const pack = ([red, green, blue], alpha) => (alpha << 24) | (blue << 16) | (green << 8) | red;
    const fills = Uint32Array.from(this.owners, (item, atom) => {
      if (lit?.(atom)) return pack([255, 255, 255], 110);
      return item ? pack(colourOf(item), item === selected ? 105 : 40) : pack([0, 0, 0], 85);
    });
    const lines = Uint32Array.from(this.owners, (item) => pack(item ? colourOf(item) : [0, 0, 0], 255));
    const { atoms, sides, owners, parts } = this;
    const thick = Math.max(this.width, this.height) > 900 ? 1 : 0;
    const pixels = new Uint32Array(this.marks.data.buffer);
    for (let pixel = 0; pixel < atoms.length; pixel++) pixels[pixel] = fills[atoms[pixel]];
    for (let side = 0; side < sides.length; side += 2) {
      const here = sides[side], there = sides[side + 1], one = atoms[here], other = atoms[there];
      if (owners[one] !== owners[other]) {
        pixels[here] = pixels[here - (there - here) * thick] = lines[owners[one] ? one : other];
        pixels[there] = lines[owners[other] ? other : one];
      } else if (showParts && parts[one] !== parts[other]) {
        pixels[here] = 0xa0ffffff;
      }
    }
    this.layer.getContext("2d").putImageData(this.marks, 0, 0);
    context.drawImage(this.layer, 0, 0);
  }
}

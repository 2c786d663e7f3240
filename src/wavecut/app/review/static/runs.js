// Labels as runs in row order. Work on them grows with the borders, and not with the pixels.

class Builder {
  last = -1;

  constructor(mostRuns) {
    this.ends = new Uint32Array(mostRuns);
    this.values = new Int32Array(mostRuns);
  }

  // Let `value` go on up to the pixel `end`.
  add(end, value) {
    if (this.last < 0 || this.values[this.last] !== value) this.values[++this.last] = value;
    this.ends[this.last] = end;
  }

  build() {
    return new Runs(this.ends.slice(0, this.last + 1), this.values.slice(0, this.last + 1));
  }
}

// A `Runs` never changes, so the page knows by its identity when to draw again.
export class Runs {
  constructor(ends, values) {
    this.ends = ends;
    this.values = values;
  }

  static decode({ values, lengths }) {
    const builder = new Builder(values.length);
    for (let run = 0, end = 0; run < values.length; run++) builder.add((end += lengths[run]), values[run]);
    return builder.build();
  }

  // 1 in these [start, end] spans, which may overlap, and 0 in the rest of `size` pixels.
  static ofSpans(spans, size) {
    const builder = new Builder(2 * spans.length + 1);
    let reached = 0;
    for (const [start, end] of spans.toSorted((one, other) => one[0] - other[0])) {
      if (start > reached) builder.add(start, 0);
      builder.add((reached = Math.max(reached, end)), 1);
    }
    if (reached < size) builder.add(size, 0);
    return builder.build();
  }

  encode() {
    const lengths = Array.from(this.ends, (end, run) => end - (run ? this.ends[run - 1] : 0));
    return { values: Array.from(this.values), lengths };
  }

  // The run that holds a pixel.
  find(pixel) {
    let [low, high] = [0, this.ends.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.ends[middle] > pixel) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  at(pixel) {
    return this.values[this.find(pixel)];
  }

  any() {
    return this.values.some(Boolean);
  }

  map(change) {
    const builder = new Builder(this.ends.length);
    for (let run = 0; run < this.ends.length; run++) builder.add(this.ends[run], +change(this.values[run]));
    return builder.build();
  }

  // Call `visit(mine, theirs, start, end)` for each stretch where neither changes.
  zip(other, visit) {
    const { ends, values } = this, { ends: otherEnds, values: otherValues } = other;
    for (let mine = 0, theirs = 0, start = 0; mine < ends.length; ) {
      const end = Math.min(ends[mine], otherEnds[theirs]);
      visit(values[mine], otherValues[theirs], start, end);
      if (ends[mine] === end) mine++;
      if (otherEnds[theirs] === end) theirs++;
      start = end;
    }
  }

  combine(other, choose) {
    const builder = new Builder(this.ends.length + other.ends.length);
    this.zip(other, (mine, theirs, _, end) => builder.add(end, +choose(mine, theirs)));
    return builder.build();
  }

  // With `label` wherever `region` is not 0.
  paint(region, label) {
    return this.combine(region, (old, inside) => (inside ? label : old));
  }

  // The pixels of each label but 0, in ascending order of labels.
  get areas() {
    if (!this.counted) {
      const { ends, values } = this, totals = [];
      for (let run = 0, start = 0; run < ends.length; start = ends[run++]) {
        totals[values[run]] = (totals[values[run]] ?? 0) + ends[run] - start;
      }
      this.counted = new Map();
      totals.forEach((area, label) => label && this.counted.set(label, area));
    }
    return this.counted;
  }

  // Each [mine, theirs, pixels] that occurs, the largest first.
  overlaps(other) {
    const found = new Map();
    this.zip(other, (mine, theirs, start, end) => {
      const row = found.get(mine) ?? found.set(mine, new Map()).get(mine);
      row.set(theirs, (row.get(theirs) ?? 0) + end - start);
    });
    const triples = [...found].flatMap(([mine, row]) => [...row].map((cell) => [mine, ...cell]));
    return triples.sort((one, another) => another[2] - one[2]);
  }

  // For each label but 0, a list of those that it touches, in an image of this width.
  neighbours(width) {
    const { ends, values } = this, found = [];
    const add = (one, other) => {
      if (one === other || !one || !other || found[one]?.includes(other)) return;
      (found[one] ??= []).push(other);
      (found[other] ??= []).push(one);
    };
    for (let run = 1; run < ends.length; run++) if (ends[run - 1] % width) add(values[run - 1], values[run]);
    for (let upper = 0, lower = this.find(width); lower < ends.length && ends[lower] > width; ) {
      add(values[upper], values[lower]);
      const lead = ends[lower] - width - ends[upper];
      if (lead >= 0) upper++;
      if (lead <= 0) lower++;
    }
    return found;
  }

  // The rows and columns that a label spans.
  box(label, width) {
    const box = { top: Infinity, left: Infinity, bottom: 0, right: 0 };
    for (let run = 0, start = 0; run < this.ends.length; start = this.ends[run++]) {
      if (this.values[run] !== label) continue;
      const last = this.ends[run] - 1, [top, bottom] = [Math.floor(start / width), Math.floor(last / width)];
      box.top = Math.min(box.top, top);
      box.bottom = bottom + 1;
      box.left = Math.min(box.left, top === bottom ? start % width : 0);
      box.right = Math.max(box.right, top === bottom ? (last % width) + 1 : width);
    }
    return box;
  }
}

// The colours of items: one for each name, and never the same for neighbours of different names.

const PALETTE = [
  [0, 200, 255], [255, 90, 160], [120, 230, 60], [255, 170, 0], [170, 120, 255], [235, 50, 50],
  [0, 215, 160], [250, 245, 100], [60, 110, 255], [255, 195, 215], [165, 105, 45], [20, 135, 70],
];

// Past the palette, steps that share no factor with the range of a channel give ever more colours.
const colorAt = (index) => PALETTE[index] ?? [67, 113, 151].map((step, channel) => 60 + ((index * step + 50 * channel) % (191 + 2 * channel)));

// A name prefers the colour of its place in `vocabulary`, so it keeps that from photo to photo.
export const colorOfName = (name, vocabulary) => colorAt(vocabulary.indexOf(name));

// The [red, green, blue] of each label.
export function colorsOf({ labels, names }, width, vocabulary) {
  const neighbours = labels.neighbours(width), all = [...labels.areas.keys()], indices = [];
  const named = Map.groupBy(all.filter((label) => names[label]), (label) => names[label]);
  for (const [name, items] of named) for (const label of items) indices[label] = vocabulary.indexOf(name);
  // An item without a name avoids the colours of the names too, while the palette has others.
  const ofNames = new Set([...named.keys()].map((name) => vocabulary.indexOf(name)));
  for (const label of all.filter((each) => !names[each])) {
    const near = new Set(neighbours[label]?.map((other) => indices[other]));
    const free = PALETTE.map((_, step) => (label - 1 + step) % PALETTE.length).filter((index) => !near.has(index));
    let index = free.find((each) => !ofNames.has(each)) ?? free[0] ?? PALETTE.length;
    while (near.has(index)) index++;
    indices[label] = index;
  }
  return indices.map(colorAt);
}

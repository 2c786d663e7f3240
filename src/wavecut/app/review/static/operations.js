// What can be done to items. Each gives the parts of the state that change.
//
// No item ever gets another number. Where one is divided, the larger piece keeps its number and name.

// The items in `others` join `target`, which takes a name from them if it has none.
export function merge({ state: { labels, names } }, target, others) {
  const name = [target, ...others].map((label) => names[label]).find(Boolean);
  return { labels: labels.map((label) => (others.has(label) ? target : label)), names: { ...names, [target]: name } };
}

export function remove({ state: { labels } }, items) {
  return { labels: labels.map((label) => (items.has(label) ? 0 : label)) };
}

export function rename({ state: { names } }, items, name) {
  return { names: { ...names, ...Object.fromEntries([...items].map((label) => [label, name])) } };
}

// A region becomes an item of its own.
export function separate({ state: { labels }, newLabel }, region) {
  const within = labels.combine(region, (label, inside) => inside && label).areas;
  const [main, shared] = [...within].reduce((most, each) => (each[1] > most[1] ? each : most), [0, 0]);
  const isLargerPiece = main && 2 * shared > Math.max(labels.areas.get(main), region.areas.get(1));
  if (!isLargerPiece) return { labels: labels.paint(region, newLabel) };
  return { labels: labels.combine(region, (label, inside) => (inside ? main : label === main ? newLabel : label)) };
}

// Each part becomes an item, and is named after an item that it largely coincides with.
export function adopt({ state: { labels, names }, newLabel }, parts) {
  const overlaps = parts.overlaps(labels), numbers = new Map(), newNames = { ...names }, partNames = new Map();
  // An item that goes on outside the parts keeps its number there.
  const taken = new Set(overlaps.filter(([part]) => !part).map(([, item]) => item));
  for (const [part, item, shared] of overlaps) {
    if (!part || !item || 2 * shared < Math.min(parts.areas.get(part), labels.areas.get(item))) continue;
    if (names[item] && !partNames.has(part)) partNames.set(part, names[item]);
    if (numbers.has(part) || taken.has(item)) continue;
    numbers.set(part, item);
    taken.add(item);
  }
  for (const part of parts.areas.keys()) {
    if (!numbers.has(part)) numbers.set(part, newLabel++);
    newNames[numbers.get(part)] = partNames.get(part);
  }
  return { labels: labels.combine(parts, (label, part) => (part ? numbers.get(part) : label)), names: newNames };
}

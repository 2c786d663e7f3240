// One photo's labels, names and mark, with its undo and redo.
//
// They change only through `apply`, by the same edits that the server keeps. So an edit from this
// tab, from another, or from before a reload has the same effect.

import { Runs } from "./runs.js";

const UNCHANGED = -1;

export const newEdit = (fields) => ({ id: crypto.randomUUID(), ...fields });

const decode = ({ labels, names, checked }) => ({ labels: Runs.decode(labels), names, checked });

// The patch that turns one state into another.
function difference(from, to) {
  const patch = {};
  if (from.labels !== to.labels) {
    const labels = from.labels.combine(to.labels, (old, label) => (old === label ? UNCHANGED : label));
    if (labels.values.some((label) => label !== UNCHANGED)) patch.labels = labels.encode();
  }
  for (const label of Object.keys({ ...from.names, ...to.names })) {
    const name = to.names[label] ?? "";
    if (name !== (from.names[label] ?? "")) (patch.names ??= {})[label] = name;
  }
  if (from.checked !== to.checked) patch.checked = to.checked;
  return patch;
}

// Only items that exist have names.
function tidied({ labels, names, checked }) {
  const kept = Object.entries(names).filter(([label, name]) => name && labels.areas.has(Number(label)));
  return { labels, names: Object.fromEntries(kept), checked };
}

function patched({ labels, names, checked }, patch) {
  if (patch.labels) labels = labels.combine(Runs.decode(patch.labels), (old, label) => (label === UNCHANGED ? old : label));
  return tidied({ labels, names: { ...names, ...patch.names }, checked: patch.checked ?? checked });
}

export class Annotation {
  done = [];
  undone = [];
  ids = new Set();
  #highest = 0;

  // `onEdit` gets each edit that is made here, to save it.
  constructor(key, opened, onEdit) {
    Object.assign(this, { key, onEdit, basis: opened.basis, doubts: opened.doubts, wasChecked: opened.state.checked });
    [this.height, this.width] = opened.shape;
    this.valid = Runs.decode(opened.valid);
    this.state = decode(opened.state);
    this.own = opened.own && decode(opened.own);
    for (const { labels } of [this.state, this.own ?? this.state]) this.#noteLabels(labels);
    for (const edit of opened.history) this.#record(edit);
  }

  // A number that the photo has never had.
  get newLabel() {
    return this.#highest + 1;
  }

  // Take on the given parts of a state. Any change checks the photo, unless it says otherwise.
  change(parts) {
    const next = tidied({ ...this.state, checked: true, ...parts }), patch = difference(this.state, next);
    if (!patch.labels && !patch.names && !("checked" in patch && "checked" in parts)) return;
    this.#make({ action: "do", patch, inverse: difference(next, this.state) }, next);
  }

  undo() {
    if (this.done.length) this.#make({ action: "undo", patch: this.done.at(-1).inverse });
  }

  redo() {
    if (this.undone.length) this.#make({ action: "redo", patch: this.undone.at(-1).patch });
  }

  // `next` spares working out the state, where the caller has it.
  apply(edit, next) {
    if (this.ids.has(edit.id)) return;
    this.state = next ?? patched(this.state, edit.patch);
    this.#record(edit);
  }

  // How sure the model is of an item, and of a name that it suggested, until a person has checked them.
  doubt(label) {
    const doubt = this.wasChecked && this.state.checked ? undefined : this.doubts[label];
    const isSuggested = doubt && this.state.names[label] && this.state.names[label] === this.own.names[label];
    return { item: doubt?.item ?? null, name: isSuggested ? doubt.name : null };
  }

  caption(label) {
    return (this.state.names[label] ?? "") + (this.doubt(label).name === null ? "" : "?");
  }

  #make(fields, next) {
    const edit = newEdit({ ...fields, basis: this.basis });
    this.apply(edit, next);
    this.onEdit(edit);
  }

  #record(edit) {
    this.ids.add(edit.id);
    for (const patch of [edit.patch, edit.inverse]) if (patch?.labels) this.#noteLabels(patch.labels);
    if (edit.action === "do") {
      this.done.push(edit);
      this.undone = [];
    } else {
      const [from, to] = edit.action === "undo" ? [this.done, this.undone] : [this.undone, this.done];
      to.push(...from.splice(-1));
    }
  }

  #noteLabels({ values }) {
    for (let run = 0; run < values.length; run++) if (values[run] > this.#highest) this.#highest = values[run];
  }
}

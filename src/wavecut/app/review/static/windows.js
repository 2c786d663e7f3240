// What the server makes for the window in view: a sharp picture, and the parts that clicks snap to.

import { Runs } from "./runs.js";
import { RETRY_MILLISECONDS, request, windowPath } from "./server.js";

// A view must rest this long before it is asked for.
const REST_MILLISECONDS = 120;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export async function loadPicture(path, window) {
  const image = Object.assign(new Image(), { src: path });
  await image.decode();
  return { image, window };
}

// A hierarchy of superpixels, as the server sends it.
class Tree {
  constructor({ leaves, merges }) {
    Object.assign(this, { leaves: Runs.decode(leaves), merges });
  }

  // Its cut into `count` parts, or as near to that as it has.
  cut(count) {
    if (count !== this.count) {
      const parents = [];
      const root = (leaf) => (parents[leaf] ? (parents[leaf] = root(parents[leaf])) : leaf);
      for (const [one, other] of this.merges.slice(0, Math.max(this.leaves.areas.size - count, 0))) parents[root(other)] = root(one);
      Object.assign(this, { count, parts: this.leaves.map(root) });
    }
    return this.parts;
  }
}

export const loadTree = async (path) => new Tree(await request(path));

// Fetches one thing at a time, and always ends with the one that was last wanted.
export class Follower {
  #wanted = null;
  #loaded = null;
  #busy = null;

  constructor(kind, load, onChange) {
    Object.assign(this, { kind, load, onChange, value: null, error: null });
  }

  // Whether `value` is still to come, or is from another window.
  get isStale() {
    return this.#wanted?.path !== this.#loaded;
  }

  // It resolves when the window has come, or has failed for now.
  want(key, window) {
    if (key !== this.#wanted?.key) Object.assign(this, { value: null, error: null });
    this.#wanted = { key, window, path: windowPath(key, this.kind, window) };
    if (!this.value) this.#loaded = null;
    if (this.isStale) this.#busy ??= this.#follow().finally(() => (this.#busy = null));
    return this.#busy;
  }

  async #follow() {
    while (this.isStale) {
      const { key, path, window } = this.#wanted;
      await sleep(this.error ? RETRY_MILLISECONDS : REST_MILLISECONDS);
      if (path !== this.#wanted.path) continue;
      const [value, error] = await this.load(path, window).then((loaded) => [loaded, null], (failure) => [null, failure]);
      if (key !== this.#wanted.key) continue;
      this.error = error;
      if (value) [this.value, this.#loaded] = [value, path];
      // After this call has ended, so that `onChange` may want a failed window again.
      setTimeout(this.onChange);
      if (error) return;
    }
  }
}

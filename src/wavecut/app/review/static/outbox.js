// Edits wait in the browser's database until the server has them on its disk.
//
// All tabs share the database, and any of them sends whatever it holds, in order. The server knows
// an edit by its id, so sending one twice does no harm.

import { RETRY_MILLISECONDS, Refusal, folder, photoPath, request } from "./server.js";

const EDITS_PER_REQUEST = 50;

const opening = indexedDB.open(`wavecut ${folder.id}`);
opening.onupgradeneeded = () => opening.result.createObjectStore("edits", { keyPath: "order", autoIncrement: true });
const database = await new Promise((resolve, reject) => {
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
});

function transact(mode, use) {
  const transaction = database.transaction("edits", mode, { durability: "strict" });
  const made = use(transaction.objectStore("edits"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(made?.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

const stored = () => transact("readonly", (store) => store.getAll());
const remove = (records) => transact("readwrite", (store) => records.forEach(({ order }) => store.delete(order)));

// The oldest edits that were made on one state of one photo. They are saved or refused together.
function nextBatch(records) {
  const end = records.findIndex(({ key, edit }) => key !== records[0].key || edit.basis !== records[0].edit.basis);
  return records.slice(0, Math.min(end < 0 ? records.length : end, EDITS_PER_REQUEST));
}

// Events: "change" of the fields below; "saved", with the server's answer; and "outdated", when the
// page may not show what is so, since another tab has edited, or an edit was refused or not kept.
class Outbox extends EventTarget {
  waiting = 0;
  // Why edits are waiting, and what the server had to say of the last that it saved.
  problem = "";
  notice = "";
  // Why the browser could not keep the last edit, such as a full disk.
  failure = "";
  // Why the server refuses some edits, by their records' `order`.
  refused = new Map();
  #tabs = new BroadcastChannel(database.name);
  #isSending = false;
  #hasNews = false;

  constructor() {
    super();
    this.#tabs.onmessage = () => {
      this.#emit("outdated");
      this.send();
    };
  }

  async add(key, edit) {
    this.waiting++;
    this.#hasNews = true;
    this.#emit("change");
    try {
      await transact("readwrite", (store) => store.add({ key, edit }));
      this.failure = "";
      this.#tabs.postMessage("edit");
    } catch (error) {
      this.failure = error.message || error.name;
      this.#emit("outdated");
    }
    this.send();
  }

  // The records that wait: each has a photo's `key` and an `edit`.
  async records() {
    return (await stored()).filter(({ order }) => !this.refused.has(order));
  }

  async discardRefused() {
    await remove([...this.refused.keys()].map((order) => ({ order })));
    this.refused.clear();
    this.send();
  }

  async send() {
    this.#hasNews = true;
    if (this.#isSending) return;
    this.#isSending = true;
    try {
      while (await this.#sendSome());
    } catch (error) {
      this.problem = error.message;
      setTimeout(() => this.send(), RETRY_MILLISECONDS);
    }
    this.#isSending = false;
    this.#emit("change");
  }

  // Send one batch, and say whether there may be more.
  async #sendSome() {
    this.#hasNews = false;
    const records = await stored();
    if (this.#hasNews) return true;
    this.waiting = records.length;
    const batch = nextBatch(records.filter(({ order }) => !this.refused.has(order)));
    if (!batch.length) return false;
    try {
      const answer = await request(`${photoPath(batch[0].key)}/edits`, batch.map(({ edit }) => edit));
      await remove(batch);
      [this.problem, this.notice] = ["", answer.notice];
      this.#emit("saved", answer);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      for (const { order } of batch) this.refused.set(order, error.message);
      this.#emit("outdated");
    }
    return true;
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

export const outbox = new Outbox();

// Changes to regions and labels. Each is stored at once, and can be undone.

/** @import { Hit, Region, Shape } from "../types.js" */
import { get, post, send } from "../api.js";

export class Editor {
  /** @type {Region | null} The one that the next shape to be drawn will replace. */
  redrawing = null;
  /** @type {{image: number, what: string, reverse: () => Promise<unknown>}[]} */
  #history = [];
  #undoing = Promise.resolve();
  /** @type {Map<number, number>} A region that is restored or redrawn gets a new id. */
  #successors = new Map();
  #changed;

  /** @param {(image: number) => Promise<unknown>} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  /** What `undo` would take back. */
  get last() {
    return this.#history.at(-1)?.what;
  }

  /** One at a time, since each needs the ids that the one before leaves. */
  undo() {
    const step = async () => {
      const change = this.#history.at(-1);
      if (!change) return;
      try {
        await change.reverse();
      } finally {
        this.#history = this.#history.filter((other) => other !== change);
        await this.#changed(change.image);
      }
    };
    return (this.#undoing = this.#undoing.then(step, step));
  }

  /**
   * Returns the id that a region has now.
   * @param {number} id
   * @returns {number}
   */
  latest(id) {
    const next = this.#successors.get(id);
    return next === undefined ? id : this.latest(next);
  }

  /**
   * @param {number} image
   * @param {Shape & {label?: string | null}} shape
   */
  async add(image, shape) {
    /** @type {Region} */
    const { id } = await post(`images/${image}/regions`, shape);
    await this.#done(image, "adding a region", () => send("DELETE", `regions/${this.latest(id)}`));
    return id;
  }

  /** @param {Region} region */
  async delete({ id, image }) {
    await send("DELETE", `regions/${id}`);
    await this.#done(image, "deleting a region", () => this.#restore(id, id));
  }

  /**
   * @param {Region} region
   * @param {Shape} shape
   */
  async redraw({ id, image }, shape) {
    this.#successors.set(id, (await send("PUT", `regions/${id}/shape`, shape)).id);
    this.redrawing = null;
    await this.#done(image, "redrawing a region", async () => {
      const replacement = this.latest(id);
      await this.#restore(id, replacement);
      await send("DELETE", `regions/${replacement}`);
    });
  }

  /**
   * @param {Region} region
   * @param {string} text
   */
  async labelRegion({ id, image, label: before }, text) {
    /** @param {string | null} label */
    const set = (label) => send("PUT", `regions/${this.latest(id)}/label`, { label });
    await set(text.trim() || null);
    await this.#done(image, "labelling a region", () => set(before));
  }

  /**
   * @param {Hit} item
   * @param {string} field
   * @param {string} text
   */
  async labelImage({ id, fields }, field, text) {
    /** @param {string | number | null} value */
    const set = (value) => post("labels", { images: [id], values: { [field]: value } });
    await set(text.trim() || null);
    await this.#done(id, `setting ${field}`, async () => {
      // Taking the label back shows any value from a header or a table again, which is best left so.
      await set(null);
      const now = await get(`images/${id}`);
      if (now.fields[field] !== fields[field]) await set(fields[field]);
    });
  }

  /** @param {number} image */
  async segment(image) {
    const { count } = await post("segment", { images: [image] });
    await this.#changed(image);
    return count;
  }

  /** @type {(id: number, predecessor: number) => Promise<void>} */
  async #restore(id, predecessor) {
    this.#successors.set(predecessor, (await post(`regions/${id}/restore`, {})).id);
  }

  /** @type {(image: number, what: string, reverse: () => Promise<unknown>) => Promise<unknown>} */
  #done(image, what, reverse) {
    this.#history.push({ image, what, reverse });
    return this.#changed(image);
  }
}

// The slices of one series, fetched as they are wanted.

/** @import { Layout, Opened } from "../types.js" */
import { get, request } from "../api.js";
import { messageOf } from "../ui/notices.js";

/**
 * @typedef {{layout: Layout, values: Uint8Array | Int16Array | Uint16Array | Float32Array}} Pixels
 * @typedef {{index: number, item: Opened, pixels: Pixels | null, problem: string | null}} Slice
 */

const ARRAYS = { uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array, float32: Float32Array };
const HELD_SLICES = 32;

export class Stack {
  /** @type {Map<number, Promise<Slice>>} */
  #held = new Map();

  /** @param {string[]} paths Of each slice in the API, in order. */
  constructor(paths) {
    this.paths = paths;
  }

  /** @param {number} image */
  static async around(image) {
    /** @type {number[]} */
    const ids = await get(`images/${image}/series`);
    return new Stack(ids.map((id) => `images/${id}`));
  }

  /** @param {string} upload */
  static async ofUpload(upload) {
    const path = `uploads/${encodeURIComponent(upload)}`;
    const { frames } = await get(path);
    return new Stack(Array.from({ length: frames }, (_, frame) => `${path}/${frame}`));
  }

  /**
   * Returns -1 for an image of another series.
   * @param {number} image
   */
  indexOf(image) {
    return this.paths.indexOf(`images/${image}`);
  }

  /**
   * @param {number} index
   * @returns {Promise<Slice>}
   */
  slice(index) {
    const slice = this.#held.get(index) ?? this.#fetch(index);
    this.#held.delete(index);
    this.#held.set(index, slice);
    if (this.#held.size > HELD_SLICES) this.#held.delete([...this.#held.keys()][0]);
    // What failed is tried again next time: a PACS may be back.
    const forget = () => this.#held.delete(index);
    slice.then(({ problem }) => problem && forget(), forget);
    return slice;
  }

  /** @param {number} index */
  async #fetch(index) {
    const path = this.paths[index];
    const [item, pixels] = await Promise.all([get(path), fetchPixels(path).catch(messageOf)]);
    return typeof pixels === "string"
      ? { index, item, pixels: null, problem: pixels }
      : { index, item, pixels, problem: null };
  }
}

/**
 * @param {string} path
 * @returns {Promise<Pixels>}
 */
async function fetchPixels(path) {
  const response = await request("GET", `${path}/pixels`);
  /** @type {Layout} */
  const layout = JSON.parse(response.headers.get("pixel-layout") ?? "");
  return { layout, values: new ARRAYS[layout.type](await response.arrayBuffer()) };
}

// The slices of one series, fetched as they are wanted.

/** @import { Sending } from "../api.js" */
/** @import { Layout, Opened } from "../types.js" */
import { get, request } from "../api.js";
import { archive } from "../archive.js";
import { counts } from "../edits.js";
import { nameOfUpload } from "../ui/files.js";
import { messageOf } from "../ui/notices.js";

/**
 * @typedef {{layout: Layout, values: Uint8Array | Int16Array | Uint16Array | Float32Array}} Pixels
 * @typedef {{pixels: Pixels | null, problem: string | null}} Original Neither, while it is coming.
 * @typedef {{index: number, item: Opened} & Original} Slice
 */

const ARRAYS = { uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array, float32: Float32Array };
const HELD_SLICES = 32;
/** A browser has six connections to a server, and a PACS that hangs must not take them all. */
const MOST_COMING = 3;
const ORIGINAL_SECONDS = 60;
/** @type {Set<{stack: Stack, abandon: () => void}>} The originals on their way, the oldest first. */
const coming = new Set();

export class Stack {
  /** @type {Map<number, Promise<Original>>} */ #originals = new Map();
  /** @type {Map<number, Promise<Opened>>} */ #items = new Map();
  #itemsAsOf = "";

  /**
   * @param {string[]} paths Of each slice in the API, in order.
   * @param {string} [name] Of an uploaded file.
   */
  constructor(paths, name) {
    this.paths = paths;
    this.name = name;
  }

  /** @param {number[]} images */
  static of = (images) => new Stack(images.map((id) => `images/${id}`));

  /** @type {(image: number, sending: Sending) => Promise<Stack>} */
  static around = async (image, sending) =>
    Stack.of(await get(`images/${image}/series`, undefined, sending));

  /** @type {(upload: string, sending: Sending) => Promise<Stack>} */
  static async ofUpload(upload, sending) {
    const path = `uploads/${encodeURIComponent(upload)}`;
    const { frames } = await get(path, undefined, sending);
    const paths = Array.from({ length: frames }, (_, frame) => `${path}/${frame}`);
    return new Stack(paths, nameOfUpload(upload));
  }

  /**
   * Whether another has the same slices, in the same order.
   * @param {Stack | null} other
   */
  equals(other) {
    return `${this.paths}` === `${other?.paths}`;
  }

  /**
   * Returns -1 for an image of another series.
   * @param {number} image
   */
  indexOf(image) {
    return this.paths.indexOf(`images/${image}`);
  }

  /**
   * Returns a slice's fields and regions: the same promise, until the archive changes.
   * @param {number} index
   * @returns {Promise<Opened>}
   */
  item(index) {
    const now = `${archive.revision} ${counts.saved}`;
    if (now !== this.#itemsAsOf) [this.#items, this.#itemsAsOf] = [new Map(), now];
    const items = this.#items;
    const item =
      items.get(index) ?? get(this.paths[index], undefined, { seconds: ORIGINAL_SECONDS });
    items.set(index, item);
    item.catch(() => items.delete(index));
    return item;
  }

  /** @param {number} index */
  original(index) {
    const original = this.#originals.get(index) ?? this.#fetch(index);
    this.#originals.delete(index);
    this.#originals.set(index, original);
    if (this.#originals.size > HELD_SLICES) this.#originals.delete([...this.#originals.keys()][0]);
    return original;
  }

  /** Gives up on the originals that are on their way. */
  abandon() {
    for (const each of coming) if (each.stack === this) each.abandon();
  }

  /** @type {(index: number) => Promise<Original>} */
  async #fetch(index) {
    const controller = new AbortController();
    const { signal } = controller;
    const own = {
      stack: this,
      abandon: () => {
        controller.abort();
        coming.delete(own);
        this.#originals.delete(index);
      },
    };
    if (coming.size >= MOST_COMING) [...coming][0].abandon();
    coming.add(own);
    try {
      const sending = { signal, seconds: ORIGINAL_SECONDS };
      const response = await request("GET", `${this.paths[index]}/pixels`, undefined, sending);
      /** @type {Layout} */
      const layout = JSON.parse(response.headers.get("pixel-layout") ?? "");
      const values = new ARRAYS[layout.type](await response.arrayBuffer());
      return { pixels: { layout, values }, problem: null };
    } catch (error) {
      // What failed is tried again next time: a PACS may be back.
      if (!signal.aborted) this.#originals.delete(index);
      return { pixels: null, problem: signal.aborted ? null : messageOf(error) };
    } finally {
      coming.delete(own);
    }
  }
}

// A search, as the URL holds it. The request, the viewer and the hits all follow from this, and
// every change to it goes through `with`, which drops what no longer makes sense.

/** @import { Values } from "../api.js" */
/** @import { Body, Box, Hit, Option, Point, Shape } from "../types.js" */
import { current, link } from "../address.js";
import { params } from "../api.js";
import { archive, registry } from "../archive.js";

export const FIRST_HITS = 24;
const PART = ["region", "box", "outline", "mask"];
/** What does not carry over to a search with something else. */
const OF_THE_QUERY = ["image", "upload", "frame", "series", ...PART, "like", "unlike", "k", "hit"];
/** What sets the scale of the distances, beside the kind of query. */
const OF_THE_SCALE = ["method", "learned", "weights", "series", "like", "unlike", ...PART];
/** What can change while a comparison stays open. */
const BESIDE_A_HIT = ["hit", "like", "unlike", "k"];

export class Search {
  #params;

  /** @param {URLSearchParams} params */
  constructor(params) {
    this.#params = params;
  }

  /** The search at hand. On another screen, it is an empty one. */
  static get now() {
    const { screen, params } = current();
    return new Search(screen === "search" ? params : new URLSearchParams());
  }

  /** @type {(name: string) => string | null} */
  get = (name) => this.#params.get(name);
  /** @type {(name: string) => string[]} */
  getAll = (name) => this.#params.getAll(name);
  /** @type {(name: string) => number | null} */
  number = (name) => (this.#params.has(name) ? Number(this.get(name)) : null);
  /** @type {(verdict: string) => number[]} The images that are marked like, or unlike. */
  marked = (verdict) => this.getAll(verdict).map((example) => parseInt(example));

  get href() {
    return link("search", {}, this.#params);
  }

  go() {
    location.assign(this.href);
  }

  get text() {
    return this.get("text");
  }

  get upload() {
    return this.get("upload");
  }

  get isSeries() {
    return this.#params.has("series");
  }

  get hasImage() {
    return this.#params.has("image") || this.#params.has("upload");
  }

  get method() {
    return registry.methods.find(({ name }) => name === this.get("method"));
  }

  get takesFeedback() {
    return this.hasImage && (this.method?.takes_feedback ?? true);
  }

  /** Whether a part is marked, even one that the chosen method ignores. */
  get hasPart() {
    return PART.some((name) => this.#params.has(name));
  }

  /** The image or the upload, as `about` takes it. */
  get source() {
    return Object.fromEntries(
      ["image", "upload", "frame", "series"].map((name) => [name, this.get(name)]),
    );
  }

  /**
   * What is searched with, as the API takes it. A part that the method ignores is left out, so it
   * is neither shown nor used for the suggestion. It comes back with another method.
   * @returns {Body<"POST", "preview">}
   */
  get subject() {
    const source = this.upload
      ? { upload: this.upload, frame: this.isSeries ? null : this.number("frame") }
      : { image: this.number("image") };
    if (!this.isSeries && this.method?.uses_region === false) return source;
    if (this.get("region")) return { region: this.number("region") };
    const [box, mask] = [this.get("box"), this.get("mask")];
    const outlines = this.getAll("outline").map(ringOf);
    if (box) return { ...source, box: /** @type {Box} */ (numbers(box)) };
    return { ...source, ...(outlines.length ? { outlines } : mask ? { mask } : {}) };
  }

  /** @returns {Shape | null} What was drawn, and is searched with. */
  get drawn() {
    const { box, outlines } = this.subject;
    return box ? { box } : outlines ? { outlines } : null;
  }

  /** The options that the chosen method takes. */
  get options() {
    const takesMetric = this.method?.takes_metric ?? true;
    return registry.options.filter(({ name, methods }) =>
      name === "learned"
        ? takesMetric && (archive.learned.length > 0 || this.#params.has(name))
        : !methods.length || (!this.isSeries && methods.includes(this.get("method") ?? "")),
    );
  }

  /**
   * Returns "all", "other" or "same". A stored image's own patient would fill the first rows.
   * @param {Hit | undefined} query
   */
  patients(query) {
    const isKnown = query?.id && query.fields.patient && archive.patients > 1;
    return (query && this.get("patients")) ?? (isKnown ? "other" : "all");
  }

  /**
   * Returns the request.
   * @param {Hit | undefined} query None for words alone.
   * @returns {Body<"POST", "search"> & {k: number}}
   */
  body(query) {
    /** @param {string} verdict For a series, an example stands for all of its own. */
    const examples = (verdict) =>
      this.getAll(verdict).map((text) => exampleBody(this.isSeries ? text.split(",")[0] : text));
    const given = this.options.filter(({ name }) => this.#params.has(name));
    return {
      ...(this.hasImage ? this.subject : {}),
      text: this.text,
      ...Object.fromEntries(given.map((option) => [option.name, this.#valueOf(option)])),
      series: this.isSeries,
      like: examples("like"),
      unlike: examples("unlike"),
      k: this.number("k") ?? FIRST_HITS,
      other_patients: this.patients(query) === "other",
      same_patient: this.patients(query) === "same",
      alone: this.#params.has("alone"),
    };
  }

  /**
   * Returns this search with some values changed.
   * @param {Values} changes
   */
  with(changes) {
    const next = new Search(params(changes, this.#params));
    /** @param {string[]} names Those that `changes` sets are meant as they are. */
    const drop = (...names) =>
      names.forEach((name) => name in changes || next.#params.delete(name));
    const marksPart = PART.some((name) => changes[name]);
    if (marksPart ? next.method?.uses_region === false : next.method?.needs_region && !next.hasPart)
      drop("method");
    if (!next.takesFeedback) drop("like", "unlike");
    if (next.method?.takes_metric === false) drop("learned");
    if (next.#scale !== this.#scale) drop("threshold");
    if (Object.keys(changes).some((name) => !BESIDE_A_HIT.includes(name))) drop("hit");
    return next;
  }

  /**
   * Returns a search with something else, under these options.
   * @param {Values} subject
   */
  about(subject) {
    const cleared = [...OF_THE_QUERY, ...(subject.series ? ["method", "per"] : [])];
    return this.with({ ...Object.fromEntries(cleared.map((name) => [name, null])), ...subject });
  }

  get #scale() {
    const follows = this.hasPart && this.get("patients") === "same";
    return JSON.stringify([this.hasImage, follows, OF_THE_SCALE.map(this.getAll)]);
  }

  /** @param {Option} option */
  #valueOf({ name, kind }) {
    const text = this.get(name) ?? "";
    if (kind === "flag" || kind === "flag or text") return true;
    if (kind === "integer" || kind === "number") return Number(text);
    if (kind === "numbers") return text.trim().split(/[, ]+/).map(Number);
    return kind === "filters" ? this.getAll(name) : text;
  }
}

/**
 * Returns a link that searches with something else, under the options of the search at hand.
 * @param {Values} subject
 */
export const searchLink = (subject) => Search.now.about(subject).href;

/**
 * Changes the search at hand.
 * @param {Values} changes
 */
export const revise = (changes) => Search.now.with(changes).go();

/**
 * A hit with what matched in it.
 * @param {Hit} hit
 */
export const subjectOf = ({ id, region, box }) => ({
  image: id,
  region: region?.id,
  box: region ? null : box?.join(),
});

/**
 * The same, as one value of `like` or `unlike`.
 * @param {Hit} hit
 */
export const exampleOf = ({ id, region, box }) => [id, region?.id ?? box ?? []].flat().join();

/** @param {Shape} shape */
export const shapeValues = ({ box, outlines }) =>
  outlines ? { outline: outlines.map((ring) => ring.join()) } : { box: box?.join() };

/** @param {string} example */
function exampleBody(example) {
  const [image, ...part] = numbers(example);
  return part.length === 1
    ? { region: part[0] }
    : { image, box: part.length ? /** @type {Box} */ (part) : null };
}

/** @param {string} text */
const numbers = (text) => text.split(",").map(Number);

/** @type {(text: string) => Point[]} */
const ringOf = (text) =>
  numbers(text).flatMap((x, i, all) => (i % 2 ? [] : [/** @type {Point} */ ([x, all[i + 1]])]));

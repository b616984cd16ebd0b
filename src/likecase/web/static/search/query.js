// A search as a URL, and as a request.

/** @import { Values } from "../api.js" */
/** @import { Body, Box, Hit, Point, Shape } from "../types.js" */
import { current, link } from "../address.js";
import { get, post } from "../api.js";
import { registry } from "../archive.js";
import { isWordsAlone } from "../ui/words.js";
import { methodOf, optionValues } from "./options.js";

export const FIRST_HITS = 24;

/**
 * Returns a link that searches with something else, under the options of the search at hand.
 * @param {Values} subject
 */
export function searchLink(subject) {
  const { screen, params } = current();
  const names = ["patients", "text", ...registry.options.map(({ name }) => name)];
  const lasting = new URLSearchParams(
    [...params].filter(([name]) => screen === "search" && name !== "k" && names.includes(name)),
  );
  const hasPart = subject.box || subject.outline || subject.region;
  if (!hasPart && methodOf(lasting)?.needs_region) lasting.delete("method");
  if (subject.series)
    for (const name of ["method", "threshold", "per"]) lasting.delete(name);
  return link("search", subject, lasting);
}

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

/**
 * Returns the part of the query that was drawn, if one was.
 * @param {URLSearchParams} params
 * @returns {Shape | null}
 */
export function drawnShape(params) {
  const box = params.get("box");
  if (box) return { box: /** @type {Box} */ (numbers(box)) };
  const rings = params.getAll("outline").map(numbers);
  const outlines = rings.map((ring) =>
    ring.flatMap((x, i) => (i % 2 ? [] : [/** @type {Point} */ ([x, ring[i + 1]])])),
  );
  return rings.length ? { outlines } : null;
}

/**
 * Returns what is asked about on the query's slice.
 * @param {URLSearchParams} params
 * @param {number} frame
 * @returns {Promise<Shape | null>}
 */
export async function askedShape(params, frame) {
  if (params.has("region")) return get(`regions/${number(params, "region")}`);
  if (!params.has("mask")) return drawnShape(params);
  // A series' mask may be empty on this slice. Any other fault is for the search to report.
  const body = { ...subjectBody(params), frame: params.has("upload") ? frame : null };
  return post("preview", body).then(
    ({ region }) => region,
    () => null,
  );
}

/**
 * Returns the query alone, as the API takes it.
 * @param {URLSearchParams} params
 */
export function subjectBody(params) {
  if (params.has("region")) return { region: number(params, "region") };
  const source = params.has("upload")
    ? { upload: params.get("upload"), frame: params.has("series") ? null : number(params, "frame") }
    : { image: number(params, "image") };
  return { ...source, ...drawnShape(params), mask: params.get("mask") };
}

/**
 * @param {URLSearchParams} params
 * @param {string} patients "all", "other" or "same".
 * @returns {Body<"POST", "search"> & {k: number}}
 */
export function searchBody(params, patients) {
  /** @param {string} verdict For a series, an example stands for all of its own. */
  const examples = (verdict) =>
    params.getAll(verdict).map((text) => exampleBody(params.has("series") ? text.split(",")[0] : text));
  return {
    ...(isWordsAlone(params) ? {} : subjectBody(params)),
    text: params.get("text"),
    ...optionValues(params),
    series: params.has("series"),
    like: examples("like"),
    unlike: examples("unlike"),
    k: number(params, "k") ?? FIRST_HITS,
    other_patients: patients === "other",
    same_patient: patients === "same",
  };
}

/**
 * @param {URLSearchParams} params
 * @param {string} name
 */
export const number = (params, name) => (params.has(name) ? Number(params.get(name)) : null);

/** @param {string} example */
function exampleBody(example) {
  const [image, ...part] = numbers(example);
  return part.length === 1 ? { region: part[0] } : { image, box: part.length ? /** @type {Box} */ (part) : null };
}

/** @param {string} text */
const numbers = (text) => text.split(",").map(Number);

// What every screen needs to know of the archive, and which field counts as the label.

/** @import { Facet, Overview, Value } from "./types.js" */
import { get } from "./api.js";

const LIKELY_LABELS = ["label", "class", "finding", "diagnosis", "view", "body_part", "modality"];
const PALETTE = ["#f0b35b", "#5ec4b6", "#c792ea", "#f4817c", "#a3cf62", "#6cb6ff", "#f08cc3", "#d9cf9a"];
const GOLDEN_ANGLE = 137.5;

/** @type {Overview} */
export let archive;
export let labelField = "";
/** Fires "change" when the archive's contents or the label field have changed. */
export const changes = new EventTarget();
/** @type {Map<string, number>} */
const colours = new Map();

export async function refresh() {
  archive = await get("archive");
  const wanted = [localStorage.getItem("label") ?? "", ...LIKELY_LABELS];
  const field = wanted.find((name) => Object.hasOwn(archive.fields, name)) ?? "";
  if (field !== labelField) {
    /** @type {Facet[]} */
    const facets = await get("facets", { limit: 100 });
    const values = facets.find((facet) => facet.field === field)?.counts ?? [];
    labelField = field;
    colours.clear();
    for (const [value] of values) colourOf(value);
  }
  changes.dispatchEvent(new Event("change"));
}

/**
 * Orders fields by what a reader looks for first: the label, then others, the image's size last.
 * @param {string} first
 * @param {string} second
 */
export function byInterest(first, second) {
  const order = [labelField || "label", ...LIKELY_LABELS, "", "rows", "columns"];
  const [own, other] = [first, second].map((name) => order.indexOf(order.includes(name) ? name : ""));
  return own - other;
}

/** @param {string} field */
export function chooseLabelField(field) {
  localStorage.setItem("label", field);
  return refresh();
}

/**
 * Colours are dealt out in turn, since hashing could give two labels the same one.
 * @param {Value} value
 */
export function colourOf(value) {
  const index = colours.get(String(value)) ?? colours.size;
  colours.set(String(value), index);
  return PALETTE[index] ?? `oklch(${index % 2 ? 84 : 68}% 0.13 ${(index * GOLDEN_ANGLE) % 360})`;
}

// What every screen needs to know of the archive, and which field counts as the label.

/** @import { Overview, Registry } from "./types.js" */
import { get } from "./api.js";
import { dealColours } from "./ui/colours.js";

const LIKELY_LABELS = ["label", "class", "finding", "diagnosis", "view", "body_part", "modality"];

/** @type {Overview} */
export let archive;
/** @type {Registry} The search methods and their options. */
export let registry;
export let labelField = "";
/** Fires "change" when the archive's contents or the label field have changed. */
export const changes = new EventTarget();

export async function refresh() {
  [archive, registry] = await Promise.all([get("archive"), registry ?? get("methods")]);
  const wanted = [localStorage.getItem("label") ?? "", ...LIKELY_LABELS];
  const field = wanted.find((name) => Object.hasOwn(archive.fields, name)) ?? "";
  if (field !== labelField) {
    const facets = await get("facets", { limit: 100 });
    const values = facets.find((facet) => facet.field === field)?.counts ?? [];
    labelField = field;
    dealColours(values.map(([value]) => value));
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
  const [own, other] = [first, second].map((name) =>
    order.indexOf(order.includes(name) ? name : ""),
  );
  return own - other;
}

/** @param {string} field */
export function chooseLabelField(field) {
  localStorage.setItem("label", field);
  return refresh();
}

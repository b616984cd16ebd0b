// What every screen needs to know of the archive, kept up to date, and which field is the label.

/** @import { Indexed, Overview, Registry } from "./types.js" */
import { redraw } from "./address.js";
import { get, pause, Refusal } from "./api.js";
import { dealColours } from "./ui/colours.js";

const LIKELY_LABELS = ["label", "class", "finding", "diagnosis", "view", "body_part", "modality"];
const NO_LABELS = /^(rows|columns|report|patient|issuer|accession|date|(review|disputed)_.*)$/;
const POLL_SECONDS = { indexing: 1, idle: 2 };
const PATIENCE = { seconds: 20 };
/** Counting a large archive is slow, and must not take more of the server's time than this. */
const COUNTING_SHARE = 0.1;

/** @type {Overview} */
export let archive;
/** @type {Indexed} */
export let indexing;
/** @type {Registry} The search methods and their options. */
export let registry;
export let labelField = "";
/** @type {Refusal | null} Why the server is out of reach. */
export let outage = null;
/** How often it has come back. */
export let recoveries = 0;

export async function refresh() {
  const [overview, state, methods] = await Promise.all([
    get("archive", undefined, PATIENCE),
    get("indexing", undefined, PATIENCE),
    registry ?? get("methods"),
  ]);
  [archive, indexing, registry] = [overview, state, methods];
  const wanted = [localStorage.getItem("label") ?? "", ...LIKELY_LABELS];
  const field = wanted.find((name) => Object.hasOwn(archive.fields, name)) ?? "";
  if (field !== labelField) {
    const facets = await get("facets", { limit: 100 });
    const values = facets.find((facet) => facet.field === field)?.counts ?? [];
    labelField = field;
    dealColours(values.map(([value]) => value));
  }
}

/** Follows indexing, other people's changes and outages, until the user's token is refused. */
export async function watch() {
  for (let due = 0; outage?.status !== 401; redraw()) {
    const back = new Promise((resume) => (document.onvisibilitychange = resume));
    await Promise.race([back, pause(POLL_SECONDS[indexing.running ? "indexing" : "idle"])]);
    if (document.hidden) continue;
    try {
      const status = await get("status", undefined, PATIENCE);
      const began = performance.now();
      indexing = status.indexing;
      if (status.revision !== archive.revision && began >= due) {
        await refresh();
        due = began + (performance.now() - began) / COUNTING_SHARE;
      }
      if (outage) recoveries++;
      outage = null;
    } catch (error) {
      outage = error instanceof Refusal ? error : new Refusal("The connection broke.");
    }
  }
}

/** The fields whose values can be shown as a tag or a colour. */
export const shortFields = () => Object.keys(archive.fields).filter((name) => name !== "report");

/** The fields that could be a label or a split: they have several values, and are no id or size. */
export const classFields = () =>
  Object.keys(archive.fields).filter((name) => archive.fields[name] > 1 && !NO_LABELS.test(name));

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
export async function chooseLabelField(field) {
  localStorage.setItem("label", field);
  await refresh();
  redraw();
}

// The one way to change the archive. A change is saving, saved or failed; one that failed stays
// until it is retried or discarded; and one that the catalog's edit log holds can be undone.

/** @import { Send } from "./types.js" */
import { redraw } from "./address.js";
import { Refusal, request } from "./api.js";
import { archive, refresh } from "./archive.js";

/**
 * @typedef {object} Change
 * @property {string} name What it does, as it reads after "Undo": "deleting region 2 of P7".
 * @property {(send: Send) => Promise<unknown>} run It is run again on a retry.
 * @property {string} [href] Where it can be seen.
 * @property {string} [key] What it sets. A later change with the same key takes its place.
 * @property {string} [text] What was typed.
 * @property {boolean} [aside] Whether no search, audit or map depends on it.
 * @property {string} [ifIdle] What to say if it turns out to change nothing.
 * @property {boolean} [long] Whether it may take minutes. Others then do not wait for it.
 * @property {(inForce: boolean) => void} [follow] Is told when it is undone or redone.
 *
 * @typedef {object} Job A change that is not yet saved.
 * @property {Change} change
 * @property {string} id
 * @property {"typing" | "saving" | "failed"} state
 * @property {unknown} [error]
 * @property {number} [timer]
 * @property {Step} [reverses]
 *
 * @typedef {object} Step A change that can be reversed.
 * @property {Change} change
 * @property {number[]} edits Those of the log that are to be undone, the last first.
 * @property {number[]} reversals The edits that have undone some of them.
 * @property {number} time
 */

/** An edit is undone only once, so with this key any second try is a repeat. */
const REVERSING = "reversing";
const SAVING_SECONDS = 30;
const TYPING_MILLISECONDS = 1000;
/** Typing that goes on within this time is undone in one step. */
const SAME_STEP_MILLISECONDS = 60_000;

/** @type {Job[]} */
export let jobs = [];
/** @type {{undo: Step[], redo: Step[]}} */
export const steps = { undo: [], redo: [] };
/** @type {{text: string, href?: string, failed?: boolean} | null} What was done last. */
export let outcome = null;
/** This page's own changes: all, those that results depend on, and the edits of the others. */
export const counts = { saved: 0, telling: 0, aside: 0 };
/** @type {Record<"aside" | "main", Promise<unknown>>} A note need not wait for a PACS. */
const queues = { aside: Promise.resolve(), main: Promise.resolve() };

/**
 * Makes a change, after those before it. If a dialog has asked for it and is still open, a failure
 * is thrown for the dialog to show. Any other is listed in `jobs`.
 * @param {Change} change
 */
export async function edit(change) {
  const dialog = [...document.querySelectorAll("dialog")].findLast(({ open }) => open);
  saveTyping();
  const job = enlist(change);
  await attempt(job);
  if (job.state !== "failed" || !dialog?.open) return;
  discard(job);
  throw job.error;
}

/**
 * Makes a change once the typing pauses.
 * @param {Change} change
 */
export function editSoon(change) {
  const job = enlist(change);
  // A question would take the keys from someone who is typing.
  job.timer = setTimeout(() => attempt(job, { asks: false }), TYPING_MILLISECONDS);
  redraw();
}

/** Sends what is being typed at once. Resolves when no note is on its way any more. */
export function saveTyping() {
  for (const job of jobs) if (job.state === "typing") attempt(job);
  return queues.aside;
}

/** @param {string} key */
export const unsaved = (key) => jobs.findLast(({ change }) => change.key === key);

/** @param {Job} job */
export const retry = (job) => job.state !== "saving" && attempt(job);

/** @param {Job} job */
export function discard(job) {
  jobs = jobs.filter((other) => other !== job);
  if (outcome?.failed) outcome = null;
  // A step that the server will not reverse would bar the way to all earlier ones.
  if (job.reverses && job.error instanceof Refusal && job.error.status) forget(job.reverses);
  redraw();
}

/**
 * Undoes the last change, or redoes the last that was undone.
 * @param {"undo" | "redo"} way
 */
export function reverse(way) {
  saveTyping();
  if (!steps[way].length && !jobs.some(({ state }) => state === "saving")) return;
  const job = enlist({
    name: `${way}ing`,
    key: way,
    async run(send) {
      // Which step it is depends on the changes that were still on their way.
      const step = (job.reverses ??= steps[way].at(-1));
      if (!step) return;
      const { name, href, aside, follow } = step.change;
      Object.assign(job.change, { name: `${way}ing ${name}`, aside });
      for (const id of step.edits.toReversed()) {
        step.reversals.push((await send("POST", `edits/${id}/undo`, {})).id);
        step.edits.pop();
      }
      forget(step);
      steps[way === "undo" ? "redo" : "undo"].push({
        ...step,
        edits: step.reversals,
        reversals: [],
        time: 0,
      });
      outcome = { text: `${way === "undo" ? "Undid" : "Redid"} ${name}.`, href };
      follow?.(way === "redo");
    },
  });
  job.id = REVERSING;
  return attempt(job);
}

/**
 * Returns a test of whether the archive has changed in a way that a result could depend on.
 * @param {number} revision The archive's, when the result was made.
 */
export function changedSince(revision) {
  const { aside } = counts;
  return () =>
    !jobs.some(({ state }) => state === "saving") &&
    archive.revision - revision > counts.aside - aside;
}

/** Saves what is typed when the page is left, and has the browser ask if anything could be lost. */
export function guardUnsaved() {
  document.addEventListener("visibilitychange", saveTyping);
  addEventListener("beforeunload", (event) => {
    saveTyping();
    if (jobs.length || document.querySelector("dialog.typed-in")) event.preventDefault();
  });
}

/** @param {Change} change */
function enlist(change) {
  const replaced = jobs.filter(
    (job) => change.key && job.change.key === change.key && job.state !== "saving",
  );
  for (const { timer } of replaced) clearTimeout(timer);
  // Asking again for what failed is a retry: it may have been made, and only the reply lost.
  const same = replaced.find((job) => change.text === undefined && job.change.name === change.name);
  /** @type {Job} */
  const job = { change, id: same?.id ?? crypto.randomUUID(), state: "typing" };
  jobs = [...jobs.filter((other) => !replaced.includes(other)), job];
  return job;
}

/** @param {Job} job */
async function attempt(job, { asks = true } = {}) {
  const { change } = job;
  clearTimeout(job.timer);
  job.state = "saving";
  redraw();
  /** @type {(keyof queues)[]} */
  const lanes = change.long
    ? []
    : job.id === REVERSING
      ? ["aside", "main"]
      : [change.aside ? "aside" : "main"];
  const sent = Promise.all(lanes.map((lane) => queues[lane])).then(() => run(job, asks));
  for (const lane of lanes) queues[lane] = sent.catch(() => {});
  try {
    const edits = await sent;
    await refresh().catch(() => {}); // The change is saved all the same, and `watch` catches up.
    counts.saved++;
    if (change.aside) counts.aside += edits;
    else counts.telling++;
    jobs = jobs.filter((other) => other !== job);
  } catch (error) {
    Object.assign(job, { state: "failed", error });
    outcome = { text: "Not saved.", failed: true };
    // Retrying it would put older text in the place of newer.
    if (change.key && unsaved(change.key) !== job) jobs = jobs.filter((other) => other !== job);
  }
  redraw();
}

/** @type {(job: Job, asks: boolean) => Promise<number>} Returns how many edits it made. */
async function run({ change, id: key }, asks) {
  /** @type {number[]} */
  const edits = [];
  const seconds = change.long ? undefined : SAVING_SECONDS;
  await change.run(async (method, path, body) => {
    const response = await request(method, path, /** @type {object} */ (body), {
      key,
      seconds,
      asks,
    });
    edits.push(...(response.headers.get("edits")?.split(",").map(Number) ?? []));
    return /** @type {any} */ (response.status === 204 ? null : response.json());
  });
  if (key !== REVERSING) remember(change, edits);
  return edits.length;
}

/** @type {(change: Change, edits: number[]) => void} */
function remember(change, edits) {
  outcome = { text: (!edits.length && change.ifIdle) || "Saved." };
  if (!edits.length) return;
  const [last, time] = [steps.undo.at(-1), Date.now()];
  const goesOn = change.text !== undefined && last?.change.key === change.key;
  if (last && goesOn && time - last.time < SAME_STEP_MILLISECONDS)
    Object.assign(last, { edits: [...last.edits, ...edits], time });
  else steps.undo.push({ change, edits, reversals: [], time });
  steps.redo = [];
}

/** @param {Step} step */
function forget(step) {
  steps.undo = steps.undo.filter((other) => other !== step);
  steps.redo = steps.redo.filter((other) => other !== step);
}

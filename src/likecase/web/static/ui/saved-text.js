// A box whose text saves itself, and says how that stands.

/** @import { Change } from "../edits.js" */
/** @import { Send } from "../types.js" */
import { editSoon, retry, unsaved } from "../edits.js";
import { h } from "./dom.js";

const STATES = { typing: "Saving…", saving: "Saving…", failed: "Not saved" };

/** @type {Map<string, string>} By key, the stored text that the typing has begun from. */
const bases = new Map();

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} box
 * @param {string} key Names what it sets. Text that is not yet saved outlives the box by this.
 * @param {() => Omit<Change, "run">} about
 * @param {(send: Send, text: string, was: string) => Promise<unknown>} save
 */
export function savedText(box, key, about, save) {
  const state = h("span", { class: "state" });
  const element = h("div", { class: "saved-text" }, box, state);
  let [wasTyped, hadFailed] = [false, false];
  /** @type {object | null} */
  let seen = null;
  box.addEventListener("input", () => {
    wasTyped = true;
    const text = box.value;
    /** @param {Send} send */
    const run = (send) => save(send, text, bases.get(key) ?? "").then(() => bases.set(key, text));
    editSoon({ ...about(), key, text, run });
  });
  box.addEventListener("change", () => {
    const job = unsaved(key);
    // One that has failed waits for its own button, which may be just what was clicked.
    if (job?.state === "typing") retry(job);
  });

  /**
   * @param {string} stored
   * @param {object} source What it was read from. Only a new one can know of the last save.
   */
  function show(stored, source) {
    const job = unsaved(key);
    const adopts = !job && (source !== seen || hadFailed);
    const text = job?.change.text ?? (adopts ? stored : box.value);
    if (adopts) bases.set(key, stored);
    if (text.trim() !== box.value.trim()) [box.value, wasTyped] = [text, false];
    [seen, hadFailed] = [source, job?.state === "failed"];
    state.textContent = job ? STATES[job.state] : wasTyped ? "Saved" : "";
    element.classList.toggle("failed", hadFailed);
  }

  return { element, show, isInUse: () => box === document.activeElement || !!unsaved(key) };
}

// A box whose text saves itself, and says how that stands.

/** @import { Change } from "../edits.js" */
import { editSoon, retry, unsaved } from "../edits.js";
import { h } from "./dom.js";

const STATES = { typing: "Saving…", saving: "Saving…", failed: "Not saved" };

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} box
 * @param {string} key Names what it sets. Text that is not yet saved outlives the box by this.
 * @param {(text: string) => Change} changeTo
 */
export function savedText(box, key, changeTo) {
  const state = h("span", { class: "state" });
  const element = h("div", { class: "saved-text" }, box, state);
  let [wasTyped, hadFailed] = [false, false];
  /** @type {object | null} */
  let seen = null;
  box.addEventListener("input", () => {
    wasTyped = true;
    editSoon({ ...changeTo(box.value), key, text: box.value });
  });
  box.addEventListener("change", () => {
    const job = unsaved(key);
    if (job) retry(job);
  });

  /**
   * @param {string} stored
   * @param {object} source What it was read from. Only a new one can know of the last save.
   */
  function show(stored, source) {
    const job = unsaved(key);
    const text = job?.change.text ?? (source !== seen || hadFailed ? stored : box.value);
    if (text.trim() !== box.value.trim()) [box.value, wasTyped] = [text, false];
    [seen, hadFailed] = [source, job?.state === "failed"];
    state.textContent = job ? STATES[job.state] : wasTyped ? "Saved" : "";
    element.classList.toggle("failed", hadFailed);
  }

  return { element, show };
}

// Empty, loading and error states, passing messages, and questions.

/** @import { Child } from "./dom.js" */
import { button } from "./controls.js";
import { h } from "./dom.js";

const TOAST_SECONDS = { done: 4, failed: 10 };
const toasts = document.body.appendChild(h("div", { class: "toasts", "aria-live": "polite" }));

/**
 * @param {string} title
 * @param {string} advice What to do next.
 * @param {Child[]} actions
 */
export const notice = (title, advice, ...actions) =>
  h(
    "div",
    { class: "notice" },
    h("h2", {}, title),
    h("p", {}, advice),
    h("div", { class: "row" }, ...actions),
  );

/** @param {string} doing */
export const loading = (doing) =>
  h("div", { class: "notice loading", role: "status" }, h("p", {}, doing));

/**
 * @param {unknown} error
 * @param {Child[]} actions
 */
export function failure(error, ...actions) {
  const retry = button("Reload", () => location.reload());
  const element = notice("That did not work", messageOf(error), ...actions, retry);
  element.role = "alert";
  return element;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} message */
export function toast(message, { failed = false } = {}) {
  const element = h(
    "p",
    { class: failed ? "failed" : null, role: failed ? "alert" : "status" },
    message,
  );
  toasts.replaceChildren(element);
  setTimeout(() => element.remove(), 1000 * TOAST_SECONDS[failed ? "failed" : "done"]);
}

/**
 * Opens a form. It closes once `submit` has succeeded, so an error loses nothing that was typed.
 * @param {string} title
 * @param {Child} content
 * @param {string} [verb] Without it, the dialog only informs.
 * @param {(answers: Record<string, string>) => unknown} [submit]
 */
export function ask(title, content, verb, submit) {
  const problem = h("p", { class: "problem", role: "alert" });
  const confirm = h("button", { class: "primary" }, verb);
  const cancel = button(verb ? "Cancel" : "Close", () => dialog.close());
  const form = h(
    "form",
    {},
    h("h2", {}, title),
    content,
    problem,
    h("footer", {}, cancel, verb && confirm),
  );
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.addEventListener("close", () => dialog.remove());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit?.(Object.fromEntries([...new FormData(form)].map(([k, v]) => [k, String(v)])));
      dialog.close();
    } catch (error) {
      problem.textContent = messageOf(error);
    }
    confirm.disabled = false;
  });
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/**
 * Asks a question, and returns whether the answer was `verb`.
 * @param {string} title
 * @param {string} text
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export const agreed = (title, text, verb) =>
  new Promise((answer) =>
    ask(title, h("p", {}, text), verb, () => answer(true)).addEventListener("close", () =>
      answer(false),
    ),
  );

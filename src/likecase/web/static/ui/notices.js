// Empty, loading and error states, passing messages, and questions.

/** @import { Child } from "./dom.js" */
import { button } from "./controls.js";
import { h, refocus } from "./dom.js";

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

/** The way on from a screen that has nothing to show. */
export const browseButton = () =>
  button("Browse the archive", () => location.assign("#browse"), { class: "primary" });

/** @param {string} doing */
export const loading = (doing) =>
  h("div", { class: "notice loading", role: "status" }, h("p", {}, doing));

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 * @param {Child[]} remedies
 */
export function failure(error, retry, ...remedies) {
  const actions = [...remedies, button("Try again", retry)];
  const element = notice("That did not work", sentence(messageOf(error)), ...actions);
  element.role = "alert";
  return element;
}

/**
 * A line above a result that should not be taken as it stands.
 * @param {string} text
 * @param {Child[]} actions
 */
export const caution = (text, ...actions) =>
  h("div", { class: "caution", role: "status" }, h("p", {}, text), ...actions);

/** @param {string} text The server's messages are clauses. */
export const sentence = (text) =>
  text.replace(/^[a-z](?=[a-z']*[ ,])/, (c) => c.toUpperCase()).replace(/[^.?]$/, "$&.");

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
  const cancel = button(verb ? "Cancel" : "Close", () => dialog.close("cancel"));
  const form = h(
    "form",
    {},
    h("h2", {}, title),
    content,
    problem,
    h("footer", {}, cancel, verb && confirm),
  );
  const dialog = h("dialog", { "aria-label": title }, form);
  const [opener, part] = [document.activeElement, document.activeElement?.closest(".screen")];
  dialog.addEventListener("close", () => {
    dialog.remove();
    if (opener && part && document.activeElement === document.body) refocus(opener, part);
  });
  form.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLTextAreaElement) dialog.classList.add("typed-in");
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    problem.textContent = "";
    try {
      await submit?.(Object.fromEntries([...new FormData(form)].map(([k, v]) => [k, String(v)])));
      dialog.close();
    } catch (error) {
      if (!dialog.open) throw error;
      problem.textContent = sentence(messageOf(error));
    } finally {
      confirm.ariaBusy = null;
    }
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

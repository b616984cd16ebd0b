// The bar at the bottom: indexing, outages, and how the user's changes stand.

/** @import { Job } from "../edits.js" */
import {
  archive,
  chooseLabelField,
  indexing,
  labelField,
  outage,
  shortFields,
} from "../archive.js";
import { discard, jobs, outcome, retry, reverse, steps } from "../edits.js";
import { button, select } from "./controls.js";
import { counted, fill, h, kept, update } from "./dom.js";
import { messageOf, sentence } from "./notices.js";

export function statusBar() {
  const failures = h("div", { class: "failures" });
  const label = h("span", { class: "contents" });
  const progress = h("span", { class: "contents" });
  const saving = h("p", { class: "saving", role: "status" });
  const [undo, redo] = [reversal("undo"), reversal("redo")];
  const changes = archive.read_only
    ? archive.role !== "reader" && h("span", { class: "badge" }, "Read-only")
    : [saving, undo.element, redo.element];
  const bar = h("div", { class: "status" }, label, progress, h("span", { class: "grow" }), changes);

  function show() {
    const fields = shortFields();
    update(label, [fields, labelField], () => [
      fields.length > 0 &&
        select(
          "Label by",
          labelField ? fields : [["", "Nothing"], ...fields],
          labelField,
          chooseLabelField,
        ),
    ]);
    update(progress, [indexing, outage?.message], () => [progressOf()]);
    const failed = jobs.filter(({ state }) => state === "failed");
    const isSaving = jobs.length > failed.length;
    const [told, href] = isSaving ? ["Saving…"] : [outcome?.text, outcome?.href];
    update(saving, [told, href], () => [
      h("span", { title: told }, told),
      href && h("a", { href }, "Show"),
    ]);
    saving.classList.toggle("problem", !isSaving && !!outcome?.failed);
    const keyOf = (/** @type {Job} */ job) => [job.id, job.change.name, job.error];
    fill(failures, kept(failures, failed, keyOf, failureRow));
    undo.show();
    redo.show();
  }

  return { element: h("footer", { class: "bottom" }, failures, bar), show };
}

/** @param {"undo" | "redo"} way */
function reversal(way) {
  const verb = way === "undo" ? "Undo" : "Redo";
  const text = h("span");
  const element = button("", () => void reverse(way), {
    icon: way,
    class: `bare ${way}`,
    "data-repeats": true,
  });
  element.append(text);

  function show() {
    const step = steps[way].at(-1);
    // Not `disabled`, which would drop the focus.
    element.setAttribute("aria-disabled", String(!step));
    element.title = step ? `${verb} ${step.change.name}` : verb;
    update(text, element.title, () => [element.title]);
  }

  return { element, show };
}

/** @param {Job} job */
function failureRow(job) {
  const { name, href, text } = job.change;
  return h(
    "div",
    { class: "row", role: "alert" },
    h(
      "p",
      { class: "grow" },
      h("b", {}, `Not saved: ${name}. `),
      sentence(messageOf(job.error)),
      text && h("q", {}, text),
    ),
    href && h("a", { href }, "Show"),
    button("Retry", () => retry(job), { class: "primary" }),
    button("Discard", () => discard(job)),
  );
}

function progressOf() {
  const { running, fraction, files, images, error, failed } = indexing;
  if (outage) {
    const text =
      outage.status === 401 ? "You are signed out. Reload the page to sign in." : outage.message;
    return h("p", { class: "problem", role: "alert" }, sentence(text));
  }
  if (running) {
    const text =
      fraction === null
        ? `Listing ${counted(files, "file")}`
        : `Indexing ${counted(images, "image")}`;
    const bar = h("progress", { value: fraction, "aria-label": "Indexing" });
    return h("a", { class: "progress", href: "#archive" }, text, bar);
  }
  const trouble = error ? "Indexing stopped" : failed > 0 && `${counted(failed, "file")} failed`;
  return trouble && h("a", { class: "problem", href: "#archive" }, trouble);
}

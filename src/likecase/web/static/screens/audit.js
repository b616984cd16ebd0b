// The audit. It reads the whole archive, so it runs only when it is asked for.

/** @import { Sending } from "../api.js" */
/** @import { Query, Reply, Screen } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
/** @typedef {NonNullable<Reply<"GET", "audit">["report"]>} Report */
/** @typedef {Report["sections"][number]} Section */
/** @typedef {Report & {time: Date, wasIndexing: boolean, isOld: () => boolean}} Outcome */
import { change, changed, redraw } from "../address.js";
import { get } from "../api.js";
import { classFields, indexing, labelField } from "../archive.js";
import { changedSince } from "../edits.js";
import { Remote } from "../remote.js";
import { moveFocus } from "../ui/card.js";
import { button, select } from "../ui/controls.js";
import { h, update } from "../ui/dom.js";
import { FilterBar, filters } from "../ui/filters.js";
import { caution, failure, loading, notice, sentence } from "../ui/notices.js";
import { findingRow } from "./audit-finding.js";

const PURPOSE =
  "Looks for copies, leakage between splits, wrong labels, outliers, and blank or unreadable " +
  "images. Nothing is deleted.";

/** @returns {Screen} */
export function auditScreen() {
  const filterBar = new FilterBar();
  const choices = h("span", { class: "contents" });
  /** @type {Remote<Outcome>} */
  const audit = new Remote();
  const again = button("Run again", audit.again);
  const cautions = h("div", { class: "cautions" });
  const kinds = h("nav", { class: "collections side", "aria-label": "Kinds of finding" });
  const findings = h("div", { class: "findings", tabindex: -1 });
  const element = h(
    "div",
    { class: "screen audit" },
    h("div", { class: "bar" }, choices, filterBar.element, again),
    filterBar.advice,
    h("div", { class: "body sided" }, kinds, findings),
    cautions,
  );
  /** What the user has asked to have audited, and how far that has come. */
  let [requested, progress] = ["", ""];
  let usual = { label: "", across: "" };
  /** @type {Section | undefined} */
  let shown;

  /** @type {(values: Query<"audit">, sending: Sending) => Promise<Outcome>} */
  async function run(values, sending) {
    const wasIndexing = indexing.running;
    for (progress = "Comparing the images. A large archive takes minutes."; ; redraw()) {
      const { report, progress: reached } = await get("audit", values, sending);
      if (report)
        return { ...report, time: new Date(), wasIndexing, isOld: changedSince(report.revision) };
      if (reached?.total)
        progress = `${reached.stage}: ${Math.floor((100 * reached.done) / reached.total)}%`;
    }
  }

  /** @param {URLSearchParams} params */
  function show(params) {
    const fields = classFields();
    // Once an audit has been asked for, no field that arrives may turn it into another.
    if (!requested)
      usual = {
        label: fields.includes(labelField) ? labelField : "",
        across: fields.includes("split") ? "split" : "",
      };
    const [label, across] = [
      params.get("label") ?? usual.label,
      params.get("across") ?? usual.across,
    ];
    const values = { label: label || undefined, across: across || undefined, where: filters() };
    /** @type {(title: string, name: keyof usual, value: string) => HTMLElement} */
    const choice = (title, name, value) =>
      select(
        title,
        [...new Set([usual[name], value, ...fields])].map((field) => [field, field || "None"]),
        value,
        (field) => change({ [name]: field }),
      );
    update(choices, [fields, label, across], () => [
      choice("Labels", "label", label),
      choice("Split", "across", across),
    ]);
    filterBar.show();

    const isRequested = requested === JSON.stringify(values);
    const start = () => {
      requested = JSON.stringify(values);
      audit.want(values, (sending) => run(values, sending));
      if (!audit.busy) audit.again();
      redraw();
    };
    const report = isRequested && !audit.busy ? audit.current : null;
    const error = isRequested && audit.error;
    const section =
      report?.sections.find(({ key }) => key === params.get("kind")) ?? report?.sections[0];
    const isOld = report && (report.wasIndexing || report.isOld());
    again.hidden = !report || !!isOld;
    update(cautions, [isOld, report?.wasIndexing], () => [
      isOld &&
        caution(
          `This audit is out of date: ${report.wasIndexing ? "it ran while images were arriving" : "the archive has changed since it ran"}.`,
          button("Run again", audit.again, { class: "primary" }),
        ),
    ]);
    const counts = report?.sections.map(({ key, open }) => [key, open]);
    update(kinds, [counts, section?.key, values], () => [
      report?.sections.map((each) => kindLink(each, each === section)),
    ]);
    update(
      findings,
      [values, report?.time ?? (isRequested && progress), section?.key, error],
      () => {
        if (report) return reportOf(report, section);
        if (!isRequested)
          return [
            notice(
              "Audit the archive",
              PURPOSE,
              button("Run the audit", start, { class: "primary" }),
            ),
          ];
        return [error ? failure(error, audit.again) : loading(progress)];
      },
    );
    if (section !== shown) findings.scrollTop = 0;
    shown = section;
  }

  return { element, show, key: moveFocus };
}

/** @type {(report: Outcome, section: Section | undefined) => Child[]} */
function reportOf(report, section) {
  const { unchecked, conclusion, time } = report;
  const when = time.toLocaleTimeString([], { timeStyle: "short" });
  return [
    unchecked.length > 0 &&
      h(
        "div",
        { class: "unchecked", role: "note" },
        h("h2", {}, "Not checked"),
        unchecked.map((text) => h("p", {}, sentence(text))),
      ),
    h("p", { class: "conclusion" }, `When the audit ran, at ${when}: ${conclusion}.`),
    section && h("h2", {}, section.title),
    section?.findings.map((finding) => findingRow(finding, report, section)),
    section &&
      section.findings.length < section.total &&
      h(
        "p",
        { class: "quiet" },
        `These are ${section.findings.length} of ${section.total.toLocaleString("en")}. ` +
          "Judge them and run the audit again for the next, or list all with likecase audit --csv.",
      ),
  ];
}

/** @type {(section: Section, isShown: boolean) => HTMLElement} */
const kindLink = ({ key, title, open, total }, isShown) =>
  h(
    "a",
    {
      href: changed({ kind: key }),
      "aria-current": isShown,
      title: `${open} of ${total} to judge`,
    },
    title,
    h("span", { class: "quiet" }, open === total ? total : `${open} of ${total}`),
  );

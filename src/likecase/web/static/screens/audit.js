// The audit. It reads the whole archive, so it runs only when it is asked for.

/** @import { Reply, Screen } from "../types.js" */
/** @typedef {NonNullable<Reply<"GET", "audit">["report"]>} Report */
/** @typedef {Report["sections"][number]} Section */
import { change, changed } from "../address.js";
import { get, turns } from "../api.js";
import { archive, labelField } from "../archive.js";
import { moveFocus } from "../ui/card.js";
import { button, select } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { filterBar, filters } from "../ui/filters.js";
import { failure, loading, notice } from "../ui/notices.js";
import { findingRow } from "./audit-finding.js";

const PURPOSE =
  "Looks for copies, leakage between splits, wrong labels, outliers, and blank or unreadable " +
  "images. Nothing is deleted.";

/** @returns {Screen} */
export function auditScreen() {
  const bar = h("div", { class: "bar" });
  const kinds = h("nav", { class: "collections", "aria-label": "Kinds of finding" });
  const findings = h("div", { class: "findings" });
  const element = h("div", { class: "screen audit" }, bar, h("div", { class: "body sided" }, kinds, findings));
  const turn = turns();
  let asked = "";
  /** @type {Report | null} */
  let report = null;
  /** @type {string | null} */
  let chosen = null;

  /** @param {URLSearchParams} params */
  function show(params) {
    const fields = Object.keys(archive.fields).filter(
      (name) => archive.fields[name] > 1 && !/^(review|disputed)_/.test(name),
    );
    const label = params.get("label") ?? (fields.includes(labelField) ? labelField : "");
    const across = params.get("across") ?? (fields.includes("split") ? "split" : "");
    const values = { label: label || undefined, across: across || undefined, where: filters() };
    const wasChosen = chosen;
    chosen = params.get("kind");
    if (JSON.stringify(values) === asked) return void (chosen !== wasChosen && showReport());
    asked = JSON.stringify(values);
    const isLatest = turn();

    async function run() {
      report = null;
      fill(kinds);
      fill(findings, loading("Comparing the images. A large archive takes minutes."));
      try {
        while (isLatest() && !report) {
          const reply = await get("audit", values);
          if (!isLatest()) return;
          report = reply.report;
          const { stage, done, total } = reply.progress ?? {};
          if (stage && total) fill(findings, loading(`${stage}: ${Math.floor((100 * (done ?? 0)) / total)}%`));
        }
        showReport();
      } catch (error) {
        if (isLatest()) fill(findings, failure(error, button("Try again", run)));
      }
    }

    /** @type {(title: string, name: string, value: string) => HTMLElement} */
    const choice = (title, name, value) =>
      select(title, value ? fields : [["", "None"], ...fields], value, (field) => change({ [name]: field }));
    fill(
      bar,
      choice("Labels", "label", label),
      choice("Split", "across", across),
      filterBar(),
      button("Run again", run, { class: "again" }),
    );
    report = null;
    fill(kinds);
    fill(findings, notice("Audit the archive", PURPOSE, button("Run the audit", run, { class: "primary" })));
  }

  function showReport() {
    if (!report) return;
    const { sections, unchecked, conclusion } = report;
    const section = sections.find(({ key }) => key === chosen) ?? sections[0];
    const showKinds = () => fill(kinds, sections.map((each) => kindLink(each, each === section)));
    showKinds();
    fill(
      findings,
      unchecked.length > 0 &&
        h(
          "div",
          { class: "unchecked", role: "note" },
          h("h2", {}, "Not checked"),
          unchecked.map((text) => h("p", {}, sentence(text))),
        ),
      h("p", { class: "conclusion" }, `When the audit ran: ${conclusion}.`),
      section && h("h2", {}, section.title),
      section?.findings.map((finding) =>
        findingRow(finding, /** @type {Report} */ (report), (opened) => {
          section.open += opened;
          showKinds();
        }),
      ),
      section?.findings.length < section?.total &&
        h(
          "p",
          { class: "quiet" },
          `These are ${section.findings.length} of ${section.total.toLocaleString("en")}. ` +
            "Judge them and run the audit again for the next, or list all with likecase audit --csv.",
        ),
    );
    findings.scrollTop = 0;
  }

  return { element, show, key: moveFocus };
}

/** @type {(section: Section, isShown: boolean) => HTMLElement} */
const kindLink = ({ key, title, open, total }, isShown) =>
  h(
    "a",
    { href: changed({ kind: key }), "aria-current": isShown, title: `${open} of ${total} to judge` },
    title,
    h("span", { class: "quiet" }, open === total ? total : `${open} of ${total}`),
  );

/** @param {string} text */
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

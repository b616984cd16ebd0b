// One finding of an audit, with its pictures and the buttons that judge it.

/** @import { Hit } from "../types.js" */
/** @import { Report, Section } from "./audit.js" */
/** @typedef {Section["findings"][number]} Finding */
import { post, send } from "../api.js";
import { archive, labelField } from "../archive.js";
import { card, fileOf, nameOf } from "../ui/card.js";
import { button } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";
import { toast } from "../ui/notices.js";

/** @type {[NonNullable<Finding["verdict"]>, string, string][]} */
const VERDICTS = [
  ["confirmed", "Confirm", "like"],
  ["dismissed", "Dismiss", "unlike"],
];

/**
 * @param {Finding} finding
 * @param {Report} report
 * @param {(opened: number) => void} judged Told by how many the open findings have grown.
 */
export function findingRow(finding, { label, across }, judged) {
  const { kind, about, images, source, hits, evidence } = finding;
  const actions = h("div", { class: "row" });
  const text = hits.length ? finding.summary : `The file ${finding.name}: ${finding.summary}`;
  const field = kind === "mislabelled" || kind === "conflict" ? label : across;

  /** @param {Hit} item */
  function picture(item) {
    const corner = field && field !== labelField ? item.fields[field] : null;
    const parts = [fileOf(item) !== nameOf(item) && fileOf(item), item.frame && `slice ${item.frame + 1}`];
    return card(item, { corner, text: parts.filter(Boolean).join(", ") });
  }

  /** @param {Finding["verdict"]} verdict */
  async function judge(verdict) {
    await send("PUT", "audit/verdict", { kind, about, images, source, verdict });
    judged(Number(!verdict) - Number(!finding.verdict));
    finding.verdict = verdict;
    showVerdict();
  }

  /** @param {{likelier: string, images: number[]}} details */
  async function relabel({ likelier, images: all }) {
    await post("labels", { images: all, values: { [String(label)]: likelier } });
    await judge("confirmed");
    toast(`Set ${label} to ${likelier} on ${counted(all.length, "image")}.`);
  }

  function showVerdict() {
    element.classList.toggle("dismissed", finding.verdict === "dismissed");
    if (archive.read_only) return fill(actions, finding.verdict && h("span", { class: "badge" }, finding.verdict));
    const details = /** @type {any} */ (hits[0]?.details);
    fill(
      actions,
      VERDICTS.map(([verdict, verb, tone]) =>
        button(verb, () => judge(finding.verdict === verdict ? null : verdict), {
          class: tone,
          "aria-label": verb,
          "aria-pressed": finding.verdict === verdict,
        }),
      ),
      details?.likelier && button(`Change to ${details.likelier}`, () => relabel(details)),
    );
  }

  const element = h(
    "section",
    { class: "finding" },
    h("header", {}, h("p", {}, text[0].toUpperCase() + text.slice(1)), actions),
    h(
      "div",
      { class: "cards" },
      hits.map((item) => picture(item)),
      hits.length < images.length && h("p", { class: "quiet" }, `and ${images.length - hits.length} more`),
      evidence.length > 0 && h("p", { class: "quiet" }, "looks like"),
      evidence.map((item) => picture(item)),
    ),
  );
  showVerdict();
  return element;
}

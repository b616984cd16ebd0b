// One finding of an audit, with its pictures and the buttons that judge it.

/** @import { Change } from "../edits.js" */
/** @import { Hit } from "../types.js" */
/** @import { Report, Section } from "./audit.js" */
/** @typedef {Section["findings"][number]} Finding */
import { get } from "../api.js";
import { archive, labelField } from "../archive.js";
import { edit } from "../edits.js";
import { card, placeOf, tellingPaths } from "../ui/card.js";
import { button } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";

/** @type {[NonNullable<Finding["verdict"]>, verb: string, doing: string, tone: string][]} */
const VERDICTS = [
  ["confirmed", "Confirm", "confirming", "like"],
  ["dismissed", "Dismiss", "dismissing", "unlike"],
];
const MORE_CARDS = 48;
/** @type {WeakMap<Finding, () => void>} Shows a finding's verdict in the row that it has now. */
const showing = new WeakMap();

/**
 * @param {Finding} finding
 * @param {Report} report
 * @param {Section} section
 */
export function findingRow(finding, { label, across }, section) {
  const { kind, about, images, source, hits, evidence } = finding;
  const [actions, cards] = [h("div", { class: "row" }), h("div", { class: "cards", tabindex: -1 })];
  const text = hits.length ? finding.summary : `The file ${finding.name}: ${finding.summary}`;
  const field = kind === "mislabelled" || kind === "conflict" ? label : across;
  const subject = `a finding on ${hits.length ? placeOf(hits[0]) : finding.name}`;

  /** @param {Finding["verdict"]} verdict */
  function note(verdict) {
    section.open += Number(!verdict) - Number(!finding.verdict);
    finding.verdict = verdict;
    showing.get(finding)?.();
  }

  /**
   * @param {string} name
   * @param {Finding["verdict"]} verdict
   * @param {Required<Pick<Change, "run" | "follow">>} [mend]
   */
  function judge(name, verdict, mend) {
    const before = finding.verdict;
    const follow = (/** @type {boolean} */ inForce) => {
      mend?.follow(inForce);
      note(inForce ? verdict : before);
    };
    return edit({
      name,
      key: `verdict ${kind} ${source} ${images}`,
      href: location.hash,
      aside: !mend,
      follow,
      async run(send) {
        await mend?.run(send);
        await send("PUT", "audit/verdict", { kind, about, images, source, verdict });
        follow(true);
      },
    });
  }

  /** @param {{likelier: string, images: number[]}} details */
  function relabel({ likelier, images: all }) {
    const [{ fields }, name] = [hits[0], String(label)];
    const before = fields[name];
    return judge(`setting ${name} to ${likelier} on ${placeOf(hits[0])}`, "confirmed", {
      run: (send) => send("POST", "labels", { images: all, values: { [name]: likelier } }),
      follow: (inForce) => (fields[name] = inForce ? likelier : before),
    });
  }

  function showVerdict() {
    const held = finding.verdict;
    element.classList.toggle("dismissed", held === "dismissed");
    if (archive.read_only) return fill(actions, held && h("span", { class: "badge" }, held));
    const details = /** @type {any} */ (hits[0]?.details);
    fill(
      actions,
      VERDICTS.map(([verdict, verb, doing, tone]) =>
        button(
          verb,
          () =>
            held === verdict
              ? judge(`reopening ${subject}`, null)
              : judge(`${doing} ${subject}`, verdict),
          {
            class: tone,
            "aria-pressed": held === verdict,
          },
        ),
      ),
      details?.likelier &&
        (hits[0].fields[String(label)] === details.likelier
          ? h("span", { class: "badge" }, `Changed to ${details.likelier}`)
          : button(`Change to ${details.likelier}`, () => relabel(details))),
    );
  }

  async function showMore() {
    const hidden = images.filter((id) => !hits.some((hit) => hit.id === id));
    hits.push(...(await Promise.all(hidden.slice(0, MORE_CARDS).map((id) => get(`images/${id}`)))));
    showCards();
  }

  function showCards() {
    const paths = tellingPaths([...hits, ...evidence]);
    /** @type {(item: Hit, index: number) => HTMLElement} */
    const picture = (item, index) => {
      const corner = field && field !== labelField ? item.fields[field] : null;
      const path = h(
        "p",
        { class: "path", title: item.path },
        paths[index],
        item.frame > 0 && `, slice ${item.frame + 1}`,
      );
      return card(item, { corner, footer: path });
    };
    const left = images.length - hits.length;
    fill(
      cards,
      hits.map(picture),
      left > 0 &&
        button(
          `Show ${counted(Math.min(left, MORE_CARDS), "more image")}${left > MORE_CARDS ? ` of ${left}` : ""}`,
          showMore,
        ),
      evidence.length > 0 && h("p", { class: "quiet" }, "looks like"),
      evidence.map((item, index) => picture(item, hits.length + index)),
    );
  }

  const element = h(
    "section",
    { class: "finding" },
    h("header", {}, h("p", {}, text[0].toUpperCase() + text.slice(1)), actions),
    cards,
  );
  showing.set(finding, () => (showVerdict(), showCards()));
  showVerdict();
  showCards();
  return element;
}

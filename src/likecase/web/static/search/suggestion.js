/** @import { Hit, Suggestion } from "../types.js" */
import { changed } from "../address.js";
import { post, turns } from "../api.js";
import { labelField } from "../archive.js";
import { labelOf, nameOf, picture, tag } from "../ui/card.js";
import { colourOf } from "../ui/colours.js";
import { fill, h } from "../ui/dom.js";
import { messageOf } from "../ui/notices.js";
import { subjectBody } from "./query.js";

const SHOWN_EVIDENCE = 7;

/** What the nearest other patients vote for, and who they are. */
export class SuggestionBar {
  element = h("section", { class: "suggestion", "aria-label": "Suggested label" });
  /** @type {Hit[]} */ evidence = [];
  #asked = "";
  #turn = turns();

  /** @param {URLSearchParams} params */
  async show(params) {
    const body = { ...subjectBody(params), field: labelField, series: params.has("series") };
    this.element.hidden = !labelField;
    if (this.element.hidden || JSON.stringify(body) === this.#asked) return;
    this.#asked = JSON.stringify(body);
    const isLatest = this.#turn();
    const heading = h("h3", {}, `Suggested ${labelField}`);
    fill(
      this.element,
      h("div", {}, heading, h("p", { class: "quiet" }, "Asking the nearest other patients…")),
    );
    /** @type {Omit<Suggestion, "field">} */
    const { value, confidence, reason, votes, evidence } = await post("suggest", body).catch(
      (error) => ({
        value: null,
        confidence: 0,
        reason: messageOf(error),
        votes: [],
        evidence: [],
      }),
    );
    if (!isLatest()) return;
    this.evidence = evidence;
    this.element.classList.toggle("abstains", value === null);
    const verdict =
      value === null
        ? h("p", { class: "quiet", title: reason }, `No suggestion (${reason})`)
        : h("p", { title: reason }, tag(value), h("span", {}, `${percent(confidence)} confidence`));
    const shares = votes.map(([label, share]) =>
      h("span", {
        title: `${label}: ${percent(share)}`,
        "--label": colourOf(label),
        "--share": share,
      }),
    );
    fill(
      this.element,
      h("div", {}, heading, verdict, value !== null && h("div", { class: "votes" }, shares)),
      evidence.slice(0, SHOWN_EVIDENCE).map(witness),
    );
  }
}

/** @param {Hit} item */
function witness(item) {
  const label = labelOf(item) ?? "";
  const title = `Compare with ${nameOf(item)}: ${label}`;
  const onclick = () => location.assign(changed({ hit: item.id }));
  return h(
    "button",
    { class: "witness", title, "aria-label": title, "--label": colourOf(label), onclick },
    picture(item),
  );
}

/**
 * Rounded down, so that nothing short of certainty reads as 100%.
 * @param {number} share
 */
const percent = (share) => `${Math.floor(100 * share)}%`;

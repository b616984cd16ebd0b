// Searching by words: the box, a report's line with its marks, and the findings among hits.

/** @import { Finding, Hit } from "../types.js" */
import { change, current, link } from "../address.js";
import { post, turns } from "../api.js";
import { button, input } from "./controls.js";
import { fill, h } from "./dom.js";

const HELP = 'Such as: pleural effusion, "free air" OR abscess, fracture NOT rib, no pneumothorax';

/** Words go beside the image that is being searched with, or else search by themselves. */
export function wordsBox() {
  const box = input("Search reports", {
    type: "search",
    class: "report-search",
    placeholder: "Search reports",
    title: HELP,
  });
  const ask = () => {
    const text = box.value.trim();
    if (current().screen === "search") change({ text, hit: null, k: null });
    else if (text) location.assign(link("search", { text }));
  };
  box.addEventListener("keydown", ({ key }) => key === "Enter" && ask());
  box.addEventListener("input", () => box.value || ask());
  const follow = () => {
    const { screen, params } = current();
    box.value = (screen === "search" && params.get("text")) || "";
  };
  addEventListener("hashchange", follow);
  follow();
  return box;
}

/** @param {URLSearchParams} params */
export const isWordsAlone = (params) =>
  params.has("text") && !params.has("image") && !params.has("upload");

/** @param {number} image */
export const caseLink = (image) => link("case", { image });

/**
 * Returns a snippet with what is in its square brackets marked.
 * @param {string} snippet
 */
export const marked = (snippet) =>
  snippet.split(/[[\]]/).map((part, index) => (index % 2 ? h("mark", {}, part) : part));

/**
 * Drops the start of a snippet whose match a narrow card would cut off.
 * @param {string} snippet
 */
export const leading = (snippet) => snippet.replace(/^[^[]{12,} (?=[^[]{16,}\[)/, "…");

export class FindingsBar {
  element = h("section", { class: "commoner", "aria-label": "Commoner findings", hidden: true });
  #turn = turns();

  /** @param {Hit[]} hits */
  async show(hits) {
    const isLatest = this.#turn();
    const images = hits.filter(({ details }) => details.snippet).map(({ id }) => id);
    const findings = images.length > 1 ? await post("findings", { images }) : [];
    if (isLatest()) this.#fill(findings, hits);
  }

  /** @type {(findings: Finding[], hits: Hit[], open?: Finding) => void} */
  #fill(findings, hits, open) {
    this.element.hidden = !findings.length;
    const chips = findings.map((finding) =>
      button(
        `${finding.name} ${finding.cases}/${finding.of}`,
        () => this.#fill(findings, hits, finding === open ? undefined : finding),
        { "aria-label": finding.name, "aria-pressed": finding === open, title: shareOf(finding) },
      ),
    );
    const sentences = hits.flatMap(({ id }, index) => {
      const sentence = open?.sentences[id];
      const hit = h("a", { href: caseLink(id) }, `Hit ${index + 1}`);
      return sentence ? [h("li", {}, hit, h("span", {}, marked(sentence)))] : [];
    });
    fill(
      this.element,
      h("div", { class: "row" }, h("span", { class: "quiet" }, "Commoner in these reports"), chips),
      open && [h("p", { class: "quiet" }, shareOf(open)), h("ol", {}, sentences)],
    );
  }
}

/** @param {Finding} finding */
const shareOf = ({ cases, of, in_archive: share }) =>
  `In ${cases} of these ${of} reports, against ${(100 * share).toPrecision(2)}% of the archive's.`;

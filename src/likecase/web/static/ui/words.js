// Searching by words: the box, a report's line with its marks, and the findings among hits.

/** @import { Finding, Hit } from "../types.js" */
import { link } from "../address.js";
import { post } from "../api.js";
import { Remote } from "../remote.js";
import { Search } from "../search/state.js";
import { button, input } from "./controls.js";
import { h, update } from "./dom.js";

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
    if (text || Search.now.text) Search.now.with({ text, k: null }).go();
  };
  box.addEventListener("keydown", ({ key }) => key === "Enter" && ask());
  box.addEventListener("input", () => box.value || ask());
  const follow = () => (box.value = Search.now.text ?? "");
  addEventListener("hashchange", follow);
  follow();
  return box;
}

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
  /** @type {Remote<Finding[]>} */
  #findings = new Remote();
  /** @type {string | null} The finding whose sentences are listed. */
  #open = null;

  /** @param {Hit[]} hits */
  show(hits) {
    const images = hits.filter(({ details }) => details.snippet).map(({ id }) => id);
    const fetch = async () => (images.length > 1 ? post("findings", { images }) : []);
    const findings = this.#findings.want(images, fetch) ?? [];
    const open = findings.find(({ name }) => name === this.#open);
    this.element.hidden = !findings.length;
    /** @param {Finding} finding */
    const chip = (finding) => {
      const toggle = () => {
        this.#open = finding === open ? null : finding.name;
        this.show(hits);
      };
      const attributes = {
        "aria-pressed": finding === open,
        title: shareOf(finding),
      };
      return button(`${finding.name} ${finding.cases}/${finding.of}`, toggle, attributes);
    };
    /** @type {(hit: Hit, index: number) => HTMLElement | ""} */
    const line = ({ id }, index) => {
      const sentence = open?.sentences[id] ?? "";
      const hit = h("a", { href: caseLink(id) }, `Hit ${index + 1}`);
      return sentence && h("li", {}, hit, h("span", {}, marked(sentence)));
    };
    update(this.element, [images, findings, this.#open], () => [
      h(
        "div",
        { class: "row" },
        h("span", { class: "quiet" }, "Commoner in these reports"),
        findings.map(chip),
      ),
      open && [h("p", { class: "quiet" }, shareOf(open)), h("ol", {}, hits.map(line))],
    ]);
  }
}

/** @param {Finding} finding */
const shareOf = ({ cases, of, in_archive: share }) =>
  `In ${cases} of these ${of} reports, against ${(100 * share).toPrecision(2)}% of the archive's.`;

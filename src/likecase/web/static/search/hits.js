// The hits as cards, and marking them like or unlike.

/** @import { Hit } from "../types.js" */
/** @import { Member } from "./members.js" */
import { change, current } from "../address.js";
import { thumbnailOf } from "../api.js";
import { archive } from "../archive.js";
import { card, summaryOf } from "../ui/card.js";
import { button, iconButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { offerToSave } from "../ui/save.js";
import { isWordsAlone } from "../ui/words.js";
import { takesFeedback } from "./options.js";
import { exampleOf, searchLink, subjectOf } from "./query.js";

const VERDICTS = /** @type {const} */ (["like", "unlike"]);

/** A person accepts or rejects a box that was found in an image without outlines. */
export class Review extends Event {
  /**
   * @param {Hit} hit
   * @param {boolean} accepted
   */
  constructor(hit, accepted) {
    super("review");
    this.hit = hit;
    this.accepted = accepted;
  }
}

/**
 * Tells a box that the search has found from an outline, and from the query's own.
 * @param {Hit} hit
 */
export const isFound = (hit) => Boolean(hit.box && hit.heat && !hit.region && !hit.exact);

/**
 * @param {Hit} hit
 * @param {number} rank From 1.
 * @param {URLSearchParams} params
 * @param {Member} [member] The archive that holds it, in a federation.
 */
export function hitCard(hit, rank, params, member) {
  const href = searchLink(params.has("series") ? { image: hit.id, series: 1 } : subjectOf(hit));
  const footer = !hit.archive && [
    !isWordsAlone(params) &&
      button("Compare", () => change({ hit: hit.id }), {
        class: "bare compare",
        "aria-label": `Compare with hit ${rank}`,
      }),
    ...verdictButtons(hit, `hit ${rank}`, params),
    !archive.read_only && iconButton("save", `Save hit ${rank}`, () => offerToSave(hit.id)),
  ];
  const figure = h("span", { class: "distance", title: "Distance" }, hit.distance.toFixed(3));
  return card(hit, { href, corner: rank, figure, footer, text: summaryOf(hit), member });
}

/**
 * @param {Hit} hit
 * @param {string} name
 * @param {URLSearchParams} params
 */
export function verdictButtons(hit, name, params) {
  if (isFound(hit) && takesFeedback(params) && !archive.read_only)
    return /** @type {const} */ ([
      ["accept", `Accept the box in ${name} as a region (A)`, true],
      ["close", `Reject the box in ${name} (X)`, false],
    ]).map(([symbol, label, accepted]) =>
      iconButton(
        symbol,
        label,
        () => document.querySelector(".screen.search")?.dispatchEvent(new Review(hit, accepted)),
        { class: `bare ${accepted ? "like" : "unlike"}` },
      ),
    );
  return (takesFeedback(params) ? VERDICTS : []).map((verdict) =>
    iconButton(
      verdict,
      `${verdict === "like" ? "More" : "Less"} like ${name}`,
      () => judge(hit, verdict),
      {
        class: `bare ${verdict}`,
        "aria-pressed": params.getAll(verdict).some((example) => parseInt(example) === hit.id),
      },
    ),
  );
}

/**
 * Marks a hit, or takes the mark back.
 * @param {Hit} hit
 * @param {"like" | "unlike"} verdict
 */
export function judge(hit, verdict) {
  const { params } = current();
  const others = without(params, hit.id);
  const marked = others[verdict].length < params.getAll(verdict).length;
  change({ ...others, [verdict]: marked ? others[verdict] : [...others[verdict], exampleOf(hit)] });
}

/**
 * The marked hits, which may no longer be among those shown.
 * @param {URLSearchParams} params
 */
export function verdictChips(params) {
  return VERDICTS.flatMap((verdict) =>
    params.getAll(verdict).map((example) => {
      const id = parseInt(example);
      const label = `Take back ${verdict} of image ${id}`;
      const attributes = { class: `verdict ${verdict}`, title: label, "aria-label": label };
      const onclick = () => change(without(params, id));
      return h(
        "button",
        { ...attributes, onclick },
        h("img", { src: thumbnailOf(id), alt: "" }),
        icon(verdict),
      );
    }),
  );
}

/**
 * @param {URLSearchParams} params
 * @param {number} id
 */
function without(params, id) {
  const [like, unlike] = VERDICTS.map((verdict) =>
    params.getAll(verdict).filter((example) => parseInt(example) !== id),
  );
  return { like, unlike };
}

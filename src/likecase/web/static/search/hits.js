// The hits as cards, and marking them like or unlike.

/** @import { Box, Hit } from "../types.js" */
/** @import { Member } from "./members.js" */
import { link } from "../address.js";
import { get, thumbnailOf } from "../api.js";
import { archive } from "../archive.js";
import { edit, unsaved } from "../edits.js";
import { card, placeOf, summaryOf } from "../ui/card.js";
import { button, iconButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { offerToSave } from "../ui/save.js";
import { exampleOf, revise, Search, subjectOf } from "./state.js";

const VERDICTS = /** @type {const} */ (["like", "unlike"]);
/** @type {string | null} The found box that was last given a verdict, until the hits have followed. */
let reviewed = null;

/**
 * Tells a box that the search has found from an outline, and from the query's own.
 * @param {Hit} hit
 */
export const isFound = (hit) => Boolean(hit.box && hit.heat && !hit.region && !hit.exact);

/** @type {(hit: Hit, search: Search) => string} Returns a link that searches with a hit. */
export const linkOf = (hit, search) =>
  search.about(search.isSeries ? { image: hit.id, series: 1 } : subjectOf(hit)).href;

/**
 * @param {Hit} hit
 * @param {number} rank From 1.
 * @param {Search} search
 * @param {Member} [member] The archive that holds it, in a federation.
 */
export function hitCard(hit, rank, search, member) {
  const href = linkOf(hit, search);
  const footer = !hit.archive && [
    search.hasImage &&
      button("Compare", () => revise({ hit: hit.id }), {
        class: "bare compare",
        "aria-label": `Compare with hit ${rank}`,
      }),
    ...verdictButtons(hit, `hit ${rank}`, search),
    !archive.read_only && iconButton("save", `Save hit ${rank}`, () => offerToSave(hit)),
  ];
  const figure = h("span", { class: "distance", title: "Distance" }, hit.distance.toFixed(3));
  return card(hit, { href, corner: rank, figure, footer, text: summaryOf(hit), member });
}

/**
 * @param {Hit} hit
 * @param {string} name
 * @param {Search} search
 */
export function verdictButtons(hit, name, search) {
  if (!search.takesFeedback) return [];
  if (isFound(hit) && !archive.read_only)
    return [
      iconButton("accept", `Accept the box in ${name} as a region (A)`, () => review(hit, true), {
        class: "bare like",
      }),
      iconButton("close", `Reject the box in ${name} (X)`, () => review(hit, false), {
        class: "bare unlike",
      }),
    ];
  return VERDICTS.map((verdict) =>
    iconButton(
      verdict,
      `${verdict === "like" ? "More" : "Less"} like ${name}`,
      () => judge(hit, verdict),
      {
        class: `bare ${verdict}`,
        "aria-pressed": search.marked(verdict).includes(hit.id),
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
  const others = marksWithout(hit.id);
  const marked = others[verdict].length < Search.now.getAll(verdict).length;
  revise({ ...others, [verdict]: marked ? others[verdict] : [...others[verdict], exampleOf(hit)] });
}

/**
 * Accepts a found box as a region with the label of the query's, or rejects it. Either teaches.
 * @param {Hit} hit
 * @param {boolean} accepted
 */
export async function review(hit, accepted) {
  const search = Search.now;
  const [example, verdict] = [exampleOf(hit), VERDICTS[Number(!accepted)]];
  const key = `box ${example}`;
  const isOpen = !search.getAll(verdict).includes(example) && unsaved(key)?.state !== "saving";
  if (!isFound(hit) || !search.takesFeedback || !isOpen || (accepted && archive.read_only)) return;
  const teach = () => {
    if (JSON.stringify(Search.now.subject) !== JSON.stringify(search.subject)) return;
    reviewed = example;
    revise({ [verdict]: [...Search.now.getAll(verdict), example] });
  };
  if (!accepted) return teach();
  await edit({
    name: `accepting a box on ${placeOf(hit)}`,
    key,
    href: link("search", { image: hit.id }),
    async run(send) {
      const { region } = search.subject;
      const label = region ? (await get(`regions/${region}`)).label : null;
      await send("POST", `images/${hit.id}/regions`, { box: /** @type {Box} */ (hit.box), label });
      teach();
    },
  });
}

/**
 * Tells, once, that a search is the first since a found box was given a verdict.
 * @param {Search} search
 */
export function takeReviewed(search) {
  const isMarked = VERDICTS.some((verdict) => search.getAll(verdict).includes(reviewed ?? ""));
  if (!isMarked || unsaved(`box ${reviewed}`)) return false;
  reviewed = null;
  return true;
}

/**
 * The marked hits, which may no longer be among those shown.
 * @param {Search} search
 */
export function verdictChips(search) {
  return VERDICTS.flatMap((verdict) =>
    search.marked(verdict).map((id) => {
      const label = `Take back ${verdict} of image ${id}`;
      const attributes = { class: `verdict ${verdict}`, title: label, "aria-label": label };
      const onclick = () => revise(marksWithout(id));
      return h(
        "button",
        { ...attributes, onclick },
        h("img", { src: thumbnailOf(id), alt: "" }),
        icon(verdict),
      );
    }),
  );
}

/** @param {number} id */
function marksWithout(id) {
  const [like, unlike] = VERDICTS.map((verdict) =>
    Search.now.getAll(verdict).filter((example) => parseInt(example) !== id),
  );
  return { like, unlike };
}

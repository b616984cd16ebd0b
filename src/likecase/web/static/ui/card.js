// An image as a card. Its picture is a link, which searches with it.

/** @import { Hit, Value } from "../types.js" */
/** @import { Member } from "../search/members.js" */
/** @import { Child } from "./dom.js" */
import { params, thumbnailOf } from "../api.js";
import { byInterest, labelField } from "../archive.js";
import { searchLink } from "../search/state.js";
import { extentOf, uprightOf } from "../viewer/geometry.js";
import { matchMarks } from "../viewer/marks.js";
import { colourOf } from "./colours.js";
import { h, svg } from "./dom.js";
import { caseLink, leading, marked } from "./words.js";

const TELLING = ["modality", "body_part", "view", "description", "age", "sex", "date"];

/**
 * @param {Hit} item
 * @param {{corner?: Child, figure?: Child, text?: string, footer?: Child, href?: string, member?: Member}} [parts]
 */
export function card(item, { corner, figure, text = describe(item), footer, href, member } = {}) {
  const label = labelOf(item);
  const labelled = label !== undefined;
  const { snippet, assertion } = item.details;
  const badges = [
    item.exact && "exact",
    item.weak && "weak match",
    assertion !== "affirmed" && assertion,
    item.missing && item.view && "original is gone",
    item.size_mm && `${Math.round(item.size_mm)} mm`,
  ].map((badge) => badge && h("span", {}, badge));
  // Another archive's id means another image here, so its hit leads only to its own server.
  const there = member?.address && {
    href: `${member.address}/${caseLink(item.id)}`,
    target: "_blank",
    rel: "noreferrer",
    title: `Open the case at ${member.name}`,
  };
  const here = {
    href: href ?? searchLink({ image: item.id }),
    title: "Search with this",
  };
  const link = { class: "picture", ...(item.archive ? there || { tabindex: 0 } : here) };
  const fields = Object.entries(item.fields)
    .filter(([name]) => name !== "report")
    .map((field) => field.join(": "));
  return h(
    "article",
    {
      class: item.weak ? "card weak" : "card",
      "data-id": item.archive ? null : item.id,
      "--label": labelled && !item.weak ? colourOf(label) : null,
    },
    h(
      "a",
      link,
      h(
        "span",
        { class: "unseen" },
        item.archive ? `Image ${item.id} at ${item.archive}` : `Search with image ${item.id}`,
      ),
      picture(item),
      corner && h("span", { class: "corner" }, corner),
      h("span", { class: "badges" }, badges),
    ),
    h(
      "div",
      { class: "caption", title: [text, ...fields].join("\n") },
      h("div", {}, labelled ? tag(label) : h("p", {}, nameOf(item)), figure),
      h("p", { class: "quiet" }, [labelled && nameOf(item), text].filter(Boolean).join(" · ")),
    ),
    snippet && h("p", { class: "snippet", title: snippet }, marked(leading(snippet))),
    !item.archive &&
      h(
        "a",
        {
          class: "open-case",
          href: caseLink(item.id),
          "aria-label": `Open the case of image ${item.id}`,
        },
        "Case",
      ),
    member && h("p", { class: "member", title: `${member.name}, image ${item.id}` }, member.name),
    footer && h("footer", {}, footer),
  );
}

/**
 * The thumbnail, with what matched drawn over it.
 * @param {Hit} item
 */
export function picture(item) {
  if (!item.view) return h("span", { class: "quiet" }, "No picture");
  const [width, height] = extentOf(item.view);
  const href = item.archive
    ? `/api/members/thumbnail?${params({ member: item.archive, image: item.id })}`
    : thumbnailOf(item.id);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true },
    svg("image", { href, width, height, preserveAspectRatio: "none" }),
    svg("g", { transform: String(uprightOf(item.view)) }, matchMarks(item)),
  );
}

/**
 * A server that only fronts others has no label field, so a hit shows its own likeliest.
 * @param {Hit} item
 * @returns {Value | undefined}
 */
export function labelOf({ fields, archive }) {
  if (labelField || !archive) return fields[labelField];
  const [first] = Object.keys(fields).sort(byInterest);
  return first && byInterest(first, "") < 0 ? fields[first] : undefined;
}

/**
 * A label in its colour. Of a class such as head/brain/glioma, the end says most.
 * @param {Value} label
 */
export function tag(label) {
  const text =
    (labelField || "class") === "class" ? String(label).split("/").slice(-2).join(" ") : label;
  return h("span", { class: "tag", title: label, "--label": colourOf(label) }, text);
}

/** @param {Hit} item */
export const nameOf = (item) => String(item.fields.patient ?? fileOf(item));

/** @param {Hit} item */
export const fileOf = (item) => item.path.split(/[\\/]/).at(-1) ?? "";

/**
 * Names an image in a sentence.
 * @param {Hit} item
 */
export const placeOf = (item) => {
  const parts = new Set([nameOf(item), fileOf(item), item.frame > 0 && `slice ${item.frame + 1}`]);
  return [...parts].filter(Boolean).join(", ");
};

/**
 * Returns for each image as much of the end of its path as tells it from the others, folder and all.
 * @param {Hit[]} items
 */
export function tellingPaths(items) {
  const paths = items.map(({ path }) => path.split(/[\\/]/));
  const different = new Set(items.map(({ path }) => path)).size;
  const ends = (/** @type {number} */ count) => paths.map((parts) => parts.slice(-count).join("/"));
  let count = 2;
  while (new Set(ends(count)).size < different && paths.some(({ length }) => length > count))
    count++;
  return ends(count);
}

/**
 * What the method says of a hit. Slices count from 1 here, as they do in the viewer.
 * @param {Hit} hit
 */
export function summaryOf({ details: { slices, summary, when } }) {
  if (!slices?.length || when !== undefined) return summary;
  const ends = new Set([slices[0], slices[slices.length - 1]].map(([, , index]) => index + 1));
  return `${ends.size > 1 ? "slices" : "slice"} ${[...ends].join(" to ")}`;
}

/** @param {Hit} item */
export function describe(item) {
  const values = TELLING.filter((name) => name !== labelField).map((name) => item.fields[name]);
  const told = values.filter((value) => value !== undefined).join(" · ");
  return told || String(item.fields.patient ? fileOf(item) : (item.fields.plane ?? ""));
}

/**
 * Moves the focus among the pictures of a grid, to the nearest in an arrow key's direction.
 * @param {KeyboardEvent} event
 */
export function moveFocus({ key, target }) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[key];
  const own = target instanceof Element && target.closest(".card");
  if (!step || !own || !own.parentElement) return false;
  const cards = [...own.parentElement.children];
  const columns = getComputedStyle(own.parentElement).gridTemplateColumns.split(" ").length;
  const next = cards[cards.indexOf(own) + step * (/Up|Down/.test(key) ? columns : 1)];
  next?.querySelector("a")?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
  return true;
}

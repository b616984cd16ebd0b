/** @import { Group, Page, Query, Screen } from "../types.js" */
import { change, changed } from "../address.js";
import { get, turns } from "../api.js";
import { archive, labelField } from "../archive.js";
import { card, moveFocus } from "../ui/card.js";
import { button, segmented } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";
import { equals, filterBar, filters } from "../ui/filters.js";
import { failure, loading, notice } from "../ui/notices.js";
import { facetList } from "./facets.js";
import { Grid } from "./grid.js";

const UNITS = { patient: "Patients", series: "Series", image: "Images" };
const PAGE = 120;

/** @returns {Screen} */
export function browseScreen() {
  const grid = new Grid();
  const facets = h("aside", { class: "facets", "aria-label": "Fields" });
  const bar = h("div", { class: "bar" });
  const total = h("span", { class: "quiet", role: "status" });
  const message = h("div", { class: "message" });
  const element = h(
    "div",
    { class: "screen sided" },
    facets,
    h("section", {}, bar, h("div", { class: "body" }, grid.element, message)),
  );
  const turn = turns();
  let shown = { address: "", archive, labelField };

  /** @param {URLSearchParams} params */
  async function show(params) {
    const per = /** @type {Query<"images">["per"] & string} */ (params.get("per") ?? "series");
    const where = filters();
    const moved = location.hash !== shown.address;
    if (!moved && archive === shown.archive) return;
    if (labelField !== shown.labelField) grid.repaint();
    shown = { address: location.hash, archive, labelField };
    const isLatest = turn();
    if (moved) {
      fill(
        bar,
        segmented(UNITS, per, (unit) => change({ per: unit })),
        filterBar(),
        total,
      );
      fill(message, loading("Loading…"));
    }
    get("facets", { where }).then(
      (found) => isLatest() && fill(facets, facetList(found)),
      () => {},
    );
    /** @param {number} after */
    const fetch = (after) => get("images", { per, where, after, limit: PAGE });
    try {
      /** @type {Page} */
      const first = await fetch(0);
      if (!isLatest()) return;
      const others = where.length
        ? []
        : [counted(archive.patients, "patient"), counted(archive.series, "series")];
      total.textContent = [...others, counted(first.images, "image")].join(" · ");
      fill(message, !first.groups.length && emptiness(where));
      if (moved || !grid.isScrolled) grid.open(first, fetch, (group) => groupCard(group, per));
    } catch (error) {
      if (isLatest()) fill(message, failure(error, where.length > 0 && clearButton()));
    }
  }

  return { element, show, key: moveFocus };
}

/**
 * @param {Group} group
 * @param {string} per
 */
function groupCard({ cover, images, series }, per) {
  const { patient, issuer } = cover.fields;
  const corner =
    per === "image"
      ? cover.frame > 0 && `slice ${cover.frame + 1}`
      : images > 1 && counted(images, "image");
  if (per !== "patient" || patient === undefined) return card(cover, { corner });
  const own = [
    equals("patient", patient),
    ...(issuer === undefined ? [] : [equals("issuer", issuer)]),
  ];
  const others = filters().filter((filter) => !/^(patient|issuer)\b/.test(filter));
  const href = changed({ per: "series", where: [...others, ...own] });
  return card(cover, { corner, figure: h("a", { href }, counted(series, "series")) });
}

/** @param {string[]} where */
function emptiness(where) {
  if (where.length)
    return notice(
      "No image passes these filters",
      "Take one away, or clear them all.",
      clearButton(),
    );
  const advice =
    "Images appear here as they are indexed. To index a folder, run: likecase serve FOLDER";
  return notice("The archive is empty so far", advice);
}

const clearButton = () => button("Clear the filters", () => change({ where: null }));

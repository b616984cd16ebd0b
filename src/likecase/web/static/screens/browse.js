// The archive as cards of patients, series or images, with each field's values to filter by.

/** @import { Facet, Group, Reply, Screen } from "../types.js" */
/** @typedef {Reply<"GET", "totals">} Totals */
import { change, changed } from "../address.js";
import { get } from "../api.js";
import { indexing, labelField } from "../archive.js";
import { Remote } from "../remote.js";
import { card, moveFocus } from "../ui/card.js";
import { button, segmented } from "../ui/controls.js";
import { counted, h, update } from "../ui/dom.js";
import { equals, FilterBar, filters } from "../ui/filters.js";
import { caution, failure, loading, messageOf, notice } from "../ui/notices.js";
import { facetList } from "./facets.js";
import { Grid } from "./grid.js";

const UNITS = { patient: "Patients", series: "Series", image: "Images" };

/** @returns {Screen} */
export function browseScreen() {
  const [grid, filterBar] = [new Grid(groupCard), new FilterBar()];
  const side = h("aside", { class: "facets side", "aria-label": "Fields", tabindex: -1 });
  const units = h("span", { class: "contents" });
  const total = h("span", { role: "status" });
  const cautions = h("div", { class: "cautions" });
  const message = h("div", { class: "message" });
  const element = h(
    "div",
    { class: "screen sided" },
    h(
      "section",
      {},
      h("div", { class: "bar" }, units, filterBar.element),
      filterBar.advice,
      h("p", { class: "lead" }, h("b", {}, "Click a picture to find others like it."), total),
      h("div", { class: "body" }, message, grid.element),
      cautions,
    ),
    side,
  );
  /** @type {Remote<Facet[]>} */ const facets = new Remote("archive");
  /** @type {Remote<Totals>} */ const totals = new Remote("archive");

  /** @param {URLSearchParams} params */
  function show(params) {
    const per = /** @type {keyof UNITS} */ (params.get("per") ?? "series");
    const where = filters();
    update(units, per, () => [segmented(UNITS, per, (unit) => change({ per: unit }))]);
    filterBar.show();
    grid.show(per, where);
    facets.want(where, (sending) => get("facets", { where }, sending));
    // Its room is kept until it has come, or else the cards would move under the pointer.
    side.ariaBusy = String(!facets.value && !facets.error);
    update(side, [facets.value, where, labelField], () => [facetList(facets.value ?? [])]);
    const counts = totals.want(where, (sending) => get("totals", { where }, sending));
    update(total, [counts, per], () => [counts && totalOf(counts, per)]);

    const [first, ...later] = grid.pages;
    const isEmpty = first.value?.groups.length === 0;
    element.classList.toggle("empty", !first.value || isEmpty);
    update(message, [!first.value, isEmpty, where, indexing.running, first.error], () => [
      first.error
        ? failure(first.error, first.again)
        : !first.value
          ? loading("Loading…")
          : isEmpty && emptiness(where),
    ]);
    const broken = later.find(({ error }) => error);
    update(cautions, [later.findIndex(({ error }) => error), where, per], () => [
      broken &&
        caution(
          `The rest could not be fetched. ${messageOf(broken.error)}`,
          button("Try again", broken.again),
        ),
    ]);
  }

  return { element, show, key: moveFocus };
}

/** @type {(totals: Totals, per: string) => string} */
function totalOf({ patients, series, images, series_without_patient: unknown }, per) {
  const [people, scans] = [counted(patients, "patient"), counted(unknown, "series")];
  const parts =
    per === "patient" && unknown
      ? [`${people}, and ${scans} without a patient id`]
      : [patients > 0 && people, counted(series, "series")];
  return [...parts, counted(images, "image")].filter(Boolean).join(" · ");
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
  if (per !== "patient") return card(cover, { corner });
  if (patient === undefined) return card(cover, { corner, text: "No patient id" });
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
  if (where.length) {
    const clear = button("Clear the filters", () => change({ where: null }));
    return notice("No image passes these filters", "Take one away, or clear them all.", clear);
  }
  const advice = indexing.running
    ? "Images appear here as they are indexed."
    : "Images appear here as they are indexed. To index a folder, run: likecase serve FOLDER";
  return notice("The archive is empty so far", advice);
}

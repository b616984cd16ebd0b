// The archive as points, with what looks alike close together.

/** @import { Reply, Screen } from "../types.js" */
/** @typedef {NonNullable<Reply<"GET", "map">["points"]>} Points */
import { change } from "../address.js";
import { get, turns } from "../api.js";
import { archive, labelField } from "../archive.js";
import { colourOf } from "../ui/colours.js";
import { button, iconButton, segmented, select } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";
import { filterBar, filters } from "../ui/filters.js";
import { failure, loading, notice } from "../ui/notices.js";
import { plot } from "./map-plot.js";
import { selectionPanel } from "./map-selection.js";

const HINT =
  "Draw around points to select them; Shift adds. Scroll to zoom, and drag with the right button to move.";
const GREY = "#5b646d";

/** @returns {Screen} */
export function mapScreen() {
  const bar = h("div", { class: "bar" });
  const message = h("div", { class: "message" });
  const legend = h("div", { class: "legend", role: "group", "aria-label": "Legend" });
  const hint = h("p", { class: "hint quiet" });
  const side = h("aside", { class: "selection", "aria-label": "Selection" });
  const turn = turns();
  let series = false;
  let shown = "";
  let laidOut = "";
  const points = plot(showSelection);
  const stage = h("div", { class: "stage-of-map" }, message, points.element, legend, hint);
  const element = h("div", { class: "screen map" }, bar, h("div", { class: "body" }, stage, side));

  /** @param {number[]} ids */
  function showSelection(ids) {
    const relabelled = (/** @type {string} */ field) => {
      shown = "";
      change({ colour: field });
    };
    fill(side, ids.length > 0 && selectionPanel(ids, series, relabelled, points.clear));
  }

  /** @param {URLSearchParams} params */
  async function show(params) {
    const per = params.get("per") ?? (archive.images > 4 * archive.series ? "series" : "image");
    const field = params.get("colour") ?? labelField;
    const scope = { series: per === "series", where: filters() };
    const layout = JSON.stringify([scope, archive.images]);
    if (layout + field === shown) return;
    shown = layout + field;
    series = scope.series;
    const isLatest = turn();
    const fields = Object.keys(archive.fields).filter((name) => name !== "report");
    fill(
      bar,
      segmented({ image: "Images", series: "Series" }, per, (chosen) => change({ per: chosen })),
      select("Colour by", field ? fields : ["", ...fields], field, (colour) => change({ colour })),
      filterBar(),
      iconButton("reset", "Show the whole map", points.fit),
    );
    if (layout !== laidOut) {
      points.clear();
      fill(message, loading("Laying out the map. A large archive takes a minute."));
    }
    try {
      /** @type {Points | null} */
      let found = null;
      while (isLatest() && !found) found = (await get("map", { ...scope, field: field || undefined })).points;
      if (!found || !isLatest()) return;
      showPoints(found, layout !== laidOut);
      laidOut = layout;
    } catch (error) {
      if (!isLatest()) return;
      shown = laidOut = "";
      fill(message, failure(error, button("Try again", () => show(params))));
    }
  }

  /** @type {(found: Points, isNew: boolean) => void} */
  function showPoints(found, isNew) {
    const { ids, classes, ordered } = found;
    const count = found.legend.length;
    const colours = found.legend.map((value, n) =>
      ordered ? `oklch(${0.55 + (0.37 * n) / count} 0.14 ${280 - (190 * n) / count})` : colourOf(value),
    );
    fill(message, !ids.length && notice("Nothing to show", "No image passes the filters."));
    points.show(found, [GREY, ...colours], isNew);
    const counts = new Array(count + 1).fill(0);
    for (const each of classes) counts[each + 1]++;
    const entries = ["no value", ...found.legend].map(
      (name, n) =>
        counts[n] > 0 &&
        count > 0 &&
        h(
          "button",
          {
            class: "bare",
            title: "Select these",
            "--label": colours[n - 1] ?? GREY,
            onclick: (/** @type {MouseEvent} */ event) => points.select((i) => classes[i] === n - 1, event.shiftKey),
          },
          h("span", {}, name),
          h("span", { class: "quiet" }, counts[n].toLocaleString("en")),
        ),
    );
    fill(legend, entries.slice(1), entries[0]);
    hint.textContent = `${counted(ids.length, series ? "series" : "image")}. ${HINT}`;
  }

  /** @param {KeyboardEvent} event */
  const key = (event) => points.key(event.key);

  return { element, show, key };
}

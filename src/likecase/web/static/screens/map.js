// The archive as points, with what looks alike close together.

/** @import { Reply, Screen } from "../types.js" */
/** @typedef {NonNullable<Reply<"GET", "map">["points"]>} Points */
import { change, changed, correct } from "../address.js";
import { get } from "../api.js";
import { archive, labelField, shortFields } from "../archive.js";
import { changedSince } from "../edits.js";
import { Remote } from "../remote.js";
import { colourOf } from "../ui/colours.js";
import { button, iconButton, segmented, select } from "../ui/controls.js";
import { counted, fill, h, update } from "../ui/dom.js";
import { FilterBar, filters } from "../ui/filters.js";
import { caution, failure, loading, notice } from "../ui/notices.js";
import { plot } from "./map-plot.js";
import { selectionPanel } from "./map-selection.js";

const HINT =
  "Draw around points to select them; Shift adds. Scroll or pinch to zoom; drag with the right button or two fingers to move.";
const GREY = "#5b646d";

/** @returns {Screen} */
export function mapScreen() {
  const [choices, filterBar] = [h("span", { class: "contents" }), new FilterBar()];
  const message = h("div", { class: "message" });
  const legend = h("div", { class: "legend", role: "group", "aria-label": "Legend" });
  const hint = h("p", { class: "hint quiet" });
  const side = h("aside", { class: "selection", "aria-label": "Selection" });
  const cautions = h("div", { class: "cautions" });
  /** @type {Remote<Points & {layout: string, isOld: () => boolean}>} */
  const map = new Remote("edits");
  /** @type {typeof map.value} */
  let shown = null;
  let series = false;
  const points = plot((ids) =>
    fill(side, ids.length > 0 && selectionPanel(ids, series, points.clear)),
  );
  const stage = h("div", { class: "stage-of-map" }, message, points.element, legend, hint);
  const bar = h(
    "div",
    { class: "bar" },
    choices,
    filterBar.element,
    iconButton("reset", "Show the whole map", points.fit),
  );
  const element = h(
    "div",
    { class: "screen map" },
    bar,
    filterBar.advice,
    h("div", { class: "body" }, stage, side),
    cautions,
  );

  /** @param {URLSearchParams} params */
  function show(params) {
    // Once it is in the URL, indexing cannot change it.
    const per = params.get("per");
    if (!per)
      return correct(changed({ per: archive.images > 4 * archive.series ? "series" : "image" }));
    const colour = params.get("colour") ?? "";
    const field = Object.hasOwn(archive.fields, colour) ? colour : labelField;
    const scope = { series: per === "series", where: filters() };
    const layout = JSON.stringify(scope);
    const fields = shortFields();
    update(choices, [per, fields, field], () => [
      segmented({ image: "Images", series: "Series" }, per, (chosen) => change({ per: chosen })),
      select("Colour by", field ? fields : [["", "Nothing"], ...fields], field, (chosen) =>
        change({ colour: chosen }),
      ),
    ]);
    filterBar.show();
    const found = map.want([scope, field], async (sending) => {
      const isOld = changedSince(archive.revision);
      for (;;) {
        const { points } = await get("map", { ...scope, field: field || undefined }, sending);
        if (points) return { ...points, layout, isOld };
      }
    });
    const isLaidOut = map.value?.layout === layout;
    update(message, [isLaidOut, found?.ids.length, map.error], () => {
      if (map.error) return [failure(map.error, map.again)];
      if (!isLaidOut) return [loading("Laying out the map. A large archive takes a minute.")];
      return [found?.ids.length === 0 && notice("Nothing to show", "No image passes the filters.")];
    });
    const isOld = !map.busy && found?.isOld();
    update(cautions, isOld, () => [
      isOld &&
        caution(
          "The archive has changed since this map was made.",
          button("Lay it out again", map.again),
        ),
    ]);
    if (!isLaidOut) points.clear();
    if (!found || found === shown) return;
    series = scope.series;
    showPoints(found, layout !== shown?.layout);
    shown = found;
  }

  /** @type {(found: Points, isNew: boolean) => void} */
  function showPoints(found, isNew) {
    const { ids, classes, ordered } = found;
    const count = found.legend.length;
    const colours = found.legend.map((value, n) =>
      ordered
        ? `oklch(${0.55 + (0.37 * n) / count} 0.14 ${280 - (190 * n) / count})`
        : colourOf(value),
    );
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
            onclick: (/** @type {MouseEvent} */ event) =>
              points.select((i) => classes[i] === n - 1, event.shiftKey),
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

// What is selected on the map, and the three things that can be done with it.

import { change, current } from "../address.js";
import { post, thumbnailOf } from "../api.js";
import { archive } from "../archive.js";
import { searchLink } from "../search/state.js";
import { button, iconButton } from "../ui/controls.js";
import { counted, h } from "../ui/dom.js";
import { filters } from "../ui/filters.js";
import { offerToLabel } from "../ui/label.js";
import { offerToSave } from "../ui/save.js";

const PICTURES = 48;
const EXAMPLES = 12;
const MOST_SAVED = 500;

/**
 * @param {number[]} ids
 * @param {boolean} series Whether each stands for its series.
 * @param {() => void} clear
 */
export function selectionPanel(ids, series, clear) {
  const what = counted(ids.length, series ? "series" : "image");
  const subject = (/** @type {number} */ image) => ({ image, series: series ? 1 : null });
  const [first, ...like] = spread(ids, EXAMPLES);
  const search = () => location.assign(searchLink({ ...subject(first), like: like.map(String) }));
  const where = filters();
  const tooMany = ids.length > MOST_SAVED;

  const label = () =>
    offerToLabel(what, async (send, field, value) => {
      const images = series ? await post("map/series", { images: ids }) : ids;
      await send("POST", "labels", { images, where, values: { [field]: value } });
      if (current().screen === "map") change({ colour: field });
    });

  const pictures = spread(ids, PICTURES).map((image) =>
    h(
      "a",
      { href: searchLink(subject(image)), title: "Search with this" },
      h("img", { src: thumbnailOf(image), alt: `Image ${image}`, loading: "lazy" }),
    ),
  );
  return [
    h(
      "header",
      {},
      h("h2", { class: "grow" }, `${what} selected`),
      iconButton("close", "Select nothing", clear),
    ),
    h(
      "div",
      { class: "row" },
      button("Find more like these", search, {
        class: "primary",
        title: ids.length > EXAMPLES ? `With ${EXAMPLES} of them as examples` : null,
      }),
      !archive.read_only && button("Label", label),
      !archive.read_only &&
        button("Save", () => offerToSave(ids), {
          disabled: tooMany,
          title: tooMany ? `At most ${MOST_SAVED} can be saved at once` : "Save to a collection",
        }),
    ),
    h("div", { class: "sample" }, pictures),
    ...(ids.length > PICTURES ? [h("p", { class: "quiet" }, `A sample of ${PICTURES}.`)] : []),
  ];
}

/** @type {(ids: number[], most: number) => number[]} */
const spread = (ids, most) =>
  ids.length <= most
    ? ids
    : Array.from({ length: most }, (_, n) => ids[Math.floor((n * ids.length) / most)]);

// What is selected on the map, and the three things that can be done with it.

import { post, thumbnailOf } from "../api.js";
import { archive, labelField, refresh } from "../archive.js";
import { searchLink } from "../search/query.js";
import { button, datalist, iconButton, input, labelled } from "../ui/controls.js";
import { counted, h } from "../ui/dom.js";
import { filters } from "../ui/filters.js";
import { ask, toast } from "../ui/notices.js";
import { offerToSave } from "../ui/save.js";

const PICTURES = 48;
const EXAMPLES = 12;
const MOST_SAVED = 500;

/**
 * @param {number[]} ids
 * @param {boolean} series Whether each stands for its series.
 * @param {(field: string) => void} relabelled
 * @param {() => void} clear
 */
export function selectionPanel(ids, series, relabelled, clear) {
  const what = counted(ids.length, series ? "series" : "image");
  const subject = (/** @type {number} */ image) => ({ image, series: series ? 1 : null });
  const [first, ...like] = spread(ids, EXAMPLES);
  const search = () => location.assign(searchLink({ ...subject(first), like: like.map(String) }));
  const tooMany = ids.length > MOST_SAVED;

  function label() {
    const content = [
      labelled("Field", input("Field", { list: "map-fields", required: true, value: labelField || "label" })),
      datalist("map-fields", Object.keys(archive.fields)),
      labelled("Value", input("Value", { required: true, autofocus: true })),
    ];
    ask(`Label ${what}`, content, "Label", async ({ Field: field, Value: value }) => {
      const images = series ? await post("map/series", { images: ids }) : ids;
      const { count } = await post("labels", { images, where: filters(), values: { [field]: value } });
      toast(`Set ${field} to ${value} on ${counted(count, "image")}.`);
      relabelled(field.trim().toLowerCase());
      await refresh();
    });
  }

  const pictures = spread(ids, PICTURES).map((image) =>
    h(
      "a",
      { href: searchLink(subject(image)), title: "Search with this" },
      h("img", { src: thumbnailOf(image), alt: `Image ${image}`, loading: "lazy" }),
    ),
  );
  return [
    h("header", {}, h("h2", { class: "grow" }, `${what} selected`), iconButton("close", "Select nothing", clear)),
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
  ids.length <= most ? ids : Array.from({ length: most }, (_, n) => ids[Math.floor((n * ids.length) / most)]);

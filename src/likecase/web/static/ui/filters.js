// Filters in the URL, as the text that the command line takes too.

/** @import { Value } from "../types.js" */
import { change, current } from "../address.js";
import { archive } from "../archive.js";
import { datalist, iconButton, input } from "./controls.js";
import { h } from "./dom.js";

export const filters = () => current().params.getAll("where");

/**
 * @param {string} field
 * @param {Value} value
 */
export function equals(field, value) {
  const text = String(value);
  return `${field}=${/[",\n]|\.\.|^\s|\s$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text}`;
}

/** @param {string} filter */
export function toggleFilter(filter) {
  const others = filters().filter((each) => each !== filter);
  change({ where: others.length < filters().length ? others : [...others, filter], hit: null });
}

export function filterBar() {
  const list = `fields-${current().screen}`;
  const placeholder = "Filter, such as modality=MR or age=40..60";
  const box = input("Filter", { list, placeholder, spellcheck: "false" });
  box.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && box.value.trim()) toggleFilter(box.value.trim());
    if (key === "Escape") box.blur();
  });
  const chips = filters().map((filter) =>
    h(
      "span",
      { class: "chip" },
      h("span", {}, filter),
      iconButton("close", `Remove ${filter}`, () => toggleFilter(filter)),
    ),
  );
  const names = Object.keys(archive.fields).map((name) => `${name}=`);
  return h("search", {}, chips, box, datalist(list, names));
}

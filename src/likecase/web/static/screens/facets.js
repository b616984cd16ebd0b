// Each field's values, with how many images have them. Ticking one filters by it.

/** @import { Facet } from "../types.js" */
import { byInterest, labelField } from "../archive.js";
import { colourOf } from "../ui/colours.js";
import { input } from "../ui/controls.js";
import { counted, h } from "../ui/dom.js";
import { addFilter, equals, filters, removeFilter } from "../ui/filters.js";

const OPEN_AT_FIRST = 4;
/** @type {Map<string, boolean>} What the user has opened or closed. */
const opened = new Map();

/** @param {Facet[]} facets */
export function facetList(facets) {
  return facets
    .toSorted((first, second) => byInterest(first.field, second.field))
    .map((facet, index) => {
      const { field, distinct, counts } = facet;
      const chosen = counts.some(([value]) => filters().includes(equals(field, value)));
      const open =
        opened.get(field) ?? (chosen || (index < OPEN_AT_FIRST && distinct === counts.length));
      const heading = h(
        "summary",
        {},
        field.replaceAll("_", " "),
        h("span", { class: "quiet" }, distinct.toLocaleString("en")),
      );
      const rest = `${counted(distinct - counts.length, "more value")}: type ${field}= in the filter`;
      const details = h(
        "details",
        { open },
        heading,
        rows(facet),
        distinct > counts.length && h("p", { class: "quiet" }, rest),
      );
      heading.addEventListener("click", () => opened.set(field, !details.open));
      return details;
    });
}

/** @param {Facet} facet */
function rows({ field, counts }) {
  return counts.map(([value, count]) => {
    const filter = equals(field, value);
    const checked = filters().includes(filter);
    const box = input(filter, { type: "checkbox", checked }, async () => {
      try {
        await (checked ? removeFilter(filter) : addFilter(filter));
      } catch (error) {
        box.checked = checked;
        throw error;
      }
    });
    return h(
      "label",
      {
        title: value,
        "--label": field === labelField ? colourOf(value) : null,
        "--share": count / counts[0][1],
      },
      box,
      h("span", {}, value),
      h("span", { class: "quiet" }, count.toLocaleString("en")),
    );
  });
}

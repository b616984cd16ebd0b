// Under the query's viewer: the fields and the regions of the slice that it shows.

/** @import { Opened, Region, Shape, View } from "../types.js" */
/** @import { Stage } from "../viewer/stage.js" */
/** @import { SearchModel } from "./model.js" */
import { correct, link } from "../address.js";
import { archive, byInterest } from "../archive.js";
import { edit } from "../edits.js";
import { placeOf } from "../ui/card.js";
import { button, iconButton, segmented } from "../ui/controls.js";
import { counted, fill, h, kept, svg, update } from "../ui/dom.js";
import { chooseMask } from "../ui/files.js";
import { offerToLabel } from "../ui/label.js";
import { toast } from "../ui/notices.js";
import { offerToSave } from "../ui/save.js";
import { caseLink } from "../ui/words.js";
import { mapped, uprightOf } from "../viewer/geometry.js";
import { numberMarks, regionMark, ringPath } from "../viewer/marks.js";
import { regionRow } from "./region-row.js";
import { Search } from "./state.js";

const NO_REGIONS = "None here. Draw a box or an outline, or click a structure, to search by it.";

export class Inspector {
  #header = h("header");
  #fields = h("div", { class: "scrolls", tabindex: 0, role: "group", "aria-label": "Fields" });
  #regions = h("ol", { class: "regions", tabindex: -1 });
  #none = h("p", { class: "quiet" }, NO_REGIONS);
  element = h("section", { class: "inspector", "aria-label": "The slice" });
  #tab = "fields";
  #stage;
  #model;

  /**
   * @param {Stage} stage
   * @param {SearchModel} model
   */
  constructor(stage, model) {
    this.#stage = stage;
    this.#model = model;
    stage.query.surface.addEventListener("dblclick", () => this.#chooseAtPointer());
  }

  get #item() {
    return /** @type {Opened} */ (this.#stage.query.slice?.item);
  }

  show() {
    const item = this.#item;
    if (!item) return fill(this.element);
    const { search } = this.#model;
    const drawn = search.number("image") === item.id && search.drawn;
    const onRegions = this.#tab === "regions";
    update(this.#header, [item.id, item.regions.length, this.#tab, drawn], () =>
      this.#controls(drawn || null),
    );
    update(this.#fields, [item.fields, item.path], () => fieldsOf(item));
    const rows = kept(
      this.#regions,
      item.regions,
      (region) => region.first_id,
      (region) => regionRow(this.#stage, region),
    );
    for (const [index, row] of rows.entries()) row.show(item, index);
    fill(
      this.#regions,
      rows.map(({ element }) => element),
    );
    fill(
      this.element,
      this.#header,
      !onRegions ? this.#fields : rows.length ? this.#regions : this.#none,
    );
  }

  /**
   * The regions with the numbers of their rows, while those are listed.
   * @type {(item: Opened, view: View) => SVGElement | false}
   */
  marks({ regions }, view) {
    if (this.#tab !== "regions") return false;
    const upright = uprightOf(view);
    const outlines = regions.map(({ outlines, origin }, index) => ({
      points: outlines.flat().map((point) => mapped(upright, point)),
      number: index + 1,
      kind: origin,
    }));
    const marks = numberMarks(view, outlines);
    return svg("g", {}, regions.map(regionMark), marks);
  }

  /** @param {Shape | null} drawn */
  #controls(drawn) {
    const { id, regions } = this.#item;
    const tabs = {
      fields: "Fields",
      regions: `Regions${regions.length ? ` (${regions.length})` : ""}`,
    };
    const onRegions = this.#tab === "regions";
    return [
      segmented(tabs, this.#tab, (tab) => this.#open(tab)),
      h("span", { class: "grow" }),
      onRegions && iconButton("upload", "Search by a mask file", chooseMask),
      id > 0 &&
        !archive.read_only && [
          drawn && button("Keep as a region", () => this.#keep(drawn)),
          onRegions
            ? !drawn && button("Find regions", () => this.#segment(), { class: "bare" })
            : button("Set a label", () => this.#label(), { class: "bare" }),
          iconButton("save", "Save to a collection", () => offerToSave(this.#item)),
        ],
      id > 0 && button("Case", () => location.assign(caseLink(id)), { class: "bare" }),
    ];
  }

  /** @param {string} tab */
  #open(tab) {
    this.#tab = tab;
    this.#stage.disarm();
    this.show();
    this.#stage.query.remark();
  }

  /** Goes to the row of the innermost region under the pointer. */
  #chooseAtPointer() {
    const { slice, pointer } = this.#stage.query;
    const context = h("canvas").getContext("2d");
    if (!slice || !pointer || !context) return;
    /** @param {Region} region */
    const area = ({ box: [x0, y0, x1, y1] }) => (x1 - x0) * (y1 - y0);
    const [innermost] = slice.item.regions
      .filter(({ outlines }) =>
        context.isPointInPath(new Path2D(outlines.map(ringPath).join("")), ...pointer, "evenodd"),
      )
      .sort((first, second) => area(first) - area(second));
    this.#open("regions");
    this.#regions.children[slice.item.regions.indexOf(innermost)]?.querySelector("button")?.focus();
  }

  /** @param {Shape} shape */
  #keep(shape) {
    const [item, { href }] = [this.#item, Search.now];
    return edit({
      name: `keeping a region on ${placeOf(item)}`,
      key: `keep ${href}`,
      href,
      run: async (send) => {
        const { id } = await send("POST", `images/${item.id}/regions`, shape);
        if (Search.now.href !== href) return;
        correct(Search.now.with({ region: id, box: null, outline: null }).href);
        this.#open("regions");
      },
    });
  }

  #segment() {
    const item = this.#item;
    return edit({
      name: `finding regions on ${placeOf(item)}`,
      href: link("search", { image: item.id }),
      async run(send) {
        const { count } = await send("POST", `images/${item.id}/segment`, {});
        toast(
          count
            ? `Found ${counted(count, "region")}.`
            : "No new regions. An image that was corrected is left alone.",
        );
      },
    });
  }

  #label() {
    const item = this.#item;
    offerToLabel(
      placeOf(item),
      (send, field, value) =>
        send("POST", "labels", { images: [item.id], values: { [field]: value } }),
      { fields: item.fields, href: link("search", { image: item.id }) },
    );
  }
}

/** @param {Opened} item */
function fieldsOf({ id, path, fields }) {
  const entries = Object.entries(fields).sort(([a], [b]) => byInterest(a, b));
  const rows = entries.map(([name, value]) => [
    h("dt", {}, name.replaceAll("_", " ")),
    h("dd", { title: value }, value),
  ]);
  return [
    h("dl", { class: "facts double" }, rows),
    id > 0 && h("p", { class: "quiet path" }, path),
  ];
}

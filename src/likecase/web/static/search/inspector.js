// Under the query's viewer: the fields and the regions of the slice that it shows.

/** @import { Opened, Region } from "../types.js" */
/** @import { Stage } from "../viewer/stage.js" */
/** @import { Editor } from "./editor.js" */
import { current } from "../address.js";
import { archive, byInterest } from "../archive.js";
import { button, datalist, iconButton, input, labelled, segmented } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";
import { chooseMask } from "../ui/files.js";
import { ask, toast } from "../ui/notices.js";
import { offerToSave } from "../ui/save.js";
import { caseLink } from "../ui/words.js";
import { ringPath } from "../viewer/marks.js";
import { drawnShape, number, searchLink } from "./query.js";

export class Inspector {
  element = h("section", { class: "inspector", "aria-label": "The query" });
  tab = "fields";
  #stage;
  #editor;

  /**
   * @param {Stage} stage
   * @param {Editor} editor
   */
  constructor(stage, editor) {
    this.#stage = stage;
    this.#editor = editor;
    stage.query.surface.addEventListener("dblclick", () => this.#chooseAtPointer());
  }

  show() {
    const item = this.#stage.query.slice?.item;
    if (!item) return fill(this.element);
    const editor = this.#editor;
    const editable = item.id > 0 && !archive.read_only;
    const tabs = {
      fields: "Fields",
      regions: `Regions${item.regions.length ? ` (${item.regions.length})` : ""}`,
    };
    const onRegions = this.tab === "regions";
    fill(
      this.element,
      h(
        "header",
        {},
        segmented(tabs, this.tab, (tab) => this.#open(tab)),
        h("span", { class: "grow" }),
        item.id > 0 && button("Case", () => location.assign(caseLink(item.id)), { class: "bare" }),
        onRegions && iconButton("upload", "Search by a mask file", chooseMask),
        editable && [
          onRegions
            ? button("Find regions", () => this.#segment(item), { class: "bare" })
            : button("Set a label", () => this.#label(item), { class: "bare" }),
          this.#keepButton(item),
          iconButton("undo", "Undo", () => editor.undo(), {
            disabled: !editor.last,
            title: `Undo ${editor.last ?? ""}`,
          }),
          iconButton("save", "Save to a collection", () => offerToSave(item.id)),
        ],
      ),
      onRegions ? this.#regions(item, editable) : fields(item),
      editable && datalist("classes", archive.classes),
    );
  }

  /** @param {string} tab */
  #open(tab) {
    this.tab = tab;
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
    this.element
      .querySelectorAll("li")
      [slice.item.regions.indexOf(innermost)]?.querySelector("button")
      ?.focus();
  }

  /** @param {Opened} item */
  #keepButton({ id }) {
    const { params } = current();
    const shape = number(params, "image") === id && drawnShape(params);
    return (
      shape &&
      button("Keep as a region", async () => {
        const region = await this.#editor.add(id, shape);
        location.replace(searchLink({ image: id, region }));
        this.#open("regions");
      })
    );
  }

  /** @param {Opened} item */
  async #segment({ id }) {
    const count = await this.#editor.segment(id);
    toast(
      count
        ? `Found ${counted(count, "region")}.`
        : "No new regions. An image that was corrected is left alone.",
    );
  }

  /** @param {Opened} item */
  #label(item) {
    const value = input("Value", {
      list: "classes",
      autofocus: true,
      placeholder: "Empty takes a label back",
    });
    const field = input("Field", { value: "class", list: "field-names", required: true }, (name) =>
      value.setAttribute("list", name === "class" ? "classes" : ""),
    );
    const content = [
      labelled("Field", field),
      datalist("field-names", Object.keys(archive.fields)),
      labelled("Value", value),
    ];
    ask("Label this image", content, "Set", ({ Field, Value }) =>
      this.#editor.labelImage(item, Field.trim().toLowerCase(), Value),
    );
  }

  /**
   * @param {Opened} item
   * @param {boolean} editable
   */
  #regions({ regions }, editable) {
    if (!regions.length)
      return h(
        "p",
        { class: "quiet" },
        "None here. Draw a box or an outline, or click a structure, to search by it.",
      );
    return h(
      "ol",
      { class: "regions" },
      regions.map((region, index) => this.#row(region, `region ${index + 1}`, editable)),
    );
  }

  /** @type {(region: Region, name: string, editable: boolean) => HTMLElement} */
  #row(region, name, editable) {
    const editor = this.#editor;
    const viewer = this.#stage.query.element;
    /** @param {boolean} on */
    const light = (on) => () =>
      viewer.querySelector(`[data-region="${region.id}"]`)?.classList.toggle("lit", on);
    const label = {
      list: "classes",
      value: region.label,
      placeholder: "No label",
      disabled: !editable,
    };
    return h(
      "li",
      {
        onpointerenter: light(true),
        onpointerleave: light(false),
        onfocusin: light(true),
        onfocusout: light(false),
      },
      input(`Label of ${name}`, label, (text) => editor.labelRegion(region, text)),
      h(
        "span",
        { class: `origin ${region.origin}`, title: measured(region) },
        region.origin,
        region.measurements.size_mm && ` · ${Math.round(region.measurements.size_mm)} mm`,
      ),
      iconButton("search", `Search by ${name}`, () =>
        location.assign(searchLink({ image: region.image, region: region.id })),
      ),
      editable && [
        iconButton("redraw", `Redraw ${name}`, () => this.#redraw(region), {
          "aria-pressed": editor.redrawing?.id === region.id,
        }),
        iconButton("trash", `Delete ${name}`, () => editor.delete(region)),
      ],
    );
  }

  /** @param {Region} region */
  #redraw(region) {
    this.#editor.redrawing = this.#editor.redrawing?.id === region.id ? null : region;
    if (this.#editor.redrawing) toast("Draw the new outline, or press Esc.");
    this.#stage.choose(this.#editor.redrawing ? "outline" : "window");
    this.show();
  }
}

/** @param {Opened} item */
function fields({ id, path, fields }) {
  const entries = Object.entries(fields).sort(([a], [b]) => byInterest(a, b));
  const rows = entries.map(([name, value]) => [
    h("dt", {}, name.replaceAll("_", " ")),
    h("dd", { title: value }, value),
  ]);
  return h(
    "div",
    {},
    h("dl", { class: "facts double" }, rows),
    id > 0 && h("p", { class: "quiet path" }, path),
  );
}

/**
 * A region's measurements, one a line, by the names that filters take.
 * @param {Region} region
 */
const measured = ({ measurements }) =>
  Object.entries(measurements)
    .map(([name, value]) => `${name} ${Number(value.toPrecision(4))}`)
    .join("\n");

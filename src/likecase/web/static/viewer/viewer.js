// Shows one slice of a stack, from its real values. Pointer and keys are in input.js.

/** @import { Point, View } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Slice, Stack } from "./stack.js" */
import { thumbnailOf } from "../api.js";
import { input } from "../ui/controls.js";
import { fill, h, svg } from "../ui/dom.js";
import { clamp, extentOf, lengthOf, mapped, uprightOf } from "./geometry.js";
import { paint, startingWindow } from "./values.js";
import { rulerMark, words } from "./words.js";

/**
 * In terms that carry over to another image, so that two viewers can share them.
 * @typedef {object} Look
 * @property {number} zoom 1 fits the picture.
 * @property {Point} centre In the picture's widths and heights.
 * @property {number} width Of the window, in starting widths.
 * @property {number} level From the starting level, in starting widths.
 * @property {boolean} invert
 */

/** @type {Look} */
export const PLAIN = { zoom: 1, centre: [0.5, 0.5], width: 1, level: 0, invert: false };
const FILLED = 0.96;

/** Fires "slice" when another is shown, and "look" and "scroll" when the user has changed those. */
export class Viewer extends EventTarget {
  look = PLAIN;
  index = 0;
  /** @type {Stack | null} */ stack = null;
  /** @type {Slice | null} */ slice = null;
  /** @type {Point | null} In stored pixels, as are the next two. */ pointer = null;
  /** @type {[Point, Point] | null} */ ruler = null;
  /** @type {SVGElement | null} */ sketch = null;
  /** @type {(slice: Slice, view: View) => Child} */ marks = () => null;
  /** From stored pixels to the element's. */
  matrix = new DOMMatrix();

  /** @type {Point | null} */ #starting = null;
  #painted = "";
  #loading = false;
  #canvas = h("canvas");
  #marks = svg("g", { class: "marks" });
  #drawing = svg("svg", { class: "drawing" });
  #words = h("div", { class: "words" });
  #slider = input("Slice", { type: "range", min: 0, class: "slices", hidden: true });

  /** @param {string} title */
  constructor(title) {
    super();
    this.title = title;
    this.surface = h(
      "div",
      { class: "surface" },
      this.#canvas,
      svg("svg", {}, this.#marks),
      this.#drawing,
    );
    const attributes = {
      class: "viewer",
      tabindex: 0,
      role: "application",
      "aria-label": `${title} viewer`,
    };
    this.element = h("div", attributes, this.surface, this.#words, this.#slider);
    this.#slider.addEventListener("input", () => this.scrollTo(this.#slider.valueAsNumber));
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /**
   * @param {Stack | null} stack
   * @param {number} index
   */
  open(stack, index = 0) {
    if (stack !== this.stack) {
      Object.assign(this, { stack, slice: null, look: PLAIN });
      this.#starting = null;
      this.#slider.max = String((stack?.paths.length ?? 1) - 1);
      this.#slider.hidden = this.#slider.max === "0";
      this.draw();
    }
    return this.goTo(index);
  }

  /**
   * Slices that are scrolled past while another loads are never fetched.
   * @param {number} index
   */
  async goTo(index) {
    this.index = clamp(index, 0, Number(this.#slider.max));
    this.#slider.value = String(this.index);
    if (this.#loading) return;
    this.#loading = true;
    try {
      while (this.stack && this.slice?.index !== this.index) {
        const { stack } = this;
        const slice = await stack.slice(this.index);
        if (stack === this.stack) this.#show(slice);
      }
    } finally {
      this.#loading = false;
    }
  }

  /** @param {number} index */
  scrollTo(index) {
    const ahead = index + Math.sign(index - this.index);
    this.goTo(index);
    if (this.stack?.paths[ahead] && !this.slice?.problem) this.stack.slice(ahead);
    this.dispatchEvent(new Event("scroll"));
  }

  /** @param {Partial<Look>} changes */
  adjust(changes) {
    this.look = { ...this.look, ...changes };
    this.draw();
    this.dispatchEvent(new Event("look"));
  }

  /** Width and level, in modality values. */
  get window() {
    const [width, level] = this.#starting ?? [1, 0];
    return /** @type {Point} */ ([width * this.look.width, level + width * this.look.level]);
  }

  set window([width, level]) {
    const [startingWidth, startingLevel] = this.#starting ?? [1, 0];
    this.adjust({ width: width / startingWidth, level: (level - startingLevel) / startingWidth });
  }

  remark() {
    const { slice } = this;
    const view = slice?.item.view;
    if (!view) return fill(this.#marks);
    const [width, height] = extentOf(view);
    const transform = String(uprightOf(view).inverse());
    const standIn = {
      href: thumbnailOf(slice.item.id),
      width,
      height,
      transform,
      preserveAspectRatio: "none",
    };
    fill(
      this.#marks,
      !slice.pixels && svg("image", standIn),
      svg("g", {}, this.marks(slice, view)),
    );
  }

  draw() {
    const { slice, look, element } = this;
    const view = slice?.item.view;
    element.ariaBusy = String(!slice && !!this.stack);
    this.surface.hidden = !view;
    this.#canvas.hidden = !slice?.pixels;
    fill(this.#words, slice && words(this, slice));
    if (!view || !element.clientWidth) return;
    const [width, height] = extentOf(view);
    this.matrix = new DOMMatrix()
      .translate(element.clientWidth / 2, element.clientHeight / 2)
      .scale(
        FILLED * look.zoom * Math.min(element.clientWidth / width, element.clientHeight / height),
      )
      .translate(-look.centre[0] * width, -look.centre[1] * height)
      .multiply(uprightOf(view));
    this.#marks.setAttribute("transform", String(this.matrix));
    if (slice.pixels) {
      const wanted = `${this.window} ${look.invert}`;
      if (wanted !== this.#painted) paint(this.#canvas, slice.pixels, this.window, look.invert);
      this.#painted = wanted;
      const [rows, columns] = view.shape;
      this.#canvas.style.transform = String(
        this.matrix.scale(columns / this.#canvas.width, rows / this.#canvas.height),
      );
    }
    const [x, y] = this.pointer ? mapped(this.matrix, this.pointer) : [-9, -9];
    fill(
      this.#drawing,
      svg("g", { transform: String(this.matrix) }, this.sketch),
      this.ruler && rulerMark(this.matrix, this.ruler, lengthOf(view, ...this.ruler)),
      svg("path", { class: "mark pointer", d: `M${x - 8} ${y}h16m-8-8v16` }),
    );
  }

  /** @param {Slice} slice */
  #show(slice) {
    Object.assign(this, { slice, ruler: null, sketch: null });
    this.#painted = "";
    const layout = slice.pixels?.layout;
    // A blank slice says nothing about the window of the others.
    if (layout && layout.window[0] < layout.window[1]) this.#starting ??= startingWindow(layout);
    this.remark();
    this.draw();
    this.dispatchEvent(new Event("slice"));
  }
}

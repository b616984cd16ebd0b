// Shows one slice of a stack, from its real values. Pointer and keys are in input.js.

/** @import { Opened, Point, View } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Slice, Stack } from "./stack.js" */
import { pause, thumbnailOf } from "../api.js";
import { button, input } from "../ui/controls.js";
import { fill, h, svg, update } from "../ui/dom.js";
import { caution, messageOf, sentence } from "../ui/notices.js";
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
/** How long a slice waits for its original, before the thumbnail stands in. */
const PATIENCE_SECONDS = 0.5;

/** Fires "slice" when another is shown or its item changes, and "look" and "scroll" when the user has changed those. */
export class Viewer extends EventTarget {
  look = PLAIN;
  index = 0;
  /** @type {Stack | null} */ stack = null;
  /** @type {Slice | null} */ slice = null;
  /** @type {Point | null} In stored pixels, as are the next two. */ pointer = null;
  /** @type {[Point, Point] | null} */ ruler = null;
  /** @type {SVGElement | null} */ sketch = null;
  /** @type {(slice: Slice, view: View) => Child} */ marks = () => null;
  /** @type {(slice: Slice) => Child} */ title;
  /** @type {number | null} The id of a region to highlight. */ lit = null;
  /** For what must be seen while it holds, above the picture. */
  banner = h("div", { class: "cautions" });
  /** From stored pixels to the pane's. */
  matrix = new DOMMatrix();

  /** @type {Point | null} */ #starting = null;
  #painted = "";
  /** @type {Stack | null} The one that a slice is being fetched of. */ #loading = null;
  /** @type {Promise<Opened> | null} What the slice's item has come of. */ #item = null;
  /** @type {string | null} Why no slice can be shown. */ #failure = null;
  #problem = h("div", { class: "cautions" });
  #canvas = h("canvas");
  #marks = svg("g", { class: "marks" });
  #drawing = svg("svg", { class: "drawing" });
  #words = h("div", { class: "words" });
  #slider = input("Slice", { type: "range", min: 0, class: "slices", hidden: true });

  /** @param {string} title */
  constructor(title) {
    super();
    this.title = () => title;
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
    this.pane = h("div", { class: "pane" }, this.surface, this.#words, this.#slider);
    this.element = h("div", attributes, this.banner, this.pane, this.#problem);
    this.#slider.addEventListener("input", () => this.scrollTo(this.#slider.valueAsNumber));
    new ResizeObserver(() => this.draw()).observe(this.pane);
  }

  /**
   * @param {Stack | null} stack
   * @param {number} index
   */
  open(stack, index = 0) {
    if (stack !== this.stack) {
      this.stack?.abandon();
      Object.assign(this, { stack, slice: null, look: PLAIN });
      this.#starting = this.#failure = null;
      this.#slider.max = String((stack?.paths.length ?? 1) - 1);
      this.#slider.hidden = this.#slider.max === "0";
      this.draw();
      this.dispatchEvent(new Event("slice"));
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
    const { stack } = this;
    if (!stack || this.#loading === stack) return;
    this.#loading = stack;
    try {
      while (stack === this.stack && this.slice?.index !== this.index)
        await this.#load(stack, this.index);
    } catch (error) {
      if (stack === this.stack) this.#fail(error);
    } finally {
      if (this.#loading === stack) this.#loading = null;
    }
  }

  /** Shows the slice's fields and regions as they are now, if the archive has changed. */
  async catchUp() {
    const { stack, slice } = this;
    // Its original may have been given up on, for another viewer's sake.
    if (stack && slice && !slice.pixels && !slice.problem) this.#await(stack, slice.index);
    const coming = slice && stack?.item(slice.index);
    if (!coming || coming === this.#item) return;
    this.#item = coming;
    const item = await coming.catch(() => null);
    if (item && this.slice && coming === this.#item) this.#show({ ...this.slice, item });
  }

  /** @param {number} index */
  scrollTo(index) {
    const ahead = index + Math.sign(index - this.index);
    this.goTo(index);
    if (
      this.stack?.paths[ahead] &&
      this.slice?.pixels &&
      this.slice.index === this.index - (ahead - index)
    ) {
      this.stack.original(ahead);
      this.stack.item(ahead);
    }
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
    this.#marks.querySelector(`[data-region="${this.lit}"]`)?.classList.add("lit");
  }

  draw() {
    const { slice, look, pane } = this;
    const view = slice?.item.view;
    pane.classList.toggle("waiting", !slice && !!this.stack && !this.#failure);
    this.#showProblem();
    this.surface.hidden = !view;
    this.#canvas.hidden = !slice?.pixels;
    fill(this.#words, slice && words(this, slice));
    if (!view || !pane.clientWidth) return;
    const [width, height] = extentOf(view);
    const room = pane.clientWidth - this.#slider.offsetWidth;
    this.matrix = new DOMMatrix()
      .translate(room / 2, pane.clientHeight / 2)
      .scale(FILLED * look.zoom * Math.min(room / width, pane.clientHeight / height))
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
      this.ruler && rulerMark(this.matrix, this.ruler, lengthOf(view, ...this.ruler), pane),
      svg("path", { class: "mark pointer", d: `M${x - 8} ${y}h16m-8-8v16` }),
    );
  }

  /** @type {(stack: Stack, index: number) => Promise<void>} */
  async #load(stack, index) {
    const [coming, described] = [stack.original(index), stack.item(index)];
    const [item, original] = await Promise.all([
      described,
      Promise.race([coming, pause(PATIENCE_SECONDS)]),
    ]);
    if (stack !== this.stack) return;
    Object.assign(this, { ruler: null, sketch: null });
    this.#item = described;
    this.#show({ index, item, pixels: null, problem: null, ...original });
    if (!original) this.#await(stack, index);
  }

  /** @type {(stack: Stack, index: number) => Promise<void>} */
  async #await(stack, index) {
    const original = await stack.original(index);
    if (stack === this.stack && this.slice?.index === index)
      this.#show({ ...this.slice, ...original });
  }

  /** @param {Slice} slice */
  #show(slice) {
    if (slice.pixels !== this.slice?.pixels) this.#painted = "";
    [this.slice, this.#failure] = [slice, null];
    const layout = slice.pixels?.layout;
    // A blank slice says nothing about the window of the others, but all CT starts alike.
    if (layout && (layout.hounsfield || layout.window[0] < layout.window[1]))
      this.#starting ??= startingWindow(layout);
    this.remark();
    this.draw();
    this.dispatchEvent(new Event("slice"));
  }

  /** @param {unknown} error */
  #fail(error) {
    [this.slice, this.#failure] = [null, messageOf(error)];
    this.draw();
    this.dispatchEvent(new Event("slice"));
  }

  #showProblem() {
    const problem = this.#failure ?? this.slice?.problem;
    const standIn = this.slice?.item.view && "Showing the thumbnail, not the original. ";
    const again = () => {
      if (this.slice) this.#show({ ...this.slice, problem: null });
      return this.stack && this.slice
        ? void this.#await(this.stack, this.slice.index)
        : this.goTo(this.index);
    };
    update(this.#problem, [problem, standIn], () => [
      problem &&
        caution(
          `${standIn || ""}${sentence(problem)}`,
          this.slice?.item.view !== null && button("Try again", again),
        ),
    ]);
  }
}

// The query's viewer and the hit's, with the toolbar that they share.

/** @import { Point, Shape } from "../types.js" */
/** @import { Drawn } from "./tools.js" */
import { post } from "../api.js";
import { Search, shapeValues } from "../search/state.js";
import { button, iconButton, segmented, select } from "../ui/controls.js";
import { h, update } from "../ui/dom.js";
import { caution } from "../ui/notices.js";
import { connect } from "./input.js";
import { PRESETS, rounded } from "./values.js";
import { PLAIN, Viewer } from "./viewer.js";

const TOOLBAR = /** @type {const} */ ([
  ["box", "b", "Search by a box", "Box"],
  ["outline", "o", "Search by an outline", "Outline"],
  ["pick", "s", "Search by a structure that you click", "Structure"],
  ["window", "w", "Window and level", ""],
  ["pan", "p", "Pan", ""],
  ["ruler", "r", "Ruler", ""],
]);

/** @typedef {(typeof TOOLBAR)[number][0]} Tool */

export class Stage {
  hit = new Viewer("Hit");
  toolbar = h("div", { class: "toolbar", role: "toolbar", "aria-label": "Viewer" });
  /** @type {Tool} */ tool = "window";
  /** @type {[Point, Point] | null} Where the query's region and the hit's lie. */ anchors = null;
  /** @type {Point[]} Indexes of slices that correspond: the query's and the hit's. */ pairs = [];

  #linked = true;
  /** @type {Viewer | null} The one that has no slice to go with the other's. */ #adrift = null;
  /** @type {{text: string, take: (shape: Shape) => unknown} | null} */ #errand = null;
  #active;
  #inputs;

  /** @param {string} name Of the first viewer. */
  constructor(name) {
    this.query = this.#active = new Viewer(name);
    this.element = h("div", { class: "stage" }, this.query.element, this.hit.element);
    const viewers = [this.query, this.hit];
    this.#inputs = viewers.map((viewer) =>
      connect(
        viewer,
        () => this.tool,
        (drawn) => this.#use(viewer, drawn),
      ),
    );
    for (const [side, viewer] of viewers.entries()) {
      for (const type of ["pointerenter", "focusin"])
        viewer.element.addEventListener(type, () => (this.#active = viewer));
      viewer.addEventListener("look", () => this.followLook(side));
      viewer.addEventListener("scroll", () => this.followSlice(side));
      for (const type of ["look", "slice"]) viewer.addEventListener(type, () => this.#show());
    }
    this.query.addEventListener("scroll", () => this.disarm());
    this.#show();
  }

  get #current() {
    return this.hit.stack ? this.#active : this.query;
  }

  /** @param {Tool} tool */
  choose(tool) {
    [this.tool, this.#errand] = [tool, null];
    this.#show();
  }

  /**
   * Has the next shape that is drawn on the query go to `take`, and start no search. A banner says
   * so until then, and scrolling, another tool or Esc calls it off.
   * @type {(text: string, take: (shape: Shape) => unknown) => void}
   */
  arm(text, take) {
    [this.tool, this.#errand] = ["outline", { text, take }];
    this.#show();
    this.query.element.focus();
  }

  disarm() {
    if (this.#errand) this.choose("window");
  }

  /**
   * Gives the other viewer the same look. Zooming in on one region brings the other's into view.
   * @param {number} side 0 for the query, 1 for the hit.
   */
  followLook(side) {
    if (!this.#linked) return;
    const [leader, follower] = side ? [this.hit, this.query] : [this.query, this.hit];
    const { anchors } = this;
    const pull = Math.max(1 - 1 / leader.look.zoom, 0);
    const [x, y] = leader.look.centre.map((value, axis) =>
      anchors ? value + pull * (anchors[1 - side][axis] - anchors[side][axis]) : value,
    );
    follower.look = { ...leader.look, centre: [x, y] };
    follower.draw();
  }

  /** @param {number} side Tells whether its slice lies among those that correspond. */
  corresponds(side) {
    const { index } = side ? this.hit : this.query;
    return (
      this.pairs.some((pair) => pair[side] <= index) &&
      this.pairs.some((pair) => pair[side] >= index)
    );
  }

  /** @param {number} side */
  followSlice(side) {
    const [leader, follower] = side ? [this.hit, this.query] : [this.query, this.hit];
    /** @type {Point[]} */
    const pairs = this.#linked ? this.pairs.map((pair) => [pair[side], pair[1 - side]]) : [];
    this.#adrift = pairs.length && !this.corresponds(side) ? follower : null;
    if (pairs.length) follower.goTo(counterpart(pairs, leader.index));
    this.#show();
  }

  /**
   * Returns whether it used the key.
   * @param {KeyboardEvent} event
   */
  key(event) {
    if (event.key !== "Escape")
      return (
        this.#inputs[Number(this.#current === this.hit)].key(event) ||
        this.#press(event.key.toLowerCase())
      );
    if (this.#inputs.some(({ cancel }) => cancel())) return true;
    const hadTool = this.tool !== "window";
    this.choose("window");
    return hadTool;
  }

  /** @type {(viewer: Viewer, drawn: Drawn) => Promise<unknown>} */
  async #use(viewer, drawn) {
    const here = sliceValues(viewer);
    const errand = viewer === this.query && this.#errand;
    /** @type {(point: Point) => Promise<Shape>} */
    const outline = async ([x, y]) => ({
      outlines: (await post("outline", { ...here, x, y })).outlines,
    });
    const shape = "point" in drawn ? await outline(drawn.point) : drawn;
    this.disarm();
    return errand ? errand.take(shape) : Search.now.about({ ...here, ...shapeValues(shape) }).go();
  }

  /** @param {string} key */
  #press(key) {
    const viewer = this.#current;
    const tool = TOOLBAR.find(([, shortcut]) => shortcut === key)?.[0];
    const preset = Object.keys(PRESETS)[Number(key) - 1];
    if (key === "i") viewer.adjust({ invert: !viewer.look.invert });
    else if (key === "0") viewer.adjust(PLAIN);
    else if (key === "h") this.element.classList.toggle("unmarked");
    else if (preset) this.#preset(preset);
    else if (tool) this.choose(tool);
    else return false;
    this.#show();
    return true;
  }

  get #ct() {
    return [this.#current, this.query, this.hit].find(
      (viewer) => viewer.slice?.pixels?.layout.hounsfield,
    );
  }

  /** @param {string} name */
  #preset(name) {
    if (this.#ct && PRESETS[name]) this.#ct.window = PRESETS[name];
  }

  #toggleLink() {
    this.#linked = !this.#linked;
    this.followLook(0);
    this.followSlice(0);
  }

  #show() {
    const [tool, errand, window] = [this.tool, this.#errand, this.#ct?.window.map(rounded)];
    const adrift = this.hit.stack && this.#adrift;
    const preset =
      window && (Object.keys(PRESETS).find((name) => `${PRESETS[name]}` === `${window}`) ?? "");
    const unmarked = this.element.matches(".unmarked");
    this.element.dataset.tool = tool;
    for (const viewer of [this.query, this.hit])
      viewer.pane.classList.toggle("adrift", viewer === adrift);
    update(
      this.toolbar,
      [tool, !errand, preset, unmarked, this.#linked, !adrift, !this.pairs.length],
      () => [
        TOOLBAR.map(([name, key, label, text]) =>
          button(text, () => this.choose(name), {
            icon: name,
            class: "bare",
            title: `${label} (${key.toUpperCase()})`,
            "aria-label": label,
            "aria-pressed": name === tool && !errand,
          }),
        ),
        h("hr"),
        iconButton("invert", "Invert", () => this.#press("i"), { "data-repeats": true }),
        iconButton("eye", "Hide marks", () => this.#press("h"), {
          "aria-pressed": unmarked,
          "data-repeats": true,
        }),
        iconButton("reset", "Reset the view", () => this.#press("0")),
        iconButton("link", "Link the viewers", () => this.#toggleLink(), {
          class: "bare link",
          title: this.pairs.length ? "Link zoom, window and slices" : "Link zoom and window",
          "aria-pressed": this.#linked && (adrift ? "mixed" : true),
        }),
        preset !== undefined &&
          h(
            "span",
            { class: "presets" },
            select("Preset", [["", "Preset"], ...Object.keys(PRESETS)], preset, (name) =>
              this.#preset(name),
            ),
          ),
      ],
    );
    /** @param {string} name */
    const drawWith = (name) => {
      this.tool = /** @type {Tool} */ (name);
      this.#show();
    };
    update(this.query.banner, [errand?.text, tool], () => [
      errand &&
        caution(
          errand.text,
          segmented({ outline: "Outline", box: "Box", pick: "Structure" }, tool, drawWith),
          button("Cancel", () => this.disarm()),
        ),
    ]);
  }
}

/**
 * Names the slice that a viewer shows, for a URL or a request.
 * @param {Viewer} viewer
 */
export const sliceValues = ({ slice }) =>
  slice?.item.id ? { image: slice.item.id } : { upload: Search.now.upload, frame: slice?.index };

/**
 * Returns the slice that goes with one, between the nearest known pairs, or at the last of them.
 * @param {Point[]} pairs
 * @param {number} index
 */
function counterpart(pairs, index) {
  const ordered = pairs.toSorted((first, second) => first[0] - second[0]);
  const [x0, y0] = ordered.findLast(([own]) => own <= index) ?? ordered[0];
  const [x1, y1] = ordered.find(([own]) => own >= index) ?? [x0, y0];
  return Math.round(x0 === x1 ? (y0 + y1) / 2 : y0 + ((index - x0) * (y1 - y0)) / (x1 - x0));
}

// The query's viewer and the hit's, with the toolbar that they share.

/** @import { Point } from "../types.js" */
/** @import { Drawn } from "./tools.js" */
import { button, iconButton, select } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { connect } from "./input.js";
import { PRESETS } from "./values.js";
import { PLAIN, Viewer } from "./viewer.js";

const TOOLBAR = /** @type {const} */ ([
  ["box", "b", "Search by a box", "Box"],
  ["outline", "o", "Search by an outline", "Outline"],
  ["pick", "s", "Search by a structure that you click", "Structure"],
  ["window", "w", "Window and level", ""],
  ["pan", "p", "Pan", ""],
  ["ruler", "r", "Ruler", ""],
]);

export class Stage {
  query = new Viewer("Query");
  hit = new Viewer("Hit");
  toolbar = h("div", { class: "toolbar", role: "toolbar" });
  element = h("div", { class: "stage" }, this.query.element, this.hit.element);
  /** @type {(typeof TOOLBAR)[number][0]} */ tool = "window";
  /** @type {[Point, Point] | null} Where the query's region and the hit's lie. */ anchors = null;
  /** @type {Point[]} Indexes of slices that correspond: the query's and the hit's. */ pairs = [];

  #linked = true;
  #active = this.query;
  #keys;

  /** @param {(viewer: Viewer, drawn: Drawn) => unknown} onDrawn */
  constructor(onDrawn) {
    const viewers = [this.query, this.hit];
    this.#keys = viewers.map((viewer) =>
      connect(
        viewer,
        () => this.tool,
        (drawn) => onDrawn(viewer, drawn),
      ),
    );
    for (const [side, viewer] of viewers.entries()) {
      for (const type of ["pointerenter", "focusin"])
        viewer.element.addEventListener(type, () => (this.#active = viewer));
      viewer.addEventListener("look", () => this.followLook(side));
      viewer.addEventListener("scroll", () => this.followSlice(side));
      viewer.addEventListener("slice", () => this.#offerPresets());
    }
    this.choose("window");
  }

  get #current() {
    return this.hit.stack ? this.#active : this.query;
  }

  /** @param {Stage["tool"]} tool */
  choose(tool) {
    this.tool = this.element.dataset.tool = tool;
    const presets = select("Preset", ["Preset", ...Object.keys(PRESETS)], null, (name) =>
      this.#preset(name),
    );
    presets.classList.add("presets");
    fill(
      this.toolbar,
      TOOLBAR.map(([name, key, label, text]) =>
        button(text, () => this.choose(name), {
          icon: name,
          class: "bare",
          title: `${label} (${key.toUpperCase()})`,
          "aria-label": label,
          "aria-pressed": name === tool,
        }),
      ),
      h("hr"),
      iconButton("invert", "Invert", () => this.#press("i")),
      iconButton("eye", "Hide marks", () => this.#press("h"), {
        "aria-pressed": this.element.matches(".unmarked"),
      }),
      iconButton("reset", "Reset the view", () => this.#press("0")),
      iconButton("link", "Link the viewers", () => this.#toggleLink(), {
        class: "bare link",
        "aria-pressed": this.#linked,
      }),
      presets,
    );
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

  /** @param {number} side */
  followSlice(side) {
    if (!this.#linked || !this.pairs.length) return;
    const [leader, follower] = side ? [this.hit, this.query] : [this.query, this.hit];
    follower.goTo(
      counterpart(
        this.pairs.map((pair) => [pair[side], pair[1 - side]]),
        leader.index,
      ),
    );
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    return (
      this.#keys[Number(this.#current === this.hit)](event) || this.#press(event.key.toLowerCase())
    );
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
    else if (!tool) return false;
    this.choose(tool ?? this.tool);
    return true;
  }

  /** @param {string} name */
  #preset(name) {
    const viewer = [this.#current, this.query, this.hit].find(showsCt);
    if (viewer && PRESETS[name]) viewer.window = PRESETS[name];
  }

  #offerPresets() {
    this.toolbar.classList.toggle("ct", [this.query, this.hit].some(showsCt));
  }

  #toggleLink() {
    this.#linked = !this.#linked;
    this.followLook(0);
    this.followSlice(0);
    this.choose(this.tool);
  }
}

/** @param {Viewer} viewer */
const showsCt = (viewer) => viewer.slice?.pixels?.layout.hounsfield;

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

// What is written over a viewer's picture.

/** @import { Point } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Slice } from "./stack.js" */
/** @import { Viewer } from "./viewer.js" */
import { describe, labelOf, nameOf, tag } from "../ui/card.js";
import { h, svg } from "../ui/dom.js";
import { clamp, mapped } from "./geometry.js";
import { readout, rounded } from "./values.js";

const SIDES = ["north", "east", "south", "west"];
const LETTER_WIDTH = 8;

/**
 * @param {Viewer} viewer
 * @param {Slice} slice
 */
export function words({ title, stack, window, look, pointer }, slice) {
  const { item, pixels, problem, index } = slice;
  const label = labelOf(item);
  const count = stack?.paths.length ?? 1;
  const [width, level] = window.map(rounded);
  const value = pixels && item.view && pointer && readout(pixels, item.view, pointer);
  const waiting =
    !pixels && !problem && h("span", { class: "warm" }, "Thumbnail; loading the original…");
  return [
    corner("north west", h("b", {}, title(slice)), stack?.name ?? nameOf(item)),
    corner("north east", label !== undefined && tag(label), describe(item)),
    corner("south west", h("output", {}, value), count > 1 && `Slice ${index + 1} of ${count}`),
    corner(
      "south east",
      waiting || (pixels && `W ${width} L ${level}`),
      `Zoom ${look.zoom.toFixed(1)}×`,
    ),
    item.view?.letters.map((letter, side) => h("span", { class: `letter ${SIDES[side]}` }, letter)),
  ];
}

/** @type {(place: string, ...lines: Child[]) => HTMLElement} */
function corner(place, ...lines) {
  const paragraphs = lines.map((line) => h("p", {}, line));
  return h("div", { class: place }, paragraphs);
}

/**
 * @param {DOMMatrix} matrix
 * @param {[Point, Point]} ends
 * @param {string} text
 * @param {Element} pane The reading stays inside it.
 */
export function rulerMark(matrix, ends, text, { clientWidth, clientHeight }) {
  const [from, to] = ends.map((end) => mapped(matrix, end));
  const x = clamp(to[0] + 8, 4, clientWidth - 24 - LETTER_WIDTH * text.length);
  const y = clamp(to[1] - 8, 16, clientHeight - 6);
  return [
    svg("path", { class: "mark ruler", d: `M${from}L${to}` }),
    ...[from, to].map(([cx, cy]) => svg("circle", { class: "mark ruler", cx, cy, r: 2.5 })),
    svg("text", { x, y }, text),
  ];
}

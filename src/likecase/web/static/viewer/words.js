// What is written over a viewer's picture.

/** @import { Point } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Slice } from "./stack.js" */
/** @import { Viewer } from "./viewer.js" */
import { describe, labelOf, nameOf, tag } from "../ui/card.js";
import { h, svg } from "../ui/dom.js";
import { mapped } from "./geometry.js";
import { readout, rounded } from "./values.js";

const SIDES = ["north", "east", "south", "west"];

/**
 * @param {Viewer} viewer
 * @param {Slice} slice
 */
export function words({ title, stack, window, look, pointer }, { item, pixels, problem, index }) {
  const label = labelOf(item);
  const count = stack?.paths.length ?? 1;
  const [width, level] = window.map(rounded);
  const value = pixels && item.view && pointer && readout(pixels, item.view, pointer);
  const standIn = item.view && h("b", {}, "Showing the thumbnail, not the original. ");
  return [
    corner("north west", h("b", {}, title), item.id ? nameOf(item) : "Your file"),
    corner("north east", label !== undefined && tag(label), describe(item)),
    corner("south west", h("output", {}, value), count > 1 && `Slice ${index + 1} of ${count}`),
    corner("south east", pixels && `W ${width} L ${level}`, `Zoom ${look.zoom.toFixed(1)}×`),
    item.view?.letters.map((letter, side) => h("span", { class: `letter ${SIDES[side]}` }, letter)),
    problem && h("p", { class: "stand-in" }, standIn, problem),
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
 */
export function rulerMark(matrix, ends, text) {
  const [from, to] = ends.map((end) => mapped(matrix, end));
  return [
    svg("path", { class: "mark ruler", d: `M${from}L${to}` }),
    ...[from, to].map(([cx, cy]) => svg("circle", { class: "mark ruler", cx, cy, r: 2.5 })),
    svg("text", { x: to[0] + 8, y: to[1] - 8 }, text),
  ];
}

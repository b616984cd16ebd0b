// Outlines, boxes and heat maps, as SVG in an image's stored pixels.

/** @import { Hit, Point, Region, Shape, View } from "../types.js" */
import { h, svg } from "../ui/dom.js";
import { clamp, extentOf, uprightOf } from "./geometry.js";

const HEAT = [255, 120, 40];
const HEAT_OPACITY = 150;

/**
 * @param {Shape} shape
 * @param {string} kind Its CSS class.
 */
export function shapeMark({ outlines, box }, kind) {
  if (outlines) return svg("path", { class: `mark ${kind}`, d: outlines.map(ringPath).join("") });
  if (!box) return null;
  const [x, y, x1, y1] = box;
  return svg("rect", { class: `mark ${kind}`, x, y, width: x1 - x, height: y1 - y });
}

/** @param {Region} region */
export function regionMark(region) {
  const mark = shapeMark(region, region.origin);
  mark?.setAttribute("data-region", String(region.id));
  return mark;
}

/** @param {Point[]} ring */
export const ringPath = (ring) => `M${ring.join("L")}Z`;

/**
 * Writes a number on each of some outlines, as near to its top as leaves the numbers apart.
 * @param {View} view
 * @param {{points: Point[], number: number, kind: string}[]} outlines In the upright picture.
 */
export function numberMarks(view, outlines) {
  const [width, height] = extentOf(view);
  const size = Math.max(width, height) / 32;
  /** @type {Point[]} */
  const taken = [];
  /** @param {Point} point */
  const isFree = ([x, y]) =>
    taken.every(
      (other) => Math.abs(other[0] - x) > 1.4 * size || Math.abs(other[1] - y) > 1.3 * size,
    );
  const numbers = outlines.map(({ points, number, kind }) => {
    const fromTop = points.toSorted((first, second) => first[1] - second[1]);
    const beside = outlines.flatMap((_, n) =>
      [-1, 1].map((way) => [fromTop[0][0] + way * 1.5 * size * (n + 1), fromTop[0][1]]),
    );
    /** @type {Point[]} */
    const places = [...fromTop, ...beside].map(([x, y]) => [
      clamp(x, size, width - size),
      clamp(y, size, height),
    ]);
    const [x, y] = places.find(isFree) ?? places[0];
    taken.push([x, y]);
    return svg(
      "text",
      { class: `number ${kind}`, x, y, "font-size": size, "stroke-width": size / 6 },
      number,
    );
  });
  return svg("g", { transform: String(uprightOf(view).inverse()) }, numbers);
}

/** @param {Hit} hit */
export const matchMarks = (hit) => [heatMark(hit), shapeMark(hit.region ?? hit, "match")];

/** @param {Hit} hit */
function heatMark({ heat, view }) {
  if (!heat || !view) return null;
  const canvas = h("canvas", { class: "heat", width: heat[0].length, height: heat.length });
  const glow = heat.flat().flatMap((value) => [...HEAT, HEAT_OPACITY * value ** 2]);
  canvas
    .getContext("2d")
    ?.putImageData(new ImageData(Uint8ClampedArray.from(glow), canvas.width), 0, 0);
  return svg("foreignObject", { width: view.shape[1], height: view.shape[0] }, canvas);
}

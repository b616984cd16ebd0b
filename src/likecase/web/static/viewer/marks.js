// Outlines, boxes and heat maps, as SVG in an image's stored pixels.

/** @import { Hit, Point, Region, Shape } from "../types.js" */
import { h, svg } from "../ui/dom.js";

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

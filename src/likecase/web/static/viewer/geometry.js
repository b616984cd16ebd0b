// Three spaces: an image's stored pixels, the upright picture in mm, and the screen.

/** @import { Point, Shape, View } from "../types.js" */

/**
 * Returns the upright width and height: in mm, or in pixels where the spacing is not known.
 * @param {View} view
 * @returns {Point}
 */
export function extentOf({ shape: [rows, columns], spacing, turn }) {
  const [down, across] = spacing ?? [1, 1];
  return turn.transpose ? [rows * down, columns * across] : [columns * across, rows * down];
}

/**
 * Returns the matrix from stored pixels to the upright picture.
 * @param {View} view
 */
export function uprightOf(view) {
  const [down, across] = view.spacing ?? [1, 1];
  const [width, height] = extentOf(view);
  const { transpose, flip_rows: upsideDown, flip_columns: mirrored } = view.turn;
  return new DOMMatrix()
    .translate(mirrored ? width : 0, upsideDown ? height : 0)
    .scale(mirrored ? -1 : 1, upsideDown ? -1 : 1)
    .multiply(new DOMMatrix(transpose ? [0, across, down, 0, 0, 0] : [across, 0, 0, down, 0, 0]));
}

/**
 * @param {DOMMatrix} matrix
 * @param {Point} point
 * @returns {Point}
 */
export function mapped(matrix, [x, y]) {
  const point = matrix.transformPoint({ x, y });
  return [point.x, point.y];
}

/**
 * Returns where a shape's middle lies in the upright picture, in its widths and heights.
 * @param {View} view
 * @param {Shape} shape
 * @returns {Point}
 */
export function middleOf(view, { box, outlines }) {
  const [xs, ys] = [0, 1].map((axis) => (outlines ?? []).flat().map((point) => point[axis]));
  const [x0, y0, x1, y1] = box ?? [
    Math.min(...xs),
    Math.min(...ys),
    Math.max(...xs),
    Math.max(...ys),
  ];
  const [x, y] = mapped(uprightOf(view), [(x0 + x1) / 2, (y0 + y1) / 2]);
  const [width, height] = extentOf(view);
  return [x / width, y / height];
}

/**
 * @param {View} view
 * @param {Point} from
 * @param {Point} to
 */
export function lengthOf({ spacing }, from, to) {
  const [down, across] = spacing ?? [1, 1];
  const length = Math.hypot((to[0] - from[0]) * across, (to[1] - from[1]) * down);
  return `${length.toFixed(1)} ${spacing ? "mm" : "px"}`;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

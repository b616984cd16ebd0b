// From modality values to grey levels, and to words.

/** @import { Layout, Point, View } from "../types.js" */
/** @import { Pixels } from "./stack.js" */

/** @type {Record<string, Point>} Width and level, in HU. */
export const PRESETS = {
  "Soft tissue": [400, 40],
  Lung: [1500, -600],
  Bone: [1800, 400],
  Brain: [80, 40],
  Liver: [150, 60],
  Subdural: [215, 75],
};

/**
 * Returns the width and level that a series opens with. It is the same for all CT.
 * @param {Layout} layout
 * @returns {Point}
 */
export function startingWindow({ hounsfield, window: [low, high] }) {
  return hounsfield ? PRESETS["Soft tissue"] : [high - low || 1, (low + high) / 2];
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Pixels} pixels
 * @param {Point} window Width and level.
 * @param {boolean} invert
 */
export function paint(canvas, { layout, values }, [width, level], invert) {
  const picture = new ImageData(layout.columns, layout.rows);
  const { data } = picture;
  const gain = (invert === layout.inverted ? 255 : -255) / width;
  const offset = 127.5 - level * gain;
  const { channels } = layout;
  const next = channels === 1 ? 0 : 1;
  for (let from = 0, to = 0; from < values.length; from += channels, to += 4) {
    data[to] = values[from] * gain + offset;
    data[to + 1] = values[from + next] * gain + offset;
    data[to + 2] = values[from + 2 * next] * gain + offset;
    data[to + 3] = 255;
  }
  canvas.width = layout.columns;
  canvas.height = layout.rows;
  canvas.getContext("2d")?.putImageData(picture, 0, 0);
}

/**
 * @param {Pixels} pixels
 * @param {View} view
 * @param {Point} point In stored pixels.
 */
export function readout({ layout, values }, { shape: [rows, columns] }, [x, y]) {
  if (x < 0 || y < 0 || x >= columns || y >= rows) return "";
  const row = Math.floor((y * layout.rows) / rows);
  const start =
    (row * layout.columns + Math.floor((x * layout.columns) / columns)) * layout.channels;
  const value = [...values.subarray(start, start + layout.channels)].map(rounded).join(" ");
  const suv = layout.suv_factor ? ` · SUV ${(values[start] * layout.suv_factor).toFixed(1)}` : "";
  return `${value}${layout.hounsfield ? " HU" : suv} at ${Math.floor(x)}, ${Math.floor(y)}`;
}

/** @param {number} value */
export const rounded = (value) =>
  Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3));

// What dragging does. A tool starts at a point and returns its gesture; points are the pane's.

/** @import { Box, Point, Shape, View } from "../types.js" */
/** @import { Viewer } from "./viewer.js" */
import { svg } from "../ui/dom.js";
import { clamp, extentOf, mapped, uprightOf } from "./geometry.js";
import { shapeMark } from "./marks.js";

/**
 * @typedef {Shape | {point: Point}} Drawn
 * @typedef {{move: (to: Point) => void, end?: () => Drawn | null}} Gesture
 * @typedef {(viewer: Viewer, view: View, from: Point) => Gesture} Tool
 */

const DRAG_PIXELS = 250;
/** In screen pixels. Anything smaller is a slip of the hand. */
const LEAST_DRAWN = 4;
const MOST_ZOOM = 40;

/** @satisfies {Record<string, Tool>} */
export const TOOLS = {
  window(viewer, _, from) {
    const { width, level } = viewer.look;
    return {
      move: ([x, y]) =>
        viewer.adjust({
          width: width * Math.exp((x - from[0]) / DRAG_PIXELS),
          level: level + (width * (y - from[1])) / DRAG_PIXELS,
        }),
    };
  },

  pan(viewer, view, from) {
    const held = placeAt(viewer, view, from);
    return { move: (to) => bring(viewer, view, held, to) };
  },

  zoom(viewer, view, from) {
    const { zoom } = viewer.look;
    return {
      move: ([, y]) =>
        zoomAt(viewer, view, from, zoom * Math.exp((2 * (from[1] - y)) / DRAG_PIXELS)),
    };
  },

  ruler(viewer, view, from) {
    viewer.ruler = null;
    return {
      move: (to) => (viewer.ruler = [pixelAt(viewer, view, from), pixelAt(viewer, view, to)]),
    };
  },

  box(viewer, view, from) {
    /** @type {Box | null} */
    let box = null;
    return {
      move(to) {
        const [[x0, y0], [x1, y1]] = [from, to].map((point) =>
          pixelAt(viewer, view, point).map(Math.round),
        );
        const slip = Math.min(Math.abs(to[0] - from[0]), Math.abs(to[1] - from[1])) < LEAST_DRAWN;
        box =
          slip || x0 === x1 || y0 === y1
            ? null
            : [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
        viewer.sketch = shapeMark({ box }, "asked");
      },
      end: () => box && { box },
    };
  },

  outline(viewer, view, from) {
    const path = [from];
    const ring = () =>
      path.map(
        (point) =>
          /** @type {Point} */ (pixelAt(viewer, view, point).map((v) => Math.round(2 * v) / 2)),
      );
    return {
      move(to) {
        const [x, y] = path[path.length - 1];
        if (Math.hypot(to[0] - x, to[1] - y) >= LEAST_DRAWN) path.push(to);
        viewer.sketch = svg("path", { class: "mark asked", d: `M${ring().join("L")}` });
      },
      end: () => (path.length > 2 ? { outlines: [ring()] } : null),
    };
  },

  pick(viewer, view, from) {
    const [x, y] = pixelAt(viewer, view, from).map(Math.floor);
    return { move() {}, end: () => ({ point: [x, y] }) };
  },
};

/**
 * Starts a gesture of two fingers. What was between them stays there.
 * @type {(viewer: Viewer, view: View, fingers: Point[]) => (fingers: Point[]) => void}
 */
export function pinch(viewer, view, fingers) {
  /** @type {(fingers: Point[]) => [Point, number]} */
  const spanOf = ([[x0, y0], [x1, y1]]) => [
    [(x0 + x1) / 2, (y0 + y1) / 2],
    Math.hypot(x1 - x0, y1 - y0) || 1,
  ];
  const [from, apart] = spanOf(fingers);
  const [held, { zoom }] = [placeAt(viewer, view, from), viewer.look];
  return (moved) => {
    const [to, now] = spanOf(moved);
    zoomAt(viewer, view, to, (zoom * now) / apart);
    bring(viewer, view, held, to);
  };
}

/**
 * Zooms about a point, which stays where it is.
 * @param {Viewer} viewer
 * @param {View} view
 * @param {Point} point
 * @param {number} zoom
 */
export function zoomAt(viewer, view, point, zoom) {
  const held = placeAt(viewer, view, point);
  viewer.adjust({ zoom: clamp(zoom, 0.5, MOST_ZOOM) });
  bring(viewer, view, held, point);
}

/** @type {(viewer: Viewer, view: View, place: Point, to: Point) => void} */
function bring(viewer, view, place, to) {
  const there = placeAt(viewer, view, to);
  const [x, y] = viewer.look.centre.map((value, axis) =>
    clamp(value + place[axis] - there[axis], 0, 1),
  );
  viewer.adjust({ centre: [x, y] });
}

/** @type {(viewer: Viewer, view: View, point: Point) => Point} In the picture's widths and heights. */
function placeAt(viewer, view, point) {
  const [x, y] = mapped(uprightOf(view).multiply(viewer.matrix.inverse()), point);
  const [width, height] = extentOf(view);
  return [x / width, y / height];
}

/** @type {(viewer: Viewer, view: View, point: Point) => Point} In stored pixels, within the image. */
function pixelAt(viewer, { shape: [rows, columns] }, point) {
  const [x, y] = mapped(viewer.matrix.inverse(), point);
  return [clamp(x, 0, columns), clamp(y, 0, rows)];
}

// The map's canvas: points written straight into pixels, which stays smooth at 100,000.

/** @import { Points } from "./map.js" */
import { thumbnailOf } from "../api.js";
import { searchLink } from "../search/state.js";
import { fill, h, svg } from "../ui/dom.js";

const EXTENT = 100_000;
const MARGIN = 0.9;
const MOST_ZOOM = 400;
/** In CSS pixels: how near the pointer a point must be, and how far a click may move. */
const REACH = 12;
const SLIP = 4;
const HOVER_MILLISECONDS = 60;
const DIMMED = 0x30ffffff;

/** @param {(ids: number[]) => void} selected */
export function plot(selected) {
  const canvas = h("canvas", { role: "img", "aria-label": "The map" });
  const lasso = svg("polygon", { class: "lasso" });
  const preview = h("div", { class: "preview", hidden: true });
  const element = h(
    "div",
    { class: "plot" },
    canvas,
    svg("svg", { "aria-hidden": true }, lasso),
    preview,
  );
  /** @type {Points} */
  let points = { ids: [], x: [], y: [], classes: [], legend: [], ordered: false };
  let palette = new Uint32Array();
  let chosen = new Uint8Array();
  let anyChosen = false;
  /** The map's point that is in the middle, and how much it is enlarged. */
  let view = { x: EXTENT / 2, y: EXTENT / 2, zoom: 1 };
  let frame = 0;
  let hovered = -1;
  let hoverTimer = 0;
  /** @type {ImageData | null} */
  let buffer = null;

  /** Returns the scale and the shift from the map to CSS pixels. */
  function projection() {
    const { clientWidth: width, clientHeight: height } = element;
    const scale = (MARGIN * Math.min(width, height) * view.zoom) / EXTENT;
    return { scale, left: width / 2 - scale * view.x, top: height / 2 - scale * view.y };
  }

  const redraw = () => (frame ||= requestAnimationFrame(draw));

  function draw() {
    frame = 0;
    const ratio = Math.min(devicePixelRatio, 2);
    const [width, height] = [element.clientWidth, element.clientHeight].map((n) =>
      Math.round(n * ratio),
    );
    if (!width || !height) return;
    if (buffer?.width !== width || buffer.height !== height) {
      Object.assign(canvas, { width, height });
      buffer = new ImageData(width, height);
    }
    const pixels = new Uint32Array(buffer.data.buffer).fill(0);
    const { scale, left, top } = projection();
    const { x, y, classes } = points;
    const radius =
      ratio * Math.min(Math.max((120 * Math.sqrt(view.zoom)) / Math.sqrt(x.length), 0.8), 4.5);
    const edge = Math.ceil(radius);
    const disc = discOf(radius, width);
    for (const wanted of anyChosen ? [0, 1] : [0]) {
      const opacity = anyChosen && !wanted ? DIMMED : 0xffffffff;
      for (let i = 0; i < x.length; i++) {
        if (chosen[i] !== wanted) continue;
        const column = ((x[i] * scale + left) * ratio) | 0;
        const row = ((y[i] * scale + top) * ratio) | 0;
        if (column < edge || row < edge || column >= width - edge || row >= height - edge) continue;
        const colour = palette[classes[i] + 1] & opacity;
        for (let at = row * width + column, k = 0; k < disc.length; k++)
          pixels[at + disc[k]] = colour;
      }
    }
    canvas.getContext("2d")?.putImageData(buffer, 0, 0);
  }

  /** @type {(across: number, down: number) => number} The point that is nearest, or -1. */
  function nearest(across, down) {
    const { scale, left, top } = projection();
    const { x, y } = points;
    let [best, least] = [-1, REACH ** 2];
    for (let i = 0; i < x.length; i++) {
      const far = (x[i] * scale + left - across) ** 2 + (y[i] * scale + top - down) ** 2;
      if (far < least) [best, least] = [i, far];
    }
    return best;
  }

  /** @type {(point: number, across?: number, down?: number) => void} */
  function hover(point, across = 0, down = 0) {
    canvas.style.cursor = point < 0 ? "" : "pointer";
    const flip = (/** @type {number} */ at, /** @type {number} */ room) =>
      at > room - 200 ? at - 176 : at + 16;
    preview.style.translate = `${flip(across, element.clientWidth)}px ${flip(down, element.clientHeight)}px`;
    if (point === hovered) return;
    hovered = point;
    preview.hidden = true;
    clearTimeout(hoverTimer);
    if (point < 0) return;
    hoverTimer = setTimeout(() => {
      const name = points.legend[points.classes[point]] ?? `Image ${points.ids[point]}`;
      fill(
        preview,
        h("img", { src: thumbnailOf(points.ids[point]), alt: "No picture" }),
        h("p", {}, name),
      );
      preview.hidden = false;
    }, HOVER_MILLISECONDS);
  }

  /** @type {(passes: (point: number) => boolean, adding?: boolean) => void} */
  function select(passes, adding = false) {
    chosen = chosen.map((was, i) => Number((adding && was) || passes(i)));
    const ids = points.ids.filter((_, i) => chosen[i]);
    anyChosen = ids.length > 0;
    redraw();
    selected(ids);
  }

  /** @type {(ring: number[][], adding: boolean) => void} */
  function selectWithin(ring, adding) {
    const { clientWidth: width, clientHeight: height } = element;
    const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
      new OffscreenCanvas(width, height).getContext("2d")
    );
    for (const [across, down] of ring) context.lineTo(across, down);
    context.fill();
    const inside = new Uint32Array(context.getImageData(0, 0, width, height).data.buffer);
    const { scale, left, top } = projection();
    select((i) => {
      const [column, row] = [points.x[i] * scale + left, points.y[i] * scale + top].map(Math.floor);
      return column >= 0 && column < width && inside[row * width + column] > 0;
    }, adding);
  }

  /** @type {(factor: number, across: number, down: number) => void} */
  function zoomAbout(factor, across, down) {
    const before = projection();
    view.zoom = Math.min(Math.max(view.zoom * factor, 0.5), MOST_ZOOM);
    const after = projection();
    view.x += (across - before.left) / before.scale - (across - after.left) / after.scale;
    view.y += (down - before.top) / before.scale - (down - after.top) / after.scale;
    hover(-1);
    redraw();
  }

  /** @type {(across: number, down: number) => void} */
  function move(across, down) {
    const { scale } = projection();
    view.x -= across / scale;
    view.y -= down / scale;
    redraw();
  }

  /** @type {Map<number, number[]>} Where each finger or button is. */
  const pressed = new Map();
  /** @type {number[][] | null} The lasso, while one is being drawn. */
  let ring = null;

  canvas.addEventListener("pointerdown", ({ pointerId, button, offsetX, offsetY }) => {
    canvas.setPointerCapture(pointerId);
    pressed.set(pointerId, [offsetX, offsetY]);
    ring = button === 0 && pressed.size === 1 ? [[offsetX, offsetY]] : null;
    hover(-1);
  });
  canvas.addEventListener("pointermove", ({ pointerId, offsetX, offsetY }) => {
    const last = pressed.get(pointerId);
    if (!last) return hover(nearest(offsetX, offsetY), offsetX, offsetY);
    pressed.set(pointerId, [offsetX, offsetY]);
    const other = [...pressed].find(([id]) => id !== pointerId)?.[1];
    ring?.push([offsetX, offsetY]);
    lasso.setAttribute("points", ring?.join(" ") ?? "");
    if (!ring) move((offsetX - last[0]) / pressed.size, (offsetY - last[1]) / pressed.size);
    if (other)
      zoomAbout(apart([offsetX, offsetY], other) / (apart(last, other) || 1), offsetX, offsetY);
  });
  for (const ending of /** @type {const} */ (["pointerup", "pointercancel"]))
    canvas.addEventListener(ending, ({ pointerId, shiftKey }) => {
      const drawn = ending === "pointerup" ? ring : null;
      pressed.delete(pointerId);
      ring = null;
      lasso.removeAttribute("points");
      if (!drawn) return;
      if (drawn.some((each) => apart(each, drawn[0]) > SLIP)) return selectWithin(drawn, shiftKey);
      const point = nearest(drawn[0][0], drawn[0][1]);
      select((i) => i === point, shiftKey);
    });
  canvas.addEventListener("dblclick", ({ offsetX, offsetY }) => {
    const point = nearest(offsetX, offsetY);
    if (point >= 0) location.assign(searchLink({ image: points.ids[point] }));
  });
  canvas.addEventListener("pointerleave", () => hover(-1));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomAbout(
      Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)),
      event.offsetX,
      event.offsetY,
    );
  });
  new ResizeObserver(redraw).observe(element);

  function fit() {
    view = { x: EXTENT / 2, y: EXTENT / 2, zoom: 1 };
    redraw();
  }

  const clear = () => select(() => false);

  /** @type {(found: Points, colours: string[], isNew: boolean) => void} */
  function show(found, colours, isNew) {
    const isSame = !isNew && found.ids.join() === points.ids.join();
    points = found;
    palette = packed(colours);
    if (isSame) return void redraw();
    chosen = new Uint8Array(found.ids.length);
    clear();
    fit();
  }

  /** @param {string} name */
  function key(name) {
    const step = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[
      name
    ];
    const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[name];
    if (step) move(80 * step[0], 80 * step[1]);
    else if (factor) zoomAbout(factor, element.clientWidth / 2, element.clientHeight / 2);
    else if (name === "Escape") clear();
    else return false;
    return true;
  }

  return { element, show, select, clear, fit, key };
}

/** @type {(first: number[], second: number[]) => number} */
const apart = (first, second) => Math.hypot(first[0] - second[0], first[1] - second[1]);

/** @type {(radius: number, width: number) => Int32Array} The offsets of a disc's pixels. */
function discOf(radius, width) {
  const steps = Array.from({ length: 2 * Math.ceil(radius) + 1 }, (_, n) => n - Math.ceil(radius));
  const within = (/** @type {number} */ down) =>
    steps
      .filter((across) => Math.hypot(across, down) <= radius + 0.25)
      .map((across) => down * width + across);
  return Int32Array.from(steps.flatMap(within));
}

/** @param {string[]} colours Any that CSS knows. Returns them as the canvas stores pixels. */
function packed(colours) {
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(colours.length, 1).getContext("2d")
  );
  for (const [n, colour] of colours.entries()) {
    context.fillStyle = colour;
    context.fillRect(n, 0, 1, 1);
  }
  return new Uint32Array(context.getImageData(0, 0, colours.length, 1).data.buffer);
}

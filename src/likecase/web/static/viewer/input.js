// Connects a viewer to the pointer, fingers, the wheel and the keys.

/** @import { Point } from "../types.js" */
/** @import { Drawn, Gesture } from "./tools.js" */
/** @import { Viewer } from "./viewer.js" */
import { mapped } from "./geometry.js";
import { pinch, TOOLS, zoomAt } from "./tools.js";

/** @type {Record<string, Point>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const POINTER_STEP = 6;
/** A wheel's notch is more than this, and a touchpad's event much less. */
const WHEEL_STEP = 40;

/**
 * Returns a handler of keys and a way to cancel a gesture. Each returns whether it did anything.
 * @param {Viewer} viewer
 * @param {() => keyof typeof TOOLS} chosenTool
 * @param {(drawn: Drawn) => unknown} onDrawn
 */
export function connect(viewer, chosenTool, onDrawn) {
  const { element, pane, surface } = viewer;
  /** @type {Gesture | null} */
  let gesture = null;
  let lookBefore = viewer.look;
  /** @type {Map<number, Point>} */
  const fingers = new Map();
  /** @type {ReturnType<typeof pinch> | null} */
  let pinching = null;
  let rolled = 0;

  /** @type {(event: MouseEvent) => Point} */
  const pointOf = ({ clientX, clientY }) => {
    const { left, top } = pane.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  /** @type {() => Point} */
  const middle = () => [pane.clientWidth / 2, pane.clientHeight / 2];

  /** @type {(tool: keyof typeof TOOLS, point: Point) => void} */
  function press(tool, point) {
    const view = viewer.slice?.item.view;
    lookBefore = viewer.look;
    gesture = view ? TOOLS[tool](viewer, view, point) : null;
  }

  /** @param {Point | null} point */
  function move(point) {
    if (point) gesture?.move(point);
    viewer.pointer = point && mapped(viewer.matrix.inverse(), point);
    viewer.draw();
  }

  async function release() {
    const drawn = gesture?.end?.();
    gesture = null;
    try {
      if (drawn) await onDrawn(drawn);
    } finally {
      viewer.sketch = null;
      viewer.draw();
    }
  }

  function cancel() {
    if (!gesture) return false;
    gesture = viewer.sketch = viewer.ruler = null;
    viewer.adjust(lookBefore);
    return true;
  }

  /** @type {(factor: number, point: Point) => void} */
  function zoom(factor, point) {
    const view = viewer.slice?.item.view;
    if (view) zoomAt(viewer, view, point, viewer.look.zoom * factor);
  }

  surface.addEventListener("pointerdown", (event) => {
    const view = viewer.slice?.item.view;
    if (event.pointerType === "touch") fingers.set(event.pointerId, pointOf(event));
    else surface.setPointerCapture(event.pointerId);
    if (fingers.size < 2)
      return press(
        event.button === 1 ? "pan" : event.button === 2 ? "zoom" : chosenTool(),
        pointOf(event),
      );
    // What the first finger did before the second came down was not meant.
    cancel();
    pinching = view ? pinch(viewer, view, [...fingers.values()]) : null;
  });
  surface.addEventListener("pointermove", (event) => {
    element.classList.remove("by-keys");
    if (fingers.has(event.pointerId)) fingers.set(event.pointerId, pointOf(event));
    if (pinching) pinching([...fingers.values()]);
    else move(pointOf(event));
  });
  for (const type of /** @type {const} */ (["pointerup", "pointercancel"]))
    surface.addEventListener(type, ({ pointerId }) => {
      fingers.delete(pointerId);
      pinching = null;
      return type === "pointerup" ? release() : cancel();
    });
  surface.addEventListener("pointerleave", () => move(null));
  surface.addEventListener("contextmenu", (event) => event.preventDefault());
  element.addEventListener("wheel", (event) => {
    event.preventDefault();
    const distance = event.deltaY * (event.deltaMode ? WHEEL_STEP : 1);
    if (event.ctrlKey || viewer.stack?.paths.length === 1)
      return zoom(Math.exp(-distance / 400), pointOf(event));
    rolled += distance;
    if (Math.abs(rolled) < WHEEL_STEP) return;
    viewer.scrollTo(viewer.index + Math.sign(rolled));
    rolled = 0;
  });

  /** @param {KeyboardEvent} event */
  function key({ key, shiftKey, target }) {
    const [x, y] = viewer.pointer ? mapped(viewer.matrix, viewer.pointer) : middle();
    const arrow = ARROWS[key];
    if (arrow && shiftKey) {
      element.focus();
      element.classList.add("by-keys");
      move([x + POINTER_STEP * arrow[0], y + POINTER_STEP * arrow[1]]);
    } else if (key === " " && target === element) {
      const ending = gesture || chosenTool() === "pick";
      if (!gesture) press(chosenTool(), [x, y]);
      if (ending) release();
    } else if (arrow?.[1]) viewer.scrollTo(viewer.index + arrow[1]);
    else if (key === "PageUp" || key === "PageDown")
      viewer.scrollTo(viewer.index + (key === "PageUp" ? -10 : 10));
    else if (["+", "=", "-"].includes(key)) zoom(key === "-" ? 0.8 : 1.25, [x, y]);
    else return key === "Escape" && cancel();
    return true;
  }

  return { key, cancel };
}

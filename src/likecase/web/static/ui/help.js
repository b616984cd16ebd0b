import { h } from "./dom.js";
import { ask } from "./notices.js";

const KEYS = {
  Anywhere: [
    ["Click a picture", "Search with it"],
    ["Drop a file", "Search with it"],
    ["/", "Filter"],
    ["Arrows, Enter", "Move among pictures, search"],
    ["Ctrl Z, Ctrl Y", "Undo, redo"],
  ],
  Hits: [
    ["C", "Open side by side"],
    ["← →", "Previous, next"],
    ["L, U", "Like, unlike"],
    ["A, X", "Accept a found box as a region, reject it"],
    ["Esc", "Close the comparison"],
  ],
  Viewer: [
    ["W, P, R", "Window, pan, ruler"],
    ["B, O, S", "Box, outline, structure"],
    ["Wheel, ↑ ↓", "Slices"],
    ["Ctrl wheel, right drag, +", "Zoom"],
    ["Middle drag", "Pan"],
    ["Two fingers", "Zoom and pan"],
    ["Double click", "Choose a region"],
    ["Esc", "Cancel a drawing, or drop the tool"],
    ["1 to 6", "CT presets"],
    ["I, H, 0", "Invert, hide marks, reset"],
    ["Shift arrows, Space", "Move the pointer, press it"],
  ],
};

export function showHelp() {
  const sections = Object.entries(KEYS).map(([title, keys]) => {
    const rows = keys.map(([key, effect]) => [h("dt", {}, key), h("dd", {}, effect)]);
    return h("section", {}, h("h3", {}, title), h("dl", { class: "facts" }, rows));
  });
  const purpose = h("p", { class: "quiet" }, "For research and teaching. Not a medical device.");
  ask("Keys and mouse", [h("div", { class: "help" }, sections), purpose]);
}

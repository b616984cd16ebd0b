import { svg } from "./dom.js";

const RING = "M2 8a6 6 0 1 0 12 0A6 6 0 1 0 2 8";
const PATHS = {
  box: "M2.5 5.5v-3h3M10.5 2.5h3v3M13.5 10.5v3h-3M5.5 13.5h-3v-3",
  accept: "M3 8.5l3.5 3.5L13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  download: "M8 2v8M5 7l3 3 3-3M2.5 11v2.5h11V11",
  eye: "M1 8q7-9 14 0-7 9-14 0M6 8a2 2 0 1 0 4 0 2 2 0 1 0-4 0",
  help: "M5.5 5.5a2.5 2.5 0 1 1 3.5 2.3Q8 8.3 8 10M8 12.7v.3",
  invert: "M2.5 2.5h11v11h-11zM13.5 2.5l-11 11M13.5 6l-7.5 7.5M13.5 9.5l-4 4",
  like: "M2 7h2.5v6.5H2zM4.5 7.5L7.5 2Q9.5 2.2 9 4.5L8.6 6.5H13q1.2.2 1 1.3l-1.1 4.7q-.3 1-1.2 1H4.5",
  link: "M6 10l4-4M7 4.5l1-1a3.2 3.2 0 0 1 4.5 4.5l-1 1M9 11.5l-1 1A3.2 3.2 0 0 1 3.5 8l1-1",
  outline: "M3 9C1 4 5 2 8 3.5S14 3 14 7s-4 3-5 5.5S4 13 3 9z",
  pan: "M8 1.5v13M1.5 8h13M6 3.5l2-2 2 2M6 12.5l2 2 2-2M3.5 6l-2 2 2 2M12.5 6l2 2-2 2",
  pick: "M7 7l7.5 3-3.2 1.3L10 14.5zM10.8 5.5A4.5 4.5 0 1 0 5.5 10.8",
  redo: "M10.5 3l3 3-3 3M13.5 6H6a3.5 3.5 0 0 0 0 7h3",
  redraw: "M2.5 13.5l.7-3 8-8 2.3 2.3-8 8z",
  reset: "M2.5 2.5v3.5H6M2.8 6A5.6 5.6 0 1 1 2.6 9.5",
  ruler: "M1.5 11L11 1.5 14.5 5 5 14.5zM4.5 8L6 9.5M6.5 6L8 7.5M8.5 4L10 5.5",
  save: "M4 2.5h8v11l-4-3-4 3z",
  search: "M2.5 7a4.5 4.5 0 1 0 9 0 4.5 4.5 0 1 0-9 0M10.3 10.3L14 14",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  undo: "M5.5 3l-3 3 3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7",
  unlike:
    "M2 9h2.5V2.5H2zM4.5 8.5l3 5.5Q9.5 13.8 9 11.5L8.6 9.5H13q1.2-.2 1-1.3l-1.1-4.7q-.3-1-1.2-1H4.5",
  upload: "M8 10V2M5 5l3-3 3 3M2.5 11v2.5h11V11",
  user: "M5.3 5a2.7 2.7 0 1 0 5.4 0 2.7 2.7 0 1 0-5.4 0M2.5 14q.5-4 5.5-4t5.5 4",
  window: `${RING}M8 2v12M8 5h5M8 8h6M8 11h5`,
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true },
    svg("path", { d: PATHS[name] }),
  );

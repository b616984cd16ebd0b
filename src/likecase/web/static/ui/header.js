/** @import { Indexed } from "../types.js" */
import { get } from "../api.js";
import { archive, chooseLabelField, labelField, refresh } from "../archive.js";
import { accountButton } from "./account.js";
import { button, iconButton, select } from "./controls.js";
import { counted, fill, h } from "./dom.js";
import { chooseFile } from "./files.js";
import { showHelp } from "./help.js";
import { wordsBox } from "./words.js";

const TABS = {
  browse: "Browse",
  search: "Search",
  collections: "Collections",
  map: "Map",
  audit: "Audit",
  archive: "Archive",
};
const POLL_MILLISECONDS = 1000;
const progress = h("a", { class: "progress", href: "#archive" });
let watching = false;

export function header() {
  const element = h("header", { class: "top" });
  /** @type {Record<string, string>} Each tab leads back to where it was left. */
  const places = {};
  const words = wordsBox();
  watchIndexing();

  /** @param {string} shown */
  function show(shown) {
    places[shown] = location.hash;
    const tabs = Object.entries(TABS).map(([name, text]) =>
      h(
        "a",
        { href: places[name] ?? `#${name}`, "aria-label": text, "aria-current": name === shown },
        text,
      ),
    );
    const fields = Object.keys(archive.fields);
    fill(
      element,
      h("span", { class: "brand" }, h("img", { src: "/static/icon.svg", alt: "" }), "likecase"),
      h("nav", {}, tabs),
      words,
      h("span", { class: "grow" }),
      progress,
      archive.read_only &&
        archive.role !== "reader" &&
        h("span", { class: "badge" }, "Read-only"),
      fields.length > 0 &&
        select("Label by", labelField ? fields : ["", ...fields], labelField, chooseLabelField),
      button("Search with a file", chooseFile, { icon: "upload", title: "Or drop one anywhere" }),
      iconButton("help", "Keys and mouse", showHelp),
      accountButton(),
    );
  }

  return { element, show };
}

/** Shows progress for as long as the server is indexing, and lets the screens catch up. */
export async function watchIndexing() {
  if (watching) return;
  watching = true;
  try {
    for (let polls = 0; ; polls++) {
      /** @type {Indexed} */
      const state = await get("indexing");
      fill(progress, progressOf(state));
      // Counting a large archive is slow, so that is done ever more seldom.
      const due = Number.isInteger(Math.log2(polls) / 2) || !archive.images;
      if (state.running ? due && state.images : state.sources.length) await refresh();
      if (!state.running) return;
      await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
    }
  } finally {
    watching = false;
  }
}

/** @param {Indexed} state */
function progressOf({ running, fraction, files, images, error, failed }) {
  if (running) {
    const text =
      fraction === null
        ? `Listing ${counted(files, "file")}`
        : `Indexing ${counted(images, "image")}`;
    return [text, h("progress", { value: fraction, "aria-label": "Indexing" })];
  }
  const trouble = error ? "Indexing stopped" : failed > 0 && `${counted(failed, "file")} failed`;
  return trouble && h("span", { class: "problem" }, trouble);
}

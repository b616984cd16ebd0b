// The bar at the top: the screens, the ways to start a search, help and the account.

import { archive } from "../archive.js";
import { accountButton } from "./account.js";
import { button, iconButton } from "./controls.js";
import { h } from "./dom.js";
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

export function header() {
  const tabs = Object.entries(TABS).map(([name, text]) => ({
    name,
    link: h("a", { href: `#${name}` }, text),
  }));
  const words = wordsBox();
  const title = "Search with a file, or drop one anywhere";
  const file = button("", chooseFile, {
    icon: "upload",
    title,
    "aria-label": "Search with a file",
  });
  file.append(h("span", { class: "wide" }, "Search with a file"));
  const element = h(
    "header",
    { class: "top" },
    h(
      "h1",
      { class: "brand" },
      h("img", { src: "/static/icon.svg", alt: "" }),
      h("span", {}, "likecase"),
    ),
    h(
      "nav",
      { "aria-label": "Screens" },
      tabs.map(({ link }) => link),
    ),
    h("span", { class: "grow" }),
    words,
    file,
    iconButton("help", "Keys and mouse", showHelp),
    accountButton(),
  );

  /** @param {string} shown */
  function show(shown) {
    for (const { name, link } of tabs) {
      link.setAttribute("aria-current", String(name === shown));
      // Each tab leads back to where it was left.
      if (name === shown) link.href = location.hash;
    }
    words.hidden = !("report" in archive.fields || archive.federated || words.value);
  }

  return { element, show };
}

/** @import { Screen } from "./types.js" */
import { current } from "./address.js";
import { Refusal } from "./api.js";
import { changes, refresh } from "./archive.js";
import { auditScreen } from "./screens/audit.js";
import { browseScreen } from "./screens/browse.js";
import { caseScreen } from "./screens/case.js";
import { collectionsScreen } from "./screens/collections.js";
import { mapScreen } from "./screens/map.js";
import { openScreen } from "./screens/open.js";
import { upkeepScreen } from "./screens/upkeep.js";
import { searchScreen } from "./search/screen.js";
import { h } from "./ui/dom.js";
import { acceptDrops } from "./ui/files.js";
import { header } from "./ui/header.js";
import { showHelp } from "./ui/help.js";
import { failure, messageOf, toast } from "./ui/notices.js";

addEventListener("unhandledrejection", (event) => {
  toast(messageOf(event.reason), { failed: true });
  if (event.reason instanceof Refusal) event.preventDefault();
});
await refresh().then(start, (error) => document.body.append(failure(error)));

function start() {
  /** @type {Map<string, Screen>} Hidden ones keep their state, so Back finds them as they were. */
  const screens = new Map([
    ["browse", browseScreen()],
    ["search", searchScreen()],
    ["case", caseScreen()],
    ["open", openScreen()],
    ["collections", collectionsScreen()],
    ["map", mapScreen()],
    ["audit", auditScreen()],
    ["archive", upkeepScreen()],
  ]);
  const top = header();
  const elements = [...screens.values()].map((screen) => screen.element);
  document.body.append(top.element, h("main", {}, elements));

  function show() {
    const { screen: wanted, params } = current();
    const name = screens.has(wanted) ? wanted : "browse";
    if (name !== wanted) history.replaceState(null, "", "#browse");
    for (const [each, screen] of screens) screen.element.hidden = each !== name;
    top.show(name);
    screens.get(name)?.show(params);
  }

  addEventListener("hashchange", show);
  changes.addEventListener("change", show);
  addEventListener("keydown", (event) => {
    const typing = "textarea, select, input:not([type=checkbox]), dialog";
    if (event.altKey || (event.target instanceof Element && event.target.closest(typing))) return;
    const screen = screens.get(current().screen);
    if (event.key === "?") showHelp();
    else if (event.key === "/")
      screen?.element.querySelector("search")?.querySelector("input")?.focus();
    else if (!screen?.key?.(event)) return;
    event.preventDefault();
  });
  acceptDrops();
  show();
}

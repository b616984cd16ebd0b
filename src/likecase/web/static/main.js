// Starts the page, and draws the screen that the URL names whenever anything may have changed.

/** @import { Screen } from "./types.js" */
import { current } from "./address.js";
import { Refusal } from "./api.js";
import { archive, refresh, watch } from "./archive.js";
import { guardUnsaved, reverse } from "./edits.js";
import { auditScreen } from "./screens/audit.js";
import { browseScreen } from "./screens/browse.js";
import { caseScreen } from "./screens/case.js";
import { collectionsScreen } from "./screens/collections.js";
import { mapScreen } from "./screens/map.js";
import { openScreen } from "./screens/open.js";
import { upkeepScreen } from "./screens/upkeep.js";
import { searchScreen } from "./search/screen.js";
import { button, datalist, ignoreSecondClicks } from "./ui/controls.js";
import { h, refocus } from "./ui/dom.js";
import { acceptDrops } from "./ui/files.js";
import { header } from "./ui/header.js";
import { showHelp } from "./ui/help.js";
import { failure, messageOf, sentence, toast } from "./ui/notices.js";
import { statusBar } from "./ui/status.js";

const TYPING = "dialog, textarea, input:not([type=checkbox], [type=range])";
/** The keys that a menu, a slider or a long text needs. A screen's own work there too. */
const CHOOSING = /^(Arrow|Page|Home|End|Enter| )/;

addEventListener("unhandledrejection", (event) => {
  toast(sentence(messageOf(event.reason)), { failed: true });
  if (event.reason instanceof Refusal) event.preventDefault();
});
await refresh().then(start, (error) =>
  document.body.append(failure(error, () => location.reload())),
);

function start() {
  /** @type {Record<string, Screen>} Hidden ones keep their state, so Back finds them as they were. */
  const screens = {
    browse: browseScreen(),
    search: searchScreen(),
    case: caseScreen(),
    open: openScreen(),
    collections: collectionsScreen(),
    map: mapScreen(),
    audit: auditScreen(),
    archive: upkeepScreen(),
  };
  /** @type {Map<Element, Element>} What last had the focus in each screen. */
  const focused = new Map();
  const elements = Object.values(screens).map(({ element }) => element);
  for (const element of elements) {
    element.tabIndex = -1;
    element.addEventListener("focusin", ({ target }) =>
      focused.set(element, /** @type {Element} */ (target)),
    );
  }
  /** @type {Screen | null} */
  let shown = null;
  let [isDue, hasArrived] = [false, false];
  const [top, bottom] = [header(), statusBar()];
  const skip = button("Skip to the pictures", skipToPictures, { class: "skip" });
  document.body.append(
    skip,
    top.element,
    h("main", {}, elements),
    bottom.element,
    datalist("classes", archive.classes),
  );

  function drawSoon() {
    if (!isDue) queueMicrotask(draw);
    isDue = true;
  }

  function draw() {
    if (!Object.hasOwn(screens, current().screen)) history.replaceState(null, "", "#browse");
    const { screen: name, params } = current();
    const [screen, left, arrived] = [screens[name], shown, hasArrived];
    const hadFocus = left?.element.contains(document.activeElement);
    [shown, isDue, hasArrived] = [screen, false, false];
    for (const element of elements) element.hidden = element !== screen.element;
    top.show(name);
    bottom.show();
    screen.show(params, arrived || screen !== left);
    if (screen !== left && hadFocus)
      refocus(focused.get(screen.element) ?? screen.element, screen.element);
  }

  function skipToPictures() {
    const picture = shown?.element.querySelector("a.picture:not([tabindex='-1'])");
    (picture instanceof HTMLElement ? picture : shown?.element)?.focus();
  }

  /** @param {KeyboardEvent} event Returns whether it used the key. */
  function press(event) {
    const { key, target } = event;
    if (event.altKey || !(target instanceof Element) || target.closest(TYPING)) return false;
    if (event.ctrlKey || event.metaKey) {
      const letter = key.toLowerCase();
      if (letter !== "z" && letter !== "y") return false;
      reverse(letter === "y" || event.shiftKey ? "redo" : "undo");
    } else if (target.matches("select, [type=range], .scrolls") && CHOOSING.test(key)) return false;
    else if (key === "?") showHelp();
    else if (key === "/") shown?.element.querySelector("search")?.querySelector("input")?.focus();
    else return shown?.key?.(event) ?? false;
    return true;
  }

  addEventListener("hashchange", drawSoon);
  addEventListener("redraw", drawSoon);
  addEventListener("keydown", (event) => press(event) && event.preventDefault());
  // A link to where the page already is changes no URL, but should still lead there.
  addEventListener("click", ({ target }) => {
    if (!(target instanceof Element) || target.closest("a")?.href !== location.href) return;
    hasArrived = true;
    drawSoon();
  });
  ignoreSecondClicks();
  guardUnsaved();
  acceptDrops();
  draw();
  watch();
}

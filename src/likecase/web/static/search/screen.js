// The search screen: the viewers, the inspector and the hits, all drawn from one model.

/** @import { Screen } from "../types.js" */
/** @import { Slice } from "../viewer/stack.js" */
import { link } from "../address.js";
import { moveFocus } from "../ui/card.js";
import { button } from "../ui/controls.js";
import { h, update } from "../ui/dom.js";
import { chooseFile } from "../ui/files.js";
import { browseButton, failure, notice } from "../ui/notices.js";
import { shapeMark } from "../viewer/marks.js";
import { sliceValues, Stage } from "../viewer/stage.js";
import { Comparison } from "./comparison.js";
import { componentMarks } from "./components.js";
import { isFound, judge, review, takeReviewed } from "./hits.js";
import { Inspector } from "./inspector.js";
import { SearchModel } from "./model.js";
import { Results } from "./results.js";
import { revise, Search } from "./state.js";

/** @returns {Screen} */
export function searchScreen() {
  const model = new SearchModel();
  const stage = new Stage("Query");
  const viewer = stage.query;
  const inspector = new Inspector(stage, model);
  const results = new Results(model);
  const comparison = new Comparison(stage, model, results.list);
  const message = h("div", { class: "message" });
  const element = h(
    "div",
    { class: "screen search" },
    message,
    h("div", { class: "bar" }, stage.toolbar),
    stage.element,
    inspector.element,
    results.element,
    comparison.element,
  );
  /** What the viewer was last brought to, and the URL that any armed tool belongs to. */
  let [opened, address] = ["", ""];

  /** @param {Slice} slice */
  const isQuery = ({ index }) =>
    viewer.stack === model.query.current?.stack && index === model.query.current?.index;

  viewer.title = (slice) => {
    if (!model.query.current) return "Loading the query…";
    return isQuery(slice) || model.search.isSeries
      ? "Query"
      : h("span", { class: "warm" }, "Not the query's slice");
  };
  viewer.marks = (slice, view) => {
    const { hit, query } = model;
    const stored = !hit && inspector.marks(slice.item, view);
    if (!isQuery(slice)) return stored;
    const asked = query.current?.shape && shapeMark(query.current.shape, "asked");
    // The shape method asks with an image's stored regions, if no part is marked.
    const { matched = [], missing = [] } =
      (!hit && !stored && !asked && model.hits[0]?.details) || {};
    const used = [...matched.map((pair) => pair.query), ...missing].map(({ region }) => region);
    const components = slice.item.regions
      .filter(({ id }) => used.includes(id))
      .map((each) => shapeMark(each, "asked"));
    return [
      stored,
      asked,
      components,
      hit && componentMarks(hit.details, "query", view, slice.item.regions),
    ];
  };
  viewer.addEventListener("slice", showSlice);

  /** @type {Screen["show"]} */
  function show(_, arrived) {
    model.follow();
    const { search, query } = model;
    if (arrived || search.href !== address) stage.disarm();
    if (arrived) opened = "";
    address = search.href;
    const error = search.hasImage && query.error;
    const isEmpty = !search.hasImage && !search.text;
    update(message, [isEmpty, error], () => [
      isEmpty ? invitation() : !!error && failure(error, query.again, browseButton()),
    ]);
    element.classList.toggle("worded", !search.hasImage);
    element.classList.toggle("opening", !query.current);
    if (search.hasImage && query.current) {
      const { stack, index } = query.current;
      const place = JSON.stringify([search.source, search.subject]);
      if (place !== opened || stack !== viewer.stack) viewer.open(stack, index);
      opened = place;
    }
    viewer.catchUp();
    results.show();
    comparison.show();
    viewer.remark();
    viewer.draw();
    showSlice();
    if (!model.isBusy) goToNextBox();
  }

  function showSlice() {
    inspector.show();
    const { search } = model;
    const { slice, stack } = viewer;
    const query = search.hasImage && model.query.current;
    const isAway = !!slice && !isQuery(slice) && !search.isSeries;
    const isVolume = (stack?.paths.length ?? 1) > 1;
    const isPlain = !isAway && !search.isSeries && query && !query.shape && !search.subject.mask;
    /** @type {(text: string, series?: number) => HTMLElement} */
    const offer = (text, series) => {
      const go = () =>
        Search.now
          .about({ ...sliceValues(viewer), series, mask: series && Search.now.get("mask") })
          .go();
      return button(text, go, { icon: "search", class: isAway && !series ? "primary" : null });
    };
    update(
      results.offers,
      [!query, isAway, isVolume, isPlain, search.isSeries, search.text],
      () => [
        query && [
          !isPlain && offer(isVolume ? "This slice" : "Whole image"),
          isAway &&
            button("Back to the query", () => viewer.scrollTo(model.query.current?.index ?? 0)),
          isVolume && !search.isSeries && offer("Whole series", 1),
          search.text &&
            button("Words alone", () => location.assign(link("search", { text: search.text }))),
        ],
      ],
    );
  }

  /** After a verdict on a found box, and once the hits that it has taught are in. */
  function goToNextBox() {
    const { search, hits } = model;
    if (!takeReviewed(search)) return;
    const judged = [...search.marked("like"), ...search.marked("unlike")];
    const next = hits.find((hit) => isFound(hit) && !judged.includes(hit.id));
    if (model.hit) return revise({ hit: next?.id ?? null });
    const picture = results.list.querySelector(`[data-id="${next?.id}"] a`);
    if (picture instanceof HTMLElement) picture.focus();
  }

  /** @param {KeyboardEvent} event */
  function key(event) {
    const { search, hits, hit: compared } = model;
    if (!search.hasImage) return moveFocus(event);
    const focused =
      event.target instanceof Element && event.target.closest(".card")?.getAttribute("data-id");
    const hit = compared ?? hits.find((each) => String(each.id) === focused);
    const step = compared && !event.shiftKey && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const verdict = /** @type {const} */ ({ l: "like", u: "unlike" })[event.key];
    if (step) {
      const place = hits.includes(compared)
        ? hits.indexOf(compared) + step
        : comparison.lastRank - 1 + Math.min(step, 0);
      revise({ hit: (hits[place] ?? compared).id });
    } else if (event.repeat && (verdict || "ax".includes(event.key))) return true;
    else if ((event.key === "a" || event.key === "x") && hit) review(hit, event.key === "a");
    else if (verdict && hit && search.takesFeedback) judge(hit, verdict);
    else if (event.key === "c") revise({ hit: (hit ?? hits[0])?.id });
    else if ((!compared && moveFocus(event)) || stage.key(event)) return true;
    else if (event.key === "Escape" && compared) revise({ hit: null });
    else return false;
    return true;
  }

  return { element, show, key };
}

function invitation() {
  const advice =
    "Click any image in the archive, or drop a file, a volume or a zipped series here.";
  return notice(
    "Nothing to search with yet",
    advice,
    browseButton(),
    button("Choose a file", chooseFile),
  );
}

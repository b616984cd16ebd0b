// The search screen: keeps the viewers, the inspector and the hits in step with the URL.

/** @import { Box, Hit, Point, Screen, Shape } from "../types.js" */
/** @import { Drawn } from "../viewer/tools.js" */
/** @import { Viewer } from "../viewer/viewer.js" */
import { change, current, link } from "../address.js";
import { get, post, turns } from "../api.js";
import { archive, refresh } from "../archive.js";
import { moveFocus } from "../ui/card.js";
import { button } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { chooseFile } from "../ui/files.js";
import { failure, notice } from "../ui/notices.js";
import { isWordsAlone } from "../ui/words.js";
import { regionMark, shapeMark } from "../viewer/marks.js";
import { Stack } from "../viewer/stack.js";
import { Stage } from "../viewer/stage.js";
import { Comparison } from "./comparison.js";
import { componentMarks } from "./components.js";
import { Editor } from "./editor.js";
import { isFound, judge, Review } from "./hits.js";
import { Inspector } from "./inspector.js";
import { takesFeedback } from "./options.js";
import { askedShape, exampleOf, number, searchLink, shapeValues } from "./query.js";
import { Results } from "./results.js";

/** @returns {Screen} */
export function searchScreen() {
  const stage = new Stage(onDrawn);
  const editor = new Editor(onEdited);
  const inspector = new Inspector(stage, editor);
  const results = new Results();
  const comparison = new Comparison(stage, results);
  const message = h("div", { class: "message" });
  const bar = h("div", { class: "bar" }, stage.toolbar);
  const element = h(
    "div",
    { class: "screen search" },
    message,
    bar,
    stage.element,
    inspector.element,
    results.element,
    comparison.element,
  );
  const turn = turns();
  /** @type {{path: string, index: number, item: Hit, shape: Shape | null} | null} */
  let query = null;

  stage.query.marks = ({ index, item }, view) => {
    const { hit } = comparison;
    const stored = inspector.tab === "regions" && !hit ? item.regions.map(regionMark) : [];
    if (index !== query?.index) return stored;
    const asked = query.shape && shapeMark(query.shape, "asked");
    return [stored, asked, hit && componentMarks(hit.details, "query", view, item.regions)];
  };
  stage.query.addEventListener("slice", showSlice);
  element.addEventListener("review", (event) => {
    if (event instanceof Review) review(event.hit, event.accepted);
  });
  /** Set from a verdict on a found box until the hits that it has taught are in. */
  let reviewing = false;

  /** @param {URLSearchParams} params */
  async function show(params) {
    const isLatest = turn();
    if (element.classList.toggle("worded", isWordsAlone(params))) {
      element.classList.remove("comparing");
      fill(message);
      fill(results.offers);
      return results.show(params, null);
    }
    if (!params.has("image") && !params.has("upload")) return fill(message, invitation());
    try {
      const item = await openQuery(params, isLatest);
      if (!item) return;
      fill(message);
      await results.show(params, item);
      if (isLatest() && reviewing) return goToNextBox(params);
      if (isLatest()) await comparison.show(params, item, query?.shape ?? null);
    } catch (error) {
      reviewing = false;
      if (isLatest()) fill(message, failure(error, browseButton()));
    }
  }

  /**
   * An accepted box becomes a region, with the label of the query's. Either verdict teaches.
   * @param {Hit} hit
   * @param {boolean} accepted
   */
  async function review(hit, accepted) {
    const { params } = current();
    const verdict = accepted ? "like" : "unlike";
    const known = params.getAll(verdict);
    const possible = isFound(hit) && takesFeedback(params) && !(accepted && archive.read_only);
    if (reviewing || !possible || known.includes(exampleOf(hit))) return;
    reviewing = true;
    try {
      const asked = params.has("region") ? await get(`regions/${number(params, "region")}`) : null;
      const box = /** @type {Box} */ (hit.box);
      if (accepted) await editor.add(hit.id, { box, label: asked?.label });
      change({ [verdict]: [...known, exampleOf(hit)] });
    } catch (error) {
      reviewing = false;
      throw error;
    }
  }

  /** @param {URLSearchParams} params */
  function goToNextBox(params) {
    reviewing = false;
    const judged = [...params.getAll("like"), ...params.getAll("unlike")].map((e) => parseInt(e));
    const next = results.hits.find((hit) => isFound(hit) && !judged.includes(hit.id));
    if (params.has("hit")) return change({ hit: next?.id ?? null });
    const picture = results.list.querySelector(`[data-id="${next?.id}"] a`);
    if (picture instanceof HTMLElement) picture.focus();
  }

  /** @type {(params: URLSearchParams, isLatest: () => boolean) => Promise<Hit | null>} */
  async function openQuery(params, isLatest) {
    const upload = params.get("upload");
    const image = Number(params.get("image"));
    let { stack } = stage.query;
    if (upload)
      stack = stack?.paths[0] === `uploads/${upload}/0` ? stack : await Stack.ofUpload(upload);
    else if (!stack || stack.indexOf(image) < 0) stack = await Stack.around(image);
    const index = upload
      ? (number(params, "frame") ?? stack.paths.length >> 1)
      : stack.indexOf(image);
    const path = stack.paths[index];
    // Not through the stack, whose pixels may be slow to come from a PACS.
    const item = path === query?.path ? query.item : await get(path);
    const shape = await askedShape(params, index);
    if (!isLatest()) return null;
    if (path !== query?.path) stage.query.open(stack, index);
    query = { path, index, item, shape };
    stage.query.remark();
    showSlice();
    return item;
  }

  function showSlice() {
    const { slice, stack } = stage.query;
    inspector.show();
    const { params } = current();
    if (!slice || !stack || isWordsAlone(params)) return fill(results.offers);
    const isVolume = stack.paths.length > 1;
    const isThisSlice = slice.index === query?.index && !query.shape && !params.has("series");
    /** @type {(text: string, series?: number) => HTMLElement} */
    const offer = (text, series) => {
      const href = searchLink({
        ...sliceValues(stage.query),
        series,
        mask: series && params.get("mask"),
      });
      return button(text, () => location.assign(href), { icon: "search" });
    };
    fill(
      results.offers,
      (!isThisSlice || params.has("mask")) && offer(isVolume ? "This slice" : "Whole image"),
      isVolume && !params.has("series") && offer("Whole series", 1),
      params.has("text") &&
        button("Words alone", () => location.assign(link("search", { text: params.get("text") }))),
    );
  }

  /** @type {(viewer: Viewer, drawn: Drawn) => Promise<void>} */
  async function onDrawn(viewer, drawn) {
    const here = sliceValues(viewer);
    /** @type {(point: Point) => Promise<Shape>} */
    const outline = async ([x, y]) => ({
      outlines: (await post("outline", { ...here, x, y })).outlines,
    });
    const shape = "point" in drawn ? await outline(drawn.point) : drawn;
    if (editor.redrawing && editor.redrawing.image === here.image)
      return editor.redraw(editor.redrawing, shape);
    location.assign(searchLink({ ...here, ...shapeValues(shape) }));
  }

  /** @param {number} image */
  async function onEdited(image) {
    const { stack } = stage.query;
    const slice =
      stack && stack.indexOf(image) >= 0 ? await stack.slice(stack.indexOf(image)) : null;
    const region = number(current().params, "region");
    if (slice) Object.assign(slice.item, await get(`images/${image}`));
    if (slice && query?.item.id === image) {
      query.item = slice.item;
      const id = region && slice.item.regions.find((each) => each.id === editor.latest(region))?.id;
      if (id !== region) history.replaceState(null, "", searchLink({ image, region: id }));
    }
    results.forget();
    stage.query.draw();
    await refresh();
  }

  /** @param {KeyboardEvent} event */
  function key(event) {
    if (event.ctrlKey || event.metaKey) return event.key === "z" && !!editor.undo();
    if (isWordsAlone(current().params)) return moveFocus(event);
    const compared = comparison.hit;
    const focused =
      event.target instanceof Element && event.target.closest(".card")?.getAttribute("data-id");
    const hit = compared ?? results.hits.find((each) => String(each.id) === focused);
    const step = compared && !event.shiftKey && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const verdict = /** @type {const} */ ({ l: "like", u: "unlike" })[event.key];
    if (step && compared)
      change({ hit: (results.hits[results.hits.indexOf(compared) + step] ?? compared).id });
    else if ((event.key === "a" || event.key === "x") && hit) review(hit, event.key === "a");
    else if (verdict && hit && takesFeedback(current().params)) judge(hit, verdict);
    else if (event.key === "c") change({ hit: (hit ?? results.hits[0])?.id });
    else if (event.key === "Escape") {
      editor.redrawing = null;
      inspector.show();
      if (stage.tool === "window") change({ hit: null });
      stage.choose("window");
    } else return (!compared && moveFocus(event)) || stage.key(event);
    return true;
  }

  return { element, show, key };
}

function invitation() {
  const advice =
    "Type words above, click any image in the archive, or drop a file, a volume or a zipped series here.";
  return notice(
    "Nothing to search with yet",
    advice,
    browseButton(),
    button("Choose a file", chooseFile),
  );
}

const browseButton = () =>
  button("Browse the archive", () => location.assign("#browse"), { class: "primary" });

/**
 * Names the slice that a viewer shows, for a URL or a request.
 * @param {Viewer} viewer
 */
function sliceValues({ slice }) {
  return slice?.item.id
    ? { image: slice.item.id }
    : { upload: current().params.get("upload"), frame: slice?.index };
}

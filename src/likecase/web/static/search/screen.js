// The search screen: keeps the viewers, the inspector and the hits in step with the URL.

/** @import { Case, Screen, Shape } from "../types.js" */
/** @import { Drawn } from "../viewer/tools.js" */
/** @import { Viewer } from "../viewer/viewer.js" */
import { change, current } from "../address.js";
import { get, post, turns } from "../api.js";
import { refresh } from "../archive.js";
import { moveFocus } from "../ui/card.js";
import { button } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { chooseFile } from "../ui/files.js";
import { failure, notice } from "../ui/notices.js";
import { placeOf } from "../viewer/geometry.js";
import { matchMarks, shapeMark } from "../viewer/marks.js";
import { Stack } from "../viewer/stack.js";
import { Stage } from "../viewer/stage.js";
import { comparison } from "./comparison.js";
import { componentMarks } from "./components.js";
import { Editor } from "./editor.js";
import { judge } from "./hits.js";
import { Inspector } from "./inspector.js";
import { refinable } from "./options.js";
import { drawnShape, number, searchLink, shapeValues, subjectBody } from "./query.js";
import { Results } from "./results.js";

/** @returns {Screen} */
export function searchScreen() {
  const stage = new Stage(onDrawn);
  const editor = new Editor(onEdited);
  const inspector = new Inspector(stage, editor);
  const results = new Results();
  const side = h("aside", { class: "comparison", "aria-label": "Comparison" });
  const message = h("div", { class: "message" });
  const bar = h("div", { class: "bar" }, stage.toolbar);
  const element = h("div", { class: "screen search" }, message, bar, stage.element, inspector.element, results.element, side);
  const turn = turns();
  /** @type {{path: string, index: number, item: Case, shape: Shape | null} | null} */
  let query = null;
  /** @type {Case | undefined} */
  let compared;

  stage.query.marks = ({ index, item }, view) => [
    ...(inspector.tab === "regions" && !compared ? item.regions : []).map((region) => {
      const mark = shapeMark(region, region.origin);
      mark?.setAttribute("data-region", String(region.id));
      return mark;
    }),
    index === query?.index && query.shape && shapeMark(query.shape, "asked"),
    index === query?.index && compared && componentMarks(compared.details, "query", view, item.regions),
  ];
  stage.hit.marks = ({ item }, view) =>
    item.id === compared?.id && [...matchMarks(compared), componentMarks(compared.details, "hit", view, item.regions)];
  stage.query.addEventListener("slice", showSlice);

  /** @param {URLSearchParams} params */
  async function show(params) {
    const isLatest = turn();
    if (!params.has("image") && !params.has("upload")) {
      const advice = "Click any image in the archive, or drop a file, a volume or a zipped series here.";
      return fill(message, notice("Nothing to search with yet", advice, browseButton(), button("Choose a file", chooseFile)));
    }
    try {
      const item = await openQuery(params, isLatest);
      if (!item) return;
      fill(message);
      await results.show(params, item);
      if (isLatest()) await compare(current().params, item);
    } catch (error) {
      if (isLatest()) fill(message, failure(error, browseButton()));
    }
  }

  /** @type {(params: URLSearchParams, isLatest: () => boolean) => Promise<Case | null>} */
  async function openQuery(params, isLatest) {
    const upload = params.get("upload");
    const image = Number(params.get("image"));
    let { stack } = stage.query;
    if (upload) stack = stack?.paths[0] === `uploads/${upload}/0` ? stack : await Stack.ofUpload(upload);
    else if (!stack || stack.indexOf(image) < 0) stack = await Stack.around(image);
    const index = upload ? (number(params, "frame") ?? stack.paths.length >> 1) : stack.indexOf(image);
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

  /** @type {(params: URLSearchParams, item: Case) => Promise<void>} */
  async function compare(params, item) {
    const before = compared;
    const id = number(params, "hit");
    const hit = (compared = [...results.hits, ...results.suggestion.evidence, before].find((each) => each?.id === id));
    element.classList.toggle("comparing", !!hit);
    for (const card of results.list.children) card.ariaCurrent = String(card.getAttribute("data-id") === String(id));
    results.list.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    stage.query.remark();
    if (!hit) return stage.hit.open(null);
    const rank = results.hits.indexOf(hit) + 1;
    stage.hit.title = rank ? `Hit ${rank}` : "Case";
    fill(side, comparison(item, hit, rank ? `Hit ${rank} of ${results.hits.length}` : "Case", params));
    const box = query?.shape && boxOf(query.shape);
    stage.anchors = item.view && box && hit.view && hit.box ? [placeOf(item.view, box), placeOf(hit.view, hit.box)] : null;
    stage.pairs = hit.details.slices?.map(([own, , theirs]) => [own, theirs]) ?? [];
    if (hit.id === before?.id) return stage.hit.remark();
    const stack = await Stack.around(hit.id);
    if (hit !== compared) return;
    stage.hit.open(stack, stack.indexOf(hit.id));
    stage.followLook(0);
    stage.followSlice(0);
  }

  function showSlice() {
    const { params } = current();
    const here = stage.query.slice && sliceValues(stage.query);
    const narrowed = params.has("series") || params.has("mask") || query?.shape || stage.query.slice?.index !== query?.index;
    const isVolume = (stage.query.stack?.paths.length ?? 0) > 1;
    inspector.show();
    fill(
      results.offers,
      here && narrowed && button(isVolume ? "This slice" : "Whole image", () => location.assign(searchLink(here)), { icon: "search" }),
      here && isVolume && !params.has("series") && button("Whole series", () => location.assign(searchLink({ ...here, series: 1 })), { icon: "search" }),
    );
  }

  /** @type {(viewer: Viewer, drawn: Drawn) => Promise<void>} */
  async function onDrawn(viewer, drawn) {
    const here = sliceValues(viewer);
    /** @type {Shape} */
    const shape = "point" in drawn
      ? { outlines: (await post("outline", { ...here, x: drawn.point[0], y: drawn.point[1] })).outlines }
      : drawn;
    if (editor.redrawing && editor.redrawing.image === here.image) return editor.redraw(editor.redrawing, shape);
    location.assign(searchLink({ ...here, ...shapeValues(shape) }));
  }

  /** @param {number} image */
  async function onEdited(image) {
    const { stack } = stage.query;
    const slice = stack && stack.indexOf(image) >= 0 ? await stack.slice(stack.indexOf(image)) : null;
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
    const focused = event.target instanceof Element && event.target.closest(".card")?.getAttribute("data-id");
    const hit = compared ?? results.hits.find((each) => String(each.id) === focused);
    const step = compared && !event.shiftKey && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const verdict = /** @type {const} */ ({ l: "like", u: "unlike" })[event.key];
    if (step && compared) change({ hit: (results.hits[results.hits.indexOf(compared) + step] ?? compared).id });
    else if (verdict && hit && refinable(current().params)) judge(hit, verdict);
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

const browseButton = () => button("Browse the archive", () => location.assign("#browse"), { class: "primary" });

/**
 * Returns what is asked about on the query's slice.
 * @param {URLSearchParams} params
 * @param {number} frame
 * @returns {Promise<Shape | null>}
 */
async function askedShape(params, frame) {
  if (params.has("region")) return get(`regions/${number(params, "region")}`);
  if (!params.has("mask")) return drawnShape(params);
  // A series' mask may be empty on this slice. Any other fault is for the search to report.
  const body = { ...subjectBody(params), frame: params.has("upload") ? frame : null };
  return post("preview", body).then(({ region }) => region, () => null);
}

/**
 * Names the slice that a viewer shows, for a URL or a request.
 * @param {Viewer} viewer
 */
function sliceValues({ slice }) {
  return slice?.item.id ? { image: slice.item.id } : { upload: current().params.get("upload"), frame: slice?.index };
}

/**
 * @param {Shape} shape
 * @returns {Case["box"]}
 */
function boxOf({ box, outlines = [] }) {
  const [xs, ys] = [0, 1].map((axis) => outlines.flat().map((point) => point[axis]));
  return box ?? [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

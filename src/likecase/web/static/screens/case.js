// One case, whole: its series, report, lesions and notes, and the patient's other studies.

/** @import { Case, Hit, Region, Screen } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
import { link } from "../address.js";
import { get } from "../api.js";
import { archive, byInterest, labelField } from "../archive.js";
import { Remote } from "../remote.js";
import { searchLink } from "../search/state.js";
import { describe, fileOf, labelOf, nameOf, picture, tag } from "../ui/card.js";
import { button } from "../ui/controls.js";
import { counted, h, update } from "../ui/dom.js";
import { failure, loading } from "../ui/notices.js";
import { offerToSave } from "../ui/save.js";
import { caseLink } from "../ui/words.js";
import { regionMark } from "../viewer/marks.js";
import { Stack } from "../viewer/stack.js";
import { Stage } from "../viewer/stage.js";

/** @returns {Screen} */
export function caseScreen() {
  const message = h("div", { class: "message" });
  const series = h("nav", { class: "series", "aria-label": "Series" });
  const details = h("aside", { class: "about scrolls", "aria-label": "The case", tabindex: 0 });
  const stage = new Stage("Case");
  const viewer = stage.query;
  stage.hit.element.remove();
  viewer.marks = ({ item }) => outlined(item.regions).map(regionMark);
  /** @type {Remote<[Case, Hit]>} */
  const remote = new Remote("archive");
  /** The image that the viewer was last brought to. */
  let opened = 0;

  /** @param {(item: Hit) => unknown} use */
  const withSlice = (use) => () => viewer.slice && use(viewer.slice.item);
  const bar = h(
    "div",
    { class: "bar" },
    stage.toolbar,
    h("span", { class: "grow" }),
    !archive.read_only && button("Save", withSlice(offerToSave), { icon: "save" }),
    button(
      "Search with this",
      withSlice(({ id }) => location.assign(searchLink({ image: id }))),
      { icon: "search", class: "primary" },
    ),
  );
  const element = h("div", { class: "screen case" }, message, series, bar, stage.element, details);

  /** @type {Screen["show"]} */
  function show(params, arrived) {
    const image = Number(params.get("image"));
    const found = remote.want(image, (sending) =>
      Promise.all([
        get(`images/${image}/case`, undefined, sending),
        get(`images/${image}`, undefined, sending),
      ]),
    );
    const { error } = remote;
    update(message, [!found, error], () => [
      error ? failure(error, remote.again) : !found && loading("Opening the case…"),
    ]);
    if (arrived) opened = 0;
    if (!found) return;
    const [whole, item] = found;
    update(series, [whole.series, image], () => [seriesOf(whole, image)]);
    update(details, [found, labelField], () => about(whole, item));
    const stack = Stack.of(
      whole.series.find(({ images }) => images.includes(image))?.images ?? [image],
    );
    const isSame = stack.equals(viewer.stack);
    if (image !== opened || !isSame)
      viewer.open(isSame ? viewer.stack : stack, stack.indexOf(image));
    opened = image;
    viewer.catchUp();
  }

  return { element, show, key: (event) => stage.key(event) };
}

/** @param {Region[]} regions */
const outlined = (regions) => regions.filter(({ origin }) => origin !== "automatic");

/** @type {(whole: Case, image: number) => HTMLElement[]} */
const seriesOf = (whole, image) =>
  whole.series.map(({ cover, images }) =>
    h(
      "a",
      { href: caseLink(cover.id), "aria-current": images.includes(image) },
      h("span", { class: "picture" }, picture(cover)),
      h("p", {}, cover.fields.description ?? cover.fields.view ?? cover.fields.modality),
      h("p", { class: "quiet" }, counted(images.length, "image")),
    ),
  );

/** @type {(whole: Case, item: Hit) => Child[]} */
function about({ series, report, lesions, notes, timeline }, item) {
  const label = labelOf(item);
  const own = new Set(series.flatMap(({ images }) => images));
  const facts = Object.entries(item.fields)
    .filter(([name]) => name !== "report")
    .sort(([first], [second]) => byInterest(first, second))
    .flatMap(([name, value]) => [h("dt", {}, name.replaceAll("_", " ")), h("dd", {}, value)]);
  const noted = notes.map(({ collection, image, note }) =>
    h("li", {}, h("a", { href: caseLink(image) }, collection), h("p", { class: "note" }, note)),
  );
  const studies = timeline.map((study) => studyRow(study, own.has(study.id)));
  return [
    h(
      "header",
      {},
      h("h2", {}, nameOf(item), " ", label !== undefined && tag(label)),
      h("p", { class: "quiet" }, describe(item)),
    ),
    part("Report", h("p", { class: report ? "note" : "quiet" }, report ?? "This case has none.")),
    lesions.length > 0 && part("Lesions", h("ol", {}, lesions.map(lesionRow))),
    notes.length > 0 && part("Notes", h("ol", {}, noted)),
    part("Timeline", h("ol", { class: "timeline" }, studies)),
    part("Fields", h("dl", { class: "facts" }, facts)),
  ];
}

/** @type {(title: string, content: Child) => HTMLElement} */
const part = (title, content) => h("section", { "aria-label": title }, h("h3", {}, title), content);

/** @type {(region: Region, index: number) => HTMLElement} */
function lesionRow({ id, image, label }, index) {
  const name = `lesion ${index + 1}`;
  const search = () => location.assign(link("search", { image, region: id }));
  return h(
    "li",
    { class: "row" },
    h("a", { class: "grow", href: caseLink(image), title: "Show it" }, label ?? name),
    button("Find alike", search, { icon: "search", "aria-label": `Find alike to ${name}` }),
  );
}

/** @type {(study: Hit, isThis: boolean) => HTMLElement} */
function studyRow(study, isThis) {
  const { date, modality, study_description: title, body_part: part } = study.fields;
  const heading = [date ?? "No date", modality, title ?? part ?? fileOf(study)]
    .filter(Boolean)
    .join(" · ");
  return h(
    "li",
    {},
    h(
      "a",
      { href: caseLink(study.id), "aria-current": isThis },
      h("span", { class: "picture" }, picture(study)),
      h("div", {}, h("p", {}, heading), h("p", { class: "snippet" }, study.details.snippet)),
    ),
  );
}

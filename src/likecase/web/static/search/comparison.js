// A hit beside the query: its viewer, its distance, its components, and both sets of fields.

/** @import { Hit, Point } from "../types.js" */
/** @import { Stage } from "../viewer/stage.js" */
/** @import { SearchModel } from "./model.js" */
/** @import { Search } from "./state.js" */
import { archive, byInterest } from "../archive.js";
import { summaryOf, tellingPaths } from "../ui/card.js";
import { iconButton } from "../ui/controls.js";
import { h, update } from "../ui/dom.js";
import { failure } from "../ui/notices.js";
import { offerToSave } from "../ui/save.js";
import { middleOf } from "../viewer/geometry.js";
import { matchMarks } from "../viewer/marks.js";
import { componentMarks, componentTable } from "./components.js";
import { verdictButtons } from "./hits.js";
import { revise } from "./state.js";

export class Comparison {
  element = h("aside", { class: "comparison", "aria-label": "Comparison", tabindex: -1 });
  /** The rank of the open hit, or the one that it had until a mark pushed it out. */
  lastRank = 0;
  #stage;
  #model;
  #list;
  /** @type {number | undefined} The id of the hit that is open. */ #shown;
  /** The list lies on its side during a comparison, and so forgets how far it was scrolled. */
  #scrolled = 0;

  /**
   * @param {Stage} stage
   * @param {SearchModel} model
   * @param {HTMLElement} list Of the hits.
   */
  constructor(stage, model, list) {
    this.#stage = stage;
    this.#model = model;
    this.#list = list;
    stage.hit.title = ({ item }) => {
      if (item.id !== model.hit?.id && !stage.pairs.length)
        return h("span", { class: "warm" }, "Not the hit's slice");
      return this.#rank ? `Hit ${this.#rank}` : "Case";
    };
    stage.hit.marks = ({ item }, view) => {
      const { hit } = model;
      if (item.id !== hit?.id) return null;
      return [matchMarks(hit), componentMarks(hit.details, "hit", view, item.regions)];
    };
  }

  /** From 1; or 0 for a case that is not among the hits. */
  get #rank() {
    const { answer, hit } = this.#model;
    return hit ? (answer?.hits.indexOf(hit) ?? -1) + 1 : 0;
  }

  show() {
    const [stage, rank] = [this.#stage, this.#rank];
    const { search, answer, compared } = this.#model;
    const query = this.#model.query.current;
    const hit = query ? this.#model.hit : undefined;
    this.#arrange(hit?.id);
    if (rank) this.lastRank = rank;
    if (!hit || !query) return void stage.hit.open(null);

    const title = rank ? `Hit ${rank} of ${answer?.hits.length}` : "Case";
    const { error } = compared;
    update(this.element, [search.href, title, hit, query.item.fields, error], () => [
      ...panel(query.item, hit, title, search),
      !!error && failure(error, compared.again),
    ]);
    const own = query.item.view && query.shape && middleOf(query.item.view, query.shape);
    const theirs = hit.view && hit.box && middleOf(hit.view, hit);
    const pairs =
      hit.details.slices?.map(([index, , other]) => /** @type {Point} */ ([index, other])) ?? [];
    const stack = compared.current?.stack ?? null;
    const isNew = stack !== stage.hit.stack || `${pairs}` !== `${stage.pairs}`;
    Object.assign(stage, { anchors: own && theirs && [own, theirs], pairs });
    if (isNew) {
      stage.hit.open(stack, stack?.indexOf(hit.id));
      stage.followLook(0);
      // The hit follows the query's slice, unless that lies beyond the part that corresponds.
      if (stack) stage.followSlice(stage.corresponds(0) ? 0 : 1);
    }
    stage.hit.catchUp();
    stage.hit.remark();
    stage.hit.draw();
  }

  /**
   * Lays the screen out for a comparison or for the list, and keeps the place in that.
   * @param {number | undefined} id
   */
  #arrange(id) {
    const [list, before] = [this.#list, this.#shown];
    for (const card of list.querySelectorAll(".card"))
      card.setAttribute("aria-current", String(card.matches(`[data-id="${id}"]`)));
    if (id === before) return;
    this.#shown = id;
    if (!before) this.#scrolled = list.scrollTop;
    this.element.parentElement?.classList.toggle("comparing", !!id);
    if (!id) list.scrollTop = this.#scrolled;
    const card = list.querySelector(`[data-id="${id ?? before}"]`);
    card?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (!id) card?.querySelector("a")?.focus({ preventScroll: true });
    else if (!before) this.element.focus();
  }
}

/**
 * @param {Hit} query
 * @param {Hit} hit
 * @param {string} title
 * @param {Search} search
 */
function panel(query, hit, title, search) {
  const names = Object.keys({ ...query.fields, ...hit.fields }).sort(byInterest);
  const rows = names.map((name) => row(name, query.fields[name], hit.fields[name]));
  const paths = tellingPaths([query, hit]);
  const facts = [
    title !== "Case" && `Distance ${hit.distance.toFixed(3)}`,
    hit.exact && "the same pixels",
    hit.weak && "a weak match, so its label says little of the query",
    hit.size_mm && `${Math.round(hit.size_mm)} mm`,
  ];
  return [
    h(
      "header",
      {},
      h("h2", { class: "grow" }, title),
      verdictButtons(hit, "this", search),
      !archive.read_only && iconButton("save", "Save this hit", () => offerToSave(hit)),
      iconButton("close", "Close the comparison", () => revise({ hit: null })),
    ),
    h("p", {}, facts.filter(Boolean).join(" · ")),
    h("p", { class: "quiet" }, summaryOf(hit)),
    componentTable(hit.details),
    h(
      "table",
      { class: "pair" },
      h("thead", {}, h("tr", {}, h("td"), h("th", {}, "Query"), h("th", {}, "Hit"))),
      h("tbody", {}, rows, row("file", query.id ? paths[0] : undefined, paths[1])),
    ),
  ];
}

/** @type {(name: string, ...values: (string | number | undefined)[]) => HTMLElement | false} */
function row(name, ...values) {
  const cells = values.map((value) =>
    h(
      "td",
      {},
      String(value ?? "–")
        .split(/(?<=[/_])/)
        .flatMap((part) => [part, h("wbr")]),
    ),
  );
  return (
    values.some((value) => value !== undefined) &&
    h("tr", {}, h("th", {}, name.replaceAll("_", " ")), cells)
  );
}

// A hit beside the query: its viewer, its distance, its components, and both sets of fields.

/** @import { Hit, Shape } from "../types.js" */
/** @import { Stage } from "../viewer/stage.js" */
/** @import { Results } from "./results.js" */
import { change } from "../address.js";
import { archive, byInterest } from "../archive.js";
import { fileOf, summaryOf } from "../ui/card.js";
import { iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { offerToSave } from "../ui/save.js";
import { placeOf } from "../viewer/geometry.js";
import { matchMarks } from "../viewer/marks.js";
import { Stack } from "../viewer/stack.js";
import { componentMarks, componentTable } from "./components.js";
import { verdictButtons } from "./hits.js";
import { number } from "./query.js";

export class Comparison {
  element = h("aside", { class: "comparison", "aria-label": "Comparison" });
  /** @type {Hit | undefined} */ hit;
  #stage;
  #results;

  /**
   * @param {Stage} stage
   * @param {Results} results
   */
  constructor(stage, results) {
    this.#stage = stage;
    this.#results = results;
    stage.hit.marks = ({ item }, view) => {
      const { hit } = this;
      if (item.id !== hit?.id) return null;
      return [matchMarks(hit), componentMarks(hit.details, "hit", view, item.regions)];
    };
  }

  /**
   * Opens the hit that the URL names, if any. One that feedback has pushed out stays open.
   * @param {URLSearchParams} params
   * @param {Hit} query
   * @param {Shape | null} shape
   */
  async show(params, query, shape) {
    const stage = this.#stage;
    const { hits, ranked, suggestion, list } = this.#results;
    const before = this.hit;
    const id = number(params, "hit");
    const hit = [...hits, ...suggestion.evidence, before].find((each) => each?.id === id);
    this.hit = hit;
    this.element.parentElement?.classList.toggle("comparing", !!hit);
    for (const card of list.children) card.ariaCurrent = String(card.matches(`[data-id="${id}"]`));
    list.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
    stage.query.remark();
    if (!hit) return stage.hit.open(null);

    const rank = ranked.indexOf(hit) + 1;
    stage.hit.title = rank ? `Hit ${rank}` : "Case";
    fill(this.element, panel(query, hit, rank ? `Hit ${rank} of ${ranked.length}` : "Case", params));
    const own = query.view && shape && placeOf(query.view, shape);
    const theirs = hit.view && hit.box && placeOf(hit.view, hit);
    stage.anchors = own && theirs && [own, theirs];
    stage.pairs = hit.details.slices?.map(([index, , other]) => [index, other]) ?? [];
    if (hit.id === before?.id) return stage.hit.remark();

    const stack = await Stack.around(hit.id);
    if (hit.id !== this.hit?.id) return;
    stage.hit.open(stack, stack.indexOf(hit.id));
    stage.followLook(0);
    stage.followSlice(0);
  }
}

/**
 * @param {Hit} query
 * @param {Hit} hit
 * @param {string} title
 * @param {URLSearchParams} params
 */
function panel(query, hit, title, params) {
  const names = Object.keys({ ...query.fields, ...hit.fields }).sort(byInterest);
  const rows = names.map((name) => row(name, query.fields[name], hit.fields[name]));
  const facts = [
    `Distance ${hit.distance.toFixed(3)}`,
    hit.exact && "the same pixels",
    hit.weak && "a weak match, so its label says little of the query",
    hit.size_mm && `${Math.round(hit.size_mm)} mm`,
  ];
  return [
    h(
      "header",
      {},
      h("h2", { class: "grow" }, title),
      verdictButtons(hit, "this", params),
      !archive.read_only && iconButton("save", "Save this hit", () => offerToSave(hit.id)),
      iconButton("close", "Close the comparison", () => change({ hit: null })),
    ),
    h("p", {}, facts.filter(Boolean).join(" · ")),
    h("p", { class: "quiet" }, summaryOf(hit)),
    componentTable(hit.details),
    h(
      "table",
      { class: "pair" },
      h("thead", {}, h("tr", {}, h("td"), h("th", {}, "Query"), h("th", {}, "Hit"))),
      h("tbody", {}, rows, row("file", query.id ? fileOf(query) : undefined, fileOf(hit))),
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

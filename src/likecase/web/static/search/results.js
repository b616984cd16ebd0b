// The right-hand side: options, the suggested label, what the search covered, and the hits.

/** @import { Hit } from "../types.js" */
/** @import { Answer, SearchModel } from "./model.js" */
/** @import { Search } from "./state.js" */
import { Refusal } from "../api.js";
import { archive, indexing, labelField } from "../archive.js";
import { button } from "../ui/controls.js";
import { counted, fill, fingerprint, h, kept, update } from "../ui/dom.js";
import { offerExport } from "../ui/export.js";
import { FilterBar, filters, removeFilter } from "../ui/filters.js";
import { caution, failure, loading, notice } from "../ui/notices.js";
import { segmentButton } from "../ui/segment.js";
import { FindingsBar } from "../ui/words.js";
import { hitCard, linkOf, verdictChips } from "./hits.js";
import { memberOf, membersMenu, unansweredNotes } from "./members.js";
import { searchOptions } from "./options.js";
import { FIRST_HITS, revise } from "./state.js";
import { SuggestionBar } from "./suggestion.js";

export class Results {
  list = h("div", { class: "cards hits", tabindex: -1 });
  /** Other searches with the same image. */
  offers = h("div", { class: "offers" });
  #options = h("div", { class: "options" });
  #suggestion = new SuggestionBar();
  #heading = h("h2", { "aria-live": "polite" });
  #marks = h("span", { class: "contents" });
  #filters = new FilterBar();
  #export = button("Export", () => this.#offerExport(), { icon: "download" });
  #coverage = h("span", { class: "coverage quiet" });
  #hint = h("span", {}, "To search by a lesion, choose Box and drag round it.");
  #unanswered = h("div", { class: "cautions" });
  /** Below the hits, since these come unasked, and must not move them. */
  #cautions = h("div", { class: "cautions" });
  #findings = new FindingsBar();
  #end = h("div", { class: "end" });
  element = h(
    "section",
    { class: "results", "aria-label": "Hits" },
    this.#options,
    this.#suggestion.element,
    h(
      "div",
      { class: "summary" },
      this.#heading,
      this.offers,
      this.#marks,
      this.#filters.element,
      this.#export,
    ),
    h("p", { class: "scope" }, this.#coverage, this.#hint),
    this.#filters.advice,
    this.#unanswered,
    this.#findings.element,
    this.list,
    this.#cautions,
  );
  #model;
  /** @type {Answer["members"]} */ #members = [];
  /** @type {Answer | null} */ #shown = null;
  #shownFor = "";

  /** @param {SearchModel} model */
  constructor(model) {
    this.#model = model;
  }

  show() {
    const model = this.#model;
    const { search, answer, isBusy } = model;
    const patients = search.patients(model.query.value?.item);
    const members = (this.#members = answer?.members ?? this.#members);
    const options = [membersMenu(members, search) ?? [], searchOptions(search, patients)].flat();
    // A control that would come out the same stays, with whatever is being typed in it.
    fill(
      this.#options,
      kept(
        this.#options,
        options,
        (each) => each.outerHTML,
        (each) => each,
      ),
    );
    this.#suggestion.show(model);
    this.#filters.show({ checks: !archive.federated || !!search.get("alone") });
    update(this.#marks, [search.getAll("like"), search.getAll("unlike")], () => [
      verdictChips(search),
    ]);
    const error = !isBusy && model.found.error;
    const heading =
      answer && model.found.current
        ? counted(answer.hits.length, "hit")
        : error
          ? "No hits"
          : "Searching…";
    update(this.#heading, heading, () => [heading]);
    this.#export.hidden = !answer?.hits.length;
    this.#coverage.textContent = answer && coverageOf(answer);
    this.#hint.hidden = answer?.method !== "image" || !!search.method || search.hasPart;
    const isOld = !isBusy && answer?.isOld();
    const isPartial =
      answer?.method === "shape" && !search.hasPart && (answer.among ?? 0) < archive.images / 2;
    update(this.#unanswered, answer?.members ?? [], () => [unansweredNotes(answer?.members ?? [])]);
    update(this.#cautions, [isOld, indexing.running, isPartial], () => [
      isOld &&
        caution(
          indexing.running
            ? "Images are still arriving. These hits leave out the newest."
            : "The archive has changed since this search.",
          button("Search again", this.#again),
        ),
      isPartial &&
        !filters().length &&
        caution(
          "Shape compares a whole image only with those whose regions have been found.",
          segmentButton(),
        ),
    ]);
    this.#findings.show(model.hits);
    this.list.ariaBusy = String(isBusy && !model.found.current);
    this.#showHits(answer, error);
  }

  #again = () => {
    this.#model.found.again();
    if (this.#model.suggested) this.#model.suggestion.again();
  };

  /** @type {(answer: Answer | null, error: unknown) => void} */
  #showHits(answer, error) {
    const { search } = this.#model;
    const shownFor = fingerprint([search.with({ hit: null }).href, labelField, error]);
    if (answer === this.#shown && shownFor === this.#shownFor) return;
    if (answer && questionOf(answer) !== (this.#shown && questionOf(this.#shown)))
      this.list.scrollTo(0, 0);
    [this.#shown, this.#shownFor] = [answer, shownFor];
    const { hits = [], members = [] } = answer ?? {};
    /** @param {Hit} hit */
    const marksOf = (hit) =>
      ["like", "unlike"].map((verdict) => search.marked(verdict).includes(hit.id));
    const focused = [...this.list.children].findIndex((card) =>
      card.contains(document.activeElement),
    );
    const cards = kept(
      this.list,
      hits,
      (hit, index) => [hit, index, labelField, search.isSeries, search.takesFeedback, marksOf(hit)],
      (hit, index) => hitCard(hit, index + 1, search, memberOf(hit, members)),
    );
    if (error) fill(this.#end, failure(error, this.#again, remedyFor(error, search)));
    else fill(this.#end, answer ? ending(answer, search) : loading("Searching…"));
    fill(this.list, cards, this.#end);
    const pictures = cards.map(
      (card) => /** @type {HTMLAnchorElement} */ (card.querySelector("a")),
    );
    for (const [index, hit] of hits.entries())
      if (!hit.archive) pictures[index].href = linkOf(hit, search);
    if (document.activeElement === this.list) pictures[focused]?.focus({ preventScroll: true });
  }

  #offerExport() {
    const { body, by } = /** @type {Answer} */ (this.#model.answer);
    return offerExport("Export these hits", "search/export", { file: `hits by ${by}`, body });
  }
}

/** @param {Answer} answer Marks and "Show more" ask the same question, so the list stays put. */
const questionOf = ({ body }) => JSON.stringify({ ...body, like: null, unlike: null, k: null });

/** @param {Answer} answer */
function coverageOf({ method, by, among, members, body }) {
  const answered = members?.filter(({ unanswered }) => !unanswered).length;
  const all = counted(Math.max(among ?? 0, archive.images), "image");
  const part = among !== null && among < archive.images ? `${among.toLocaleString("en")} of ` : "";
  const scope =
    among === null ? `${answered} of ${counted(members.length, "archive")}` : part + all;
  const parts = [
    `By ${by}, among ${scope}`,
    method === "text" && part && "those that have a report",
    method === "shape" && part && "those with regions to compare",
    body.other_patients && "leaving out the query's patient",
    body.same_patient && "in the patient's other studies",
    body.text && method !== "text" && `where the report says “${body.text}”`,
    body.threshold != null && `up to a distance of ${body.threshold}`,
  ];
  return `${parts.filter(Boolean).join(", ")}.`;
}

/** @type {(answer: Answer, search: Search) => HTMLElement | false} */
function ending({ hits, body: { k, text } }, search) {
  if (!hits.length) {
    const advice = text
      ? "No report that passes the filters affirms that. Put any: before it to find every mention."
      : "Nothing passes the filters, the threshold and the choice of patients.";
    return notice("No hits", advice, remedies(search));
  }
  if (hits.length < k) return false;
  if (k >= archive.max_k)
    return h("p", { class: "quiet" }, `The page shows no more than ${counted(k, "hit")}.`);
  return button("Show more", () => revise({ k: Math.min(k + 2 * FIRST_HITS, archive.max_k) }));
}

/** @type {(text: string, changes: Parameters<typeof revise>[0]) => HTMLElement} */
const remedy = (text, changes) => button(text, () => revise(changes));

/** @type {(error: unknown, search: Search) => HTMLElement | false} The way around a refusal. */
function remedyFor(error, search) {
  const code = error instanceof Refusal && error.code;
  if (code === "no_regions") return segmentButton();
  if (code === "no_metric") return remedy("Search without the metric", { learned: null });
  if (code === "unknown_patient") return remedy("Search all patients", { patients: "all" });
  const hasMarks = !!(search.get("like") || search.get("unlike"));
  return (
    code === "unknown_id" && hasMarks && remedy("Take back the marks", { like: null, unlike: null })
  );
}

/**
 * Each takes away one thing that may be in the way, and leaves the rest of the search as it is.
 * @param {Search} search
 */
function remedies(search) {
  return [
    search.get("threshold") && remedy("Remove the threshold", { threshold: null }),
    ...filters().map((filter) => button(`Without ${filter}`, () => removeFilter(filter))),
    search.hasImage && search.text && remedy("Without the words", { text: null }),
    search.get("patients") === "same" && remedy("Search other patients", { patients: "other" }),
  ];
}

// The right-hand side: options, the suggested label, and the hits.

/** @import { Hit } from "../types.js" */
/** @import { Member } from "./members.js" */
import { change } from "../address.js";
import { post, turns } from "../api.js";
import { archive, labelField } from "../archive.js";
import { button } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";
import { offerExport } from "../ui/export.js";
import { filterBar } from "../ui/filters.js";
import { failure, loading, notice } from "../ui/notices.js";
import { FindingsBar, isWordsAlone } from "../ui/words.js";
import { hitCard, verdictChips } from "./hits.js";
import { memberOf, membersMenu, unansweredNotes } from "./members.js";
import { searchOptions } from "./options.js";
import { FIRST_HITS, searchBody } from "./query.js";
import { SuggestionBar } from "./suggestion.js";

export class Results {
  /** @type {Hit[]} Those of this server's own archive, which can be compared and marked. */
  hits = [];
  /** @type {Hit[]} With those of a federation's other members. */
  ranked = [];
  suggestion = new SuggestionBar();
  list = h("div", { class: "cards hits" });
  /** Other searches with the same image. */
  offers = h("div", { class: "offers" });
  #options = h("div", { class: "options" });
  #findings = new FindingsBar();
  #summary = h("div", { class: "summary" });
  #unanswered = h("div", { class: "unanswered" });
  /** @type {Member[]} */ #members = [];
  element = h(
    "section",
    { class: "results", "aria-label": "Hits" },
    this.#options,
    this.suggestion.element,
    this.#summary,
    this.#unanswered,
    this.#findings.element,
    this.list,
  );
  #asked = "";
  #answered = Promise.resolve();
  #turn = turns();

  /**
   * Searches, unless that has been done. Resolves when the hits are in.
   * @param {URLSearchParams} params
   * @param {Hit | null} query None for words alone.
   */
  show(params, query) {
    // A stored image's own patient would fill the first rows, and teach nothing.
    const patients =
      params.get("patients") ??
      (query?.id && query.fields.patient && archive.patients > 1 ? "other" : "all");
    const body = { ...searchBody(params, patients), alone: params.has("alone") };
    const asked = JSON.stringify([body, labelField, archive.learned]);
    if (asked !== this.#asked) this.#answered = this.#search(params, patients, body);
    this.#asked = asked;
    return this.#answered;
  }

  /**
   * @param {URLSearchParams} params
   * @param {string} patients
   * @param {ReturnType<typeof searchBody>} body
   */
  async #search(params, patients, body) {
    const isLatest = this.#turn();
    const options = searchOptions(params, patients);
    const menu = h("span", { class: "archives" }, membersMenu(this.#members, params));
    fill(this.#options, menu, options);
    const controls = [this.offers, ...verdictChips(params), filterBar()];
    fill(this.#summary, h("h2", {}, "Searching…"), controls);
    if (!this.hits.length) fill(this.list, loading("Searching…"));
    this.list.ariaBusy = "true";
    /** @type {Promise<{method: string, hits: Hit[], members?: Member[]} | Error>} */
    const searching = post("search", body).catch((error) => error);
    if (!isWordsAlone(params)) this.suggestion.show(params);
    const found = await searching;
    if (!isLatest()) return;
    this.list.ariaBusy = null;
    const own = found instanceof Error ? [] : found.hits.filter((hit) => !hit.archive);
    this.#findings.show(own);
    fill(this.#unanswered, found instanceof Error ? null : unansweredNotes(found.members ?? []));
    if (found instanceof Error) {
      this.hits = this.ranked = [];
      this.#asked = "";
      fill(this.#summary, controls);
      return fill(this.list, failure(found, widenButton()));
    }
    const { hits, method, members = [] } = found;
    fill(menu, membersMenu((this.#members = members), params));
    if (own[0]?.id !== this.hits[0]?.id) this.list.scrollTo(0, 0);
    this.hits = own;
    this.ranked = hits;
    const exporting = () => offerExport("Export these hits", "search/export", body);
    fill(
      this.#summary,
      h("h2", {}, counted(hits.length, "hit"), h("span", { class: "quiet" }, ` by ${method}`)),
      controls,
      hits.length > 0 && button("Export", exporting, { icon: "download" }),
    );
    const more = () => change({ k: Math.min(body.k + 2 * FIRST_HITS, archive.max_k) });
    fill(
      this.list,
      hits.map((hit, index) => hitCard(hit, index + 1, params, memberOf(hit, members))),
      hits.length === body.k &&
        body.k < archive.max_k &&
        button("Show more", more, { class: "more" }),
      !hits.length &&
        notice(
          "No hits",
          body.text
            ? "No report that passes the filters affirms that. Put any: before it to find every mention."
            : "Nothing passes the filters, the threshold and the choice of patients.",
          widenButton(),
        ),
    );
  }

  /** Has the next `show` search again. */
  forget() {
    this.#asked = "";
  }
}

function widenButton() {
  const plain = {
    where: null,
    threshold: null,
    method: null,
    learned: null,
    like: null,
    unlike: null,
    k: null,
  };
  return button("Search everything", () => change({ ...plain, patients: "all" }));
}

// All that the search screen shows, fetched for the search in the URL.

/** @import { Sending } from "../api.js" */
/** @import { Found, Hit, Opened, Shape, Suggestion } from "../types.js" */
import { correct } from "../address.js";
import { get, post, Refusal } from "../api.js";
import { labelField } from "../archive.js";
import { changedSince } from "../edits.js";
import { Remote } from "../remote.js";
import { toast } from "../ui/notices.js";
import { Stack } from "../viewer/stack.js";
import { Search } from "./state.js";

/**
 * @typedef {object} Query
 * @property {Stack} stack
 * @property {number} index
 * @property {Opened} item
 * @property {Shape | null} shape What is asked about on that slice.
 * @property {number | null} region The id that it has now, if a stored region is asked about.
 *
 * @typedef {Found & {body: ReturnType<Search["body"]>, subject: string, isOld: () => boolean}} Answer
 */

export class SearchModel {
  search = Search.now;
  /** @type {Remote<Query>} */ query = new Remote("archive");
  /** @type {Remote<Answer>} */ found = new Remote("edits");
  /** @type {Remote<Suggestion>} */ suggestion = new Remote("edits");
  /** @type {Remote<{stack: Stack, item: Opened}>} */ compared = new Remote();
  /** Whether the hits wait for the query. */
  #waits = false;

  /** Fetches whatever is missing for the search at hand. */
  follow() {
    const search = (this.search = Search.now);
    const { subject } = search;
    const query = search.hasImage
      ? this.query.want([search.source, subject], (sending) => this.#open(search, sending))
      : undefined;
    this.#waits = query === null || (!!query && (this.query.busy || this.#followsRegion(query)));
    if (this.#waits || !(query || search.text)) return;

    const body = search.body(query?.item);
    this.found.want(body, async (sending) => {
      const found = await post("search", body, sending);
      return {
        ...found,
        body,
        subject: this.#subjectOf(search),
        isOld: changedSince(found.revision),
      };
    });
    if (query && labelField) {
      const asked = { ...subject, field: labelField, series: search.isSeries };
      this.suggestion.want(asked, (sending) => post("suggest", asked, sending));
    }
    const hit = search.number("hit");
    if (query && hit)
      this.compared.want(hit, async (sending) => {
        const stack = await Stack.around(hit, sending);
        return { stack, item: await stack.item(stack.indexOf(hit)) };
      });
  }

  get isBusy() {
    return this.#waits || this.found.busy;
  }

  /** The last hits, if they are of this query. While `isBusy`, their options may be others. */
  get answer() {
    const { value } = this.found;
    return value?.subject === this.#subjectOf(this.search) ? value : null;
  }

  /** Those of this server's own archive, which can be compared and marked. */
  get hits() {
    return this.answer?.hits.filter((hit) => !hit.archive) ?? [];
  }

  /** The suggestion for this query, once it has come. */
  get suggested() {
    return this.#waits && !this.query.current ? null : this.suggestion.current;
  }

  /** @returns {Hit | undefined} The case that the URL opens beside the query, hit or not. */
  get hit() {
    const id = this.search.hasImage && this.search.number("hit");
    const known = [...this.hits, ...(this.suggested?.evidence ?? []), this.compared.value?.item];
    return known.find((each) => each?.id === id);
  }

  /** @param {Search} search */
  #subjectOf = (search) =>
    JSON.stringify(search.hasImage ? [search.subject, search.isSeries] : search.text);

  /**
   * Puts the URL right if its region has been redrawn or deleted, and returns whether it had to.
   * @param {Query} query
   */
  #followsRegion({ region }) {
    const { search } = this;
    if (!search.subject.region || region === search.subject.region) return false;
    if (!region) toast("That region has been deleted, so this searches with the whole image.");
    correct(search.with({ region }).href);
    return true;
  }

  /** @type {(search: Search, sending: Sending) => Promise<Query>} */
  async #open(search, sending) {
    const { upload, subject } = search;
    const region = subject.region
      ? await get(`regions/${subject.region}`, undefined, sending).catch(unlessGone)
      : null;
    const image = region?.image ?? Number(search.get("image"));
    const fresh = await (upload ? Stack.ofUpload(upload, sending) : Stack.around(image, sending));
    const held = this.query.value?.stack;
    const stack = held && fresh.equals(held) ? held : fresh;
    const index = upload
      ? (search.number("frame") ?? stack.paths.length >> 1)
      : stack.indexOf(image);
    // A series' mask may be empty on this slice. Any other fault is for the search to report.
    const masked =
      subject.mask &&
      post("preview", { ...subject, frame: upload ? index : null }, sending).catch(() => null);
    const [item, preview] = await Promise.all([stack.item(index), masked || null]);
    return {
      stack,
      index,
      item,
      shape: region ?? preview?.region ?? search.drawn,
      region: region?.id ?? null,
    };
  }
}

/** @param {unknown} error */
function unlessGone(error) {
  if (error instanceof Refusal && error.status === 404) return null;
  throw error;
}

// A grid of any length. Only the rows in view are elements, and pages are fetched as they near.

/** @import { Group, Page } from "../types.js" */
import { get } from "../api.js";
import { labelField } from "../archive.js";
import { Remote } from "../remote.js";
import { fill, h, kept } from "../ui/dom.js";

const PAGE = 120;
const SPARE_ROWS = 2;

export class Grid {
  #cards = h("div", { class: "cards" });
  #spacer = h("div", {}, this.#cards);
  element = h("div", { class: "grid", tabindex: -1 }, this.#spacer);
  /** @type {Remote<Page>[]} Those in view follow the archive. Adding only ever extends the last. */
  pages = [];
  /** @type {{per: "patient" | "series" | "image", where: string[]}} */
  #asked = { per: "series", where: [] };
  #card;
  /** @type {Element | null | undefined} The one card that Tab stops at. Arrows reach the others. */
  #stop = null;
  /** How the cards were last laid out: the index of the first, and the rows' length and distance. */
  #layout = { start: 0, columns: 1, pitch: 0 };

  /** @param {(group: Group, per: string) => HTMLElement} card */
  constructor(card) {
    this.#card = card;
    this.element.addEventListener("scroll", () => this.#draw(), { passive: true });
    this.#cards.addEventListener("focusin", ({ target }) =>
      this.#stopAt(/** @type {Element} */ (target).closest(".card")),
    );
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /** @type {(per: "patient" | "series" | "image", where: string[]) => void} */
  show(per, where) {
    if (JSON.stringify({ per, where }) !== JSON.stringify(this.#asked)) {
      [this.#asked, this.pages, this.element.scrollTop] = [{ per, where }, [], 0];
    }
    this.#want(0);
    this.#draw();
  }

  /** @param {number} number */
  #want(number) {
    const after = number ? this.pages[number - 1]?.value?.after : 0;
    if (after === null) this.pages.length = number;
    if (after === null || after === undefined) return;
    const asked = { ...this.#asked, after, limit: PAGE };
    (this.pages[number] ??= new Remote("archive")).want(asked, (sending) =>
      get("images", asked, sending),
    );
  }

  #draw() {
    const { clientHeight } = this.element;
    if (!clientHeight) return;
    const style = getComputedStyle(this.#cards);
    const widths = style.gridTemplateColumns.split(" ");
    const columns = widths.length;
    const height = parseFloat(widths[0]) + parseFloat(style.getPropertyValue("--caption"));
    const pitch = height + parseFloat(style.rowGap);
    const scrollTop = this.#scrollTopFor(columns, pitch);
    const firstRow = Math.max(Math.floor(scrollTop / pitch) - SPARE_ROWS, 0);
    const [start, end] = [
      columns * firstRow,
      columns * (Math.ceil((scrollTop + clientHeight) / pitch) + SPARE_ROWS),
    ];
    for (let page = Math.floor(start / PAGE); page * PAGE < 2 * end - start; page++)
      this.#want(page);
    const groups = this.pages.flatMap(({ value }) => value?.groups ?? []);
    this.#spacer.style.height = `${Math.ceil(groups.length / columns) * pitch}px`;
    if (scrollTop !== this.element.scrollTop) this.element.scrollTop = scrollTop;
    this.#layout = { start, columns, pitch };
    Object.assign(this.#cards.style, {
      gridAutoRows: `${height}px`,
      translate: `0 ${firstRow * pitch}px`,
    });
    const cards = kept(
      this.#cards,
      groups.slice(start, end),
      (group) => [group, this.#asked, labelField],
      (group) => this.#card(group, this.#asked.per),
    );
    fill(this.#cards, cards);
    const firstInView = cards[columns * (Math.round(scrollTop / pitch) - firstRow)];
    this.#stopAt(this.#stop?.isConnected ? this.#stop : (firstInView ?? cards[0]));
  }

  /**
   * Returns how far to scroll so that a new width leaves the card that Tab stops at as high as it is.
   * @type {(columns: number, pitch: number) => number}
   */
  #scrollTopFor(columns, pitch) {
    const [before, { scrollTop }] = [this.#layout, this.element];
    const place = [...this.#cards.children].findIndex((card) => card === this.#stop);
    if (place < 0 || !scrollTop) return scrollTop;
    const index = before.start + place;
    const moved =
      Math.floor(index / columns) * pitch - Math.floor(index / before.columns) * before.pitch;
    return Math.max(scrollTop + moved, 0);
  }

  /** @param {Element | null | undefined} card */
  #stopAt(card) {
    this.#stop = card;
    for (const link of this.#cards.querySelectorAll("a"))
      link.tabIndex = card?.contains(link) ? 0 : -1;
  }
}

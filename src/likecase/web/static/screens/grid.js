// A grid of any length. Only the rows in view are elements, and pages are fetched as they near.

/** @import { Group, Page } from "../types.js" */
import { h } from "../ui/dom.js";

const SPARE_ROWS = 2;

export class Grid {
  #cards = h("div", { class: "cards" });
  #spacer = h("div", {}, this.#cards);
  element = h("div", { class: "grid", tabindex: -1 }, this.#spacer);
  /** @type {Group[]} */ #groups = [];
  /** @type {number | null} */ #after = null;
  /** @type {((after: number) => Promise<Page>) | null} Null while a page is on its way. */ #fetch =
    null;
  /** @type {(group: Group) => HTMLElement} */ #card = () => h("div");
  /** @type {Map<number, HTMLElement>} */ #shown = new Map();

  constructor() {
    this.element.addEventListener("scroll", () => this.#draw(), { passive: true });
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /**
   * @param {Page} first
   * @param {(after: number) => Promise<Page>} fetch
   * @param {(group: Group) => HTMLElement} card
   */
  open(first, fetch, card) {
    this.#groups = first.groups;
    this.#after = first.after;
    this.#fetch = fetch;
    this.#card = card;
    this.element.scrollTop = 0;
    this.repaint();
  }

  /** Whether starting afresh would lose the user's place. */
  get isScrolled() {
    return this.element.scrollTop > 0;
  }

  repaint() {
    this.#shown.clear();
    this.#cards.replaceChildren();
    this.#draw();
  }

  #draw() {
    const { scrollTop, clientHeight } = this.element;
    if (!clientHeight) return;
    const style = getComputedStyle(this.#cards);
    const widths = style.gridTemplateColumns.split(" ");
    const columns = widths.length;
    const height = parseFloat(widths[0]) + parseFloat(style.getPropertyValue("--caption"));
    const pitch = height + parseFloat(style.rowGap);
    const firstRow = Math.max(Math.floor(scrollTop / pitch) - SPARE_ROWS, 0);
    const end = columns * (Math.ceil((scrollTop + clientHeight) / pitch) + SPARE_ROWS);
    this.#spacer.style.height = `${Math.ceil(this.#groups.length / columns) * pitch}px`;
    Object.assign(this.#cards.style, {
      gridAutoRows: `${height}px`,
      translate: `0 ${firstRow * pitch}px`,
    });
    this.#keep(firstRow * columns, Math.min(end, this.#groups.length));
    if (2 * end - firstRow * columns > this.#groups.length) this.#extend();
  }

  /**
   * Cards that stay are not touched, so the focus stays too.
   * @param {number} start
   * @param {number} end
   */
  #keep(start, end) {
    for (const [index, card] of this.#shown) {
      if (index >= start && index < end) continue;
      card.remove();
      this.#shown.delete(index);
    }
    /** @type {HTMLElement | null} */
    let next = null;
    for (let index = end - 1; index >= start; index--) {
      next =
        this.#shown.get(index) ?? this.#cards.insertBefore(this.#card(this.#groups[index]), next);
      this.#shown.set(index, /** @type {HTMLElement} */ (next));
    }
  }

  async #extend() {
    const [fetch, groups] = [this.#fetch, this.#groups];
    if (!fetch || this.#after === null) return;
    this.#fetch = null;
    const page = await fetch(this.#after).finally(() => (this.#fetch ??= fetch));
    if (groups !== this.#groups) return;
    groups.push(...page.groups);
    this.#after = page.after;
    this.#draw();
  }
}

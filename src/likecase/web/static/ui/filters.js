// Filters in the URL, as the text that the command line takes too. The server reads and checks them.

/** @import { Advice, Value } from "../types.js" */
import { change, current, redraw } from "../address.js";
import { get, post } from "../api.js";
import { archive } from "../archive.js";
import { Remote } from "../remote.js";
import { button, iconButton, input } from "./controls.js";
import { h, update } from "./dom.js";
import { caution, sentence } from "./notices.js";

/** @type {Promise<unknown>} Each filter is added to what the one before has left. */
let adding = Promise.resolve();

export const filters = () => current().params.getAll("where");

/**
 * Returns the filter for one value, quoted as the server quotes it.
 * @param {string} field
 * @param {Value} value
 */
export function equals(field, value) {
  const text = String(value);
  return `${field}=${/[",\n=<>~]|\.\.|^\s|\s$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text}`;
}

/** @param {string} filter */
export const removeFilter = (filter) =>
  change({ where: filters().filter((each) => each !== filter), hit: null });

/**
 * Adds a filter in the place of any that it contradicts, or returns what is wrong with it.
 * @param {string} add
 * @param {{check?: boolean, replacing?: string}} [how]
 * @returns {Promise<Advice | null>}
 */
export function addFilter(add, { check = false, replacing } = {}) {
  const { screen } = current();
  const added = adding.then(async () => {
    const others = filters().filter((each) => each !== replacing);
    const { where, advice } = await post("filters", { where: others, add, check });
    if (!advice && current().screen === screen) change({ where, hit: null });
    return advice;
  });
  adding = added.catch(() => {});
  return added;
}

/** A box to type filters in, with those in force; and, for a line of its own, what is wrong. */
export class FilterBar {
  #chips = h("span", { class: "contents" });
  #fields = h("datalist", { id: `fields-${crypto.randomUUID()}` });
  #box = input("Filter", {
    list: this.#fields.id,
    placeholder: "Filter, such as modality=MR",
    spellcheck: "false",
  });
  element = h("search", {}, this.#chips, this.#box, this.#fields);
  advice = h("div", { class: "cautions" });
  /** @type {Remote<Advice[]>} */
  #checked = new Remote("archive");
  /** @type {Advice | null} On what is in the box. */
  #refused = null;
  #checks = true;

  constructor() {
    const box = this.#box;
    box.addEventListener("keydown", ({ key }) => {
      if (key === "Enter" && box.value.trim()) this.#add(box.value.trim());
      if (key === "Escape") /** @type {HTMLElement} */ (box.closest(".screen")).focus();
    });
    box.addEventListener("input", () => {
      this.#refused = null;
      redraw();
    });
  }

  /** Without `checks`, a filter may name what only another archive has. */
  show({ checks = true } = {}) {
    const where = filters();
    this.#checks = checks;
    const isChecked = checks && where.length > 0 && archive.images > 0;
    const faults =
      (isChecked && this.#checked.want(where, (sending) => get("filters", { where }, sending))) ||
      [];
    const names = Object.keys(archive.fields);
    update(this.#fields, names, () => [names.map((name) => h("option", { value: `${name}=` }))]);
    update(this.#chips, [where, faults], () => [where.map((filter) => chip(filter, faults))]);
    const refused = this.#refused;
    update(this.advice, [faults, refused], () => [
      faults.map((fault) =>
        adviceLine(
          fault,
          (meant) => addFilter(meant, { replacing: fault.filter }),
          button("Remove this filter", () => removeFilter(fault.filter)),
        ),
      ),
      refused && adviceLine(refused, (meant) => this.#add(meant)),
    ]);
  }

  /** @param {string} text It stays in the box unless it is taken. */
  async #add(text) {
    const typed = this.#box.value;
    this.#refused = await addFilter(text, { check: this.#checks });
    if (!this.#refused && this.#box.value === typed) this.#box.value = "";
    redraw();
  }
}

/** @type {(filter: string, faults: Advice[]) => HTMLElement} */
const chip = (filter, faults) =>
  h(
    "span",
    { class: faults.some((fault) => fault.filter === filter) ? "chip faulty" : "chip" },
    h("span", { title: filter }, filter),
    iconButton("close", `Remove ${filter}`, () => removeFilter(filter)),
  );

/** @type {(advice: Advice, use: (meant: string) => unknown, other?: HTMLElement) => HTMLElement} */
const adviceLine = ({ problem, suggestion }, use, other) =>
  caution(
    sentence(problem),
    suggestion && button(`Use ${suggestion}`, () => use(suggestion), { class: "primary" }),
    other,
  );

// Elements are built, never parsed from markup, so that file names, tags and labels stay text.

/**
 * @typedef {Node | string | number | null | undefined | false} Leaf
 * @typedef {Leaf | (Leaf | Leaf[])[]} Child
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] `onclick` adds a listener, and `--name` sets a CSS variable.
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {WeakMap<Element, string>} What each element was last filled for by `update`. */
const filledFor = new WeakMap();
/** @type {WeakMap<Element, Map<string, any>>} */
const keptFor = new WeakMap();

/**
 * Gives an element these children. Those that it has already are not touched, so they keep their
 * focus, their scroll position and what is typed in them.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  filledFor.delete(element);
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const given = children.flat(2).filter((child) => child || child === 0);
  const nodes = new Set(
    given.map((child) => (child instanceof Node ? child : new Text(`${child}`))),
  );
  for (const child of [...element.childNodes]) if (!nodes.has(child)) child.remove();
  let next = element.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
  }
  if (focused && focused !== document.activeElement) refocus(focused, element);
}

/**
 * Returns text that changes when the inputs do. An error counts by its message, which JSON omits.
 * @param {unknown} inputs
 */
export const fingerprint = (inputs) =>
  JSON.stringify(inputs, (_, value) => (value instanceof Error ? value.message : value));

/**
 * Fills an element anew only if what it shows has changed.
 * @param {Element} element
 * @param {unknown} inputs All that `make` depends on.
 * @param {() => Child[]} make
 */
export function update(element, inputs, make) {
  const key = fingerprint(inputs);
  if (filledFor.get(element) === key) return;
  fill(element, ...make());
  filledFor.set(element, key);
}

/**
 * Returns a row for each item of a list, and makes only those that the list did not have before.
 * @template Item, Row
 * @param {Element} list
 * @param {Item[]} items
 * @param {(item: Item, index: number) => unknown} keyOf
 * @param {(item: Item, index: number) => Row} make
 * @returns {Row[]}
 */
export function kept(list, items, keyOf, make) {
  const before = keptFor.get(list);
  const rows = new Map();
  for (const [index, item] of items.entries()) {
    const key = fingerprint(keyOf(item, index));
    rows.set(key, before?.get(key) ?? make(item, index));
  }
  keptFor.set(list, rows);
  return [...rows.values()];
}

/**
 * Gives the focus back to a control, or to its namesake, or else to the part of the page around it.
 * @param {Element} control
 * @param {Element} within
 */
export function refocus(control, within) {
  const nameOf = (/** @type {Element} */ each) =>
    each.getAttribute("aria-label") ?? each.textContent;
  const namesakes = [...within.querySelectorAll(control.localName)].filter(
    (each) => nameOf(each) === nameOf(control),
  );
  for (const each of [control, ...namesakes, within.closest("[tabindex]")]) {
    if (each instanceof HTMLElement) each.focus({ preventScroll: true });
    if (each === document.activeElement) return;
  }
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 || noun.endsWith("s") ? "" : "s"}`;

/**
 * @template {HTMLElement | SVGElement} Built
 * @param {Built} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (typeof value !== "boolean" || name.startsWith("aria-"))
      element.setAttribute(name, String(value));
    else element.toggleAttribute(name, value);
  }
  fill(element, ...children);
  return element;
}

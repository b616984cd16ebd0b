/** @import { Attributes } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {string | [value: string, text: string]} Choice */

/**
 * While `action` is at work, the button says so and takes no second click.
 * @param {string} text
 * @param {() => unknown} action
 * @param {Attributes & {icon?: IconName}} [attributes]
 */
export function button(text, action, { icon: name, ...attributes } = {}) {
  const element = h("button", { type: "button", ...attributes }, name && icon(name), text);
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } finally {
      element.ariaBusy = null;
    }
  });
  return element;
}

/**
 * The first click of a double click may bring another control under the pointer, so the second
 * does nothing, unless the control has `data-repeats`.
 */
export function ignoreSecondClicks() {
  const ignore = (/** @type {MouseEvent} */ event) => {
    const control = event.target instanceof Element && event.target.closest("a, button");
    if (event.detail < 2 || !control || control.hasAttribute("data-repeats")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignore, { capture: true });
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} action
 * @param {Attributes} [attributes]
 */
export const iconButton = (name, label, action, attributes = {}) =>
  button("", action, {
    icon: name,
    class: "bare",
    title: label,
    "aria-label": label,
    ...attributes,
  });

/**
 * @param {string} label
 * @param {Choice[]} choices
 * @param {string | null} chosen
 * @param {(value: string) => unknown} [choose]
 */
export function select(label, choices, chosen, choose) {
  const options = choices.map((choice) => {
    const [value, text] = typeof choice === "string" ? [choice, choice] : choice;
    return h("option", { value, selected: value === chosen }, text);
  });
  const input = h("select", { "aria-label": label, name: label }, options);
  let pointed = false;
  input.addEventListener("pointerdown", () => (pointed = true));
  input.addEventListener("keydown", () => (pointed = false));
  input.addEventListener("change", () => {
    // After a choice with the pointer, the keys are the screen's again.
    if (pointed && !input.form) input.blur();
    choose?.(input.value);
  });
  return labelled(label, input);
}

/**
 * @param {string} label
 * @param {Attributes} attributes
 * @param {(value: string) => unknown} [enter]
 */
export function input(label, attributes, enter) {
  const element = h("input", {
    "aria-label": label,
    name: label,
    autocomplete: "off",
    ...attributes,
  });
  if (enter)
    element.addEventListener("change", () => element.reportValidity() && enter(element.value));
  return element;
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => unknown} [toggle]
 */
export function checkbox(label, checked, toggle) {
  const box = input(label, { type: "checkbox", checked }, () => toggle?.(box.checked));
  return h("label", { class: "check" }, box, label);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const labelled = (label, control) =>
  h("label", { class: "field" }, h("span", {}, label), control);

/**
 * @param {Record<string, string>} choices Texts by value.
 * @param {string} chosen
 * @param {(value: string) => unknown} choose
 */
export function segmented(choices, chosen, choose) {
  const buttons = Object.entries(choices).map(([value, text]) =>
    button(text, () => choose(value), { "aria-label": text, "aria-pressed": value === chosen }),
  );
  return h("div", { class: "segmented", role: "group" }, buttons);
}

/**
 * @param {string} id
 * @param {string[]} values
 */
export const datalist = (id, values) =>
  h(
    "datalist",
    { id },
    values.map((value) => h("option", { value })),
  );

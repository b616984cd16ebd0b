// The dialog that sets a field on one image or on many.

/** @import { Hit, Send } from "../types.js" */
import { archive, labelField } from "../archive.js";
import { edit } from "../edits.js";
import { button, datalist, input, labelled } from "./controls.js";
import { h } from "./dom.js";
import { ask } from "./notices.js";

/** Headers give these. They are a label only for want of another, and seldom what is meant. */
const FROM_HEADERS = ["", "view", "body_part", "modality"];

/**
 * @param {string} what The images, in words.
 * @param {(send: Send, field: string, value: string | null) => Promise<unknown>} set
 * @param {{fields?: Hit["fields"], href?: string}} [image] What is known, if it is one image.
 */
export function offerToLabel(what, set, { fields = {}, href } = {}) {
  const usual = FROM_HEADERS.includes(labelField) ? "class" : labelField;
  const field = input("Field", { value: usual, list: "field-names", required: true });
  const value = input("Value", { required: true, autofocus: true, pattern: String.raw`.*\S.*` });
  const nameOf = () => field.value.trim().toLowerCase();
  const heldOf = () => (Object.hasOwn(fields, nameOf()) ? String(fields[nameOf()]) : "");
  /** @param {string | null} text */
  const save = (text) => {
    const name = nameOf();
    const doing = text === null ? `taking back ${name}` : `setting ${name} to ${text}`;
    return edit({
      name: `${doing} on ${what}`,
      href,
      ifIdle: text ? undefined : "That value is from a table or a header, so it stays.",
      run: (send) => set(send, name, text),
    });
  };
  const takeBack = button("Take the label back", () => (dialog.close(), save(null)), {
    title: "Any value from a table or a header shows again",
  });
  let offered = "";
  const follow = () => {
    if (value.value === offered) value.value = offered = heldOf();
    value.setAttribute("list", nameOf() === "class" ? "classes" : "");
    takeBack.hidden = !heldOf();
  };
  field.addEventListener("input", follow);
  follow();
  const content = [
    labelled("Field", field),
    datalist("field-names", Object.keys(archive.fields)),
    labelled("Value", value),
    h("div", {}, takeBack),
  ];
  const dialog = ask(
    `Label ${what}`,
    content,
    "Set",
    () => value.value.trim() === heldOf() || save(value.value.trim()),
  );
  value.select();
}

// The dialog that shows what an export will hold, before it is downloaded.

/** @import { ExportField } from "../types.js" */
import { params, request } from "../api.js";
import { saveTyping } from "../edits.js";
import { checkbox, select } from "./controls.js";
import { fill, h } from "./dom.js";
import { download } from "./files.js";
import { ask } from "./notices.js";

/**
 * Returns two lists that a person moves fields between. At first only the safe ones go out.
 * @param {ExportField[]} fields
 * @param {() => void} [onChange]
 */
export function fieldPicker(fields, onChange) {
  const sent = new Set(fields.filter((field) => !field.withheld));
  let identify = false;
  const lists = h("div", { class: "export-fields" });

  function show() {
    const going = fields.filter((field) => identify || sent.has(field));
    const staying = fields.filter((field) => !going.includes(field));
    fill(lists, list("In the file", going), list("Left out", staying));
  }

  /** @type {(heading: string, listed: ExportField[]) => HTMLElement} */
  const list = (heading, listed) =>
    h(
      "fieldset",
      { disabled: identify },
      h("legend", {}, `${heading} (${listed.length})`),
      listed.map(row),
    );

  /** @param {ExportField} field */
  function row(field) {
    const examples = field.examples.join(", ");
    const toggle = () => {
      if (!sent.delete(field)) sent.add(field);
      show();
      onChange?.();
    };
    return h(
      "div",
      { title: examples },
      checkbox(field.name, identify || sent.has(field), toggle),
      h("span", { class: "quiet" }, examples),
      field.withheld && h("small", {}, field.withheld),
    );
  }

  /** @param {boolean} withheld Whether to name those that were added, or those taken away. */
  const moved = (withheld) =>
    fields
      .filter((field) => !!field.withheld === withheld && sent.has(field) === withheld)
      .map(({ name }) => name);

  show();
  return {
    element: lists,
    sent: () => [...sent].map(({ name }) => name),
    choices: () => ({ include: moved(true), exclude: moved(false) }),
    /** @param {boolean} all */
    sendAll(all) {
      identify = all;
      show();
    },
  };
}

/**
 * @param {string} title
 * @param {string} path
 * @param {{file: string, name?: string, body?: object}} about The file gets a collection's `name`
 *   only if that goes into it too.
 */
export async function offerExport(title, path, { file, name, body }) {
  await saveTyping();
  const reply = await request(body ? "POST" : "GET", `${path}/fields`, body);
  const picker = fieldPicker(await reply.json());
  let identify = false;
  const content = [
    select(
      "Format",
      [
        ["html", "Contact sheet (HTML)"],
        ["csv", "Table (CSV)"],
      ],
      "html",
    ),
    picker.element,
    checkbox("Include paths, patient ids, dates and all other fields", false, (checked) => {
      identify = checked;
      picker.sendAll(checked);
    }),
    h("p", { class: "quiet" }, "Text or a face in the pictures may still identify a person."),
  ];
  ask(title, content, "Export", ({ Format: format }) => {
    const choices = params({ format, identify, ...picker.choices() });
    const named = (identify || picker.sent().includes("collection_name")) && name;
    return download(`${path}?${choices}`, `${named || file}.${format}`, body);
  });
}

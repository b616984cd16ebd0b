// The dialog that shows what an export will hold, before it is downloaded.

/** @import { ExportField } from "../types.js" */
import { params, request } from "../api.js";
import { checkbox, select } from "./controls.js";
import { fill, h } from "./dom.js";
import { download } from "./files.js";
import { ask } from "./notices.js";

/**
 * @param {string} title
 * @param {string} path
 * @param {object} [body]
 */
export async function offerExport(title, path, body) {
  /** @type {ExportField[]} */
  const fields = await (await request(body ? "POST" : "GET", `${path}/fields`, body)).json();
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
    };
    return h(
      "div",
      { title: examples },
      checkbox(field.name, identify || sent.has(field), toggle),
      h("span", { class: "quiet" }, examples),
      field.withheld && h("small", {}, field.withheld),
    );
  }

  const content = [
    select(
      "Format",
      [
        ["html", "Contact sheet (HTML)"],
        ["csv", "Table (CSV)"],
      ],
      "html",
    ),
    lists,
    checkbox("Include paths, patient ids, dates and all other fields", false, (checked) => {
      identify = checked;
      show();
    }),
    h("p", { class: "quiet" }, "Text or a face in the pictures may still identify a person."),
  ];
  show();
  ask(title, content, "Export", ({ Format: format }) => {
    const include = [...sent].filter((field) => field.withheld).map(({ name }) => name);
    const exclude = fields
      .filter((field) => !field.withheld && !sent.has(field))
      .map(({ name }) => name);
    const choices = params({ format, identify, include, exclude });
    return download(`${path}?${choices}`, `likecase.${format}`, body);
  });
}

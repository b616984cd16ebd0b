// What stands beside the two viewers: the hit's distance, its components, and both sets of fields.

/** @import { Case } from "../types.js" */
import { change } from "../address.js";
import { archive, byInterest } from "../archive.js";
import { fileOf, summaryOf } from "../ui/card.js";
import { iconButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { offerToSave } from "../ui/save.js";
import { componentTable } from "./components.js";
import { verdictButtons } from "./hits.js";

/**
 * @param {Case} query
 * @param {Case} hit
 * @param {string} title
 * @param {URLSearchParams} params
 */
export function comparison(query, hit, title, params) {
  const names = Object.keys({ ...query.fields, ...hit.fields }).sort(byInterest);
  const rows = names.map((name) => row(name, query.fields[name], hit.fields[name]));
  const facts = [`Distance ${hit.distance.toFixed(3)}`, hit.exact && "the same pixels", hit.size_mm && `${Math.round(hit.size_mm)} mm`];
  return [
    h(
      "header",
      {},
      h("h2", { class: "grow" }, title),
      verdictButtons(hit, "this", params),
      !archive.read_only && iconButton("save", "Save this hit", () => offerToSave(hit.id)),
      iconButton("close", "Close the comparison", () => change({ hit: null })),
    ),
    h("p", {}, facts.filter(Boolean).join(" · ")),
    h("p", { class: "quiet" }, summaryOf(hit)),
    componentTable(hit.details),
    h(
      "table",
      { class: "pair" },
      h("thead", {}, h("tr", {}, h("td"), h("th", {}, "Query"), h("th", {}, "Hit"))),
      h("tbody", {}, rows, row("file", query.id ? fileOf(query) : undefined, fileOf(hit))),
    ),
  ];
}

/** @type {(name: string, ...values: (string | number | undefined)[]) => HTMLElement | false} */
function row(name, ...values) {
  const cells = values.map((value) => h("td", { title: value }, value ?? "–"));
  return values.some((value) => value !== undefined) && h("tr", {}, h("th", {}, name.replaceAll("_", " ")), cells);
}

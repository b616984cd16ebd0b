// A search's options, as controls. The server's registry declares them.

/** @import { Option } from "../types.js" */
/** @import { Choice } from "../ui/controls.js" */
/** @import { Search } from "./state.js" */
import { archive, registry } from "../archive.js";
import { checkbox, input, labelled, select } from "../ui/controls.js";
import { revise } from "./state.js";

/** @type {Choice[]} */
const PATIENTS = [
  ["other", "Others"],
  ["all", "All"],
  ["same", "Same one"],
];
/** These have the filter bar, "Show more" and the menu of patients in place of a control each. */
const SET_ELSEWHERE = ["where", "k", "other_patients", "same_patient"];
/** A series is compared by appearance alone, or by its structures alone. */
const FOR_SERIES = ["image", "shape"];

/**
 * @param {Search} search
 * @param {string} patients
 */
export function searchOptions(search, patients) {
  if (!search.hasImage) {
    /** @type {Choice[]} */
    const units = [
      ["series", "Case"],
      ["patient", "Patient"],
      ["image", "Image"],
    ];
    return [select("One hit per", units, search.get("per"), (per) => revise({ per }))];
  }
  /** @type {Choice[]} */
  const methods = registry.methods
    .filter((method) => search.hasPart || !method.needs_region)
    .filter(({ name }) => !search.isSeries || FOR_SERIES.includes(name))
    .map(({ name, title }) => [name, title]);
  const menu = select("Method", [["", "Automatic"], ...methods], search.get("method"), (method) =>
    revise({ method }),
  );
  menu.title = search.method?.summary ?? "";
  const controls = search.options
    .filter(({ name }) => name !== "method" && !SET_ELSEWHERE.includes(name))
    .map((option) => Object.assign(control(option, search), { title: option.help }));
  return [
    menu,
    select("Patients", PATIENTS, patients, (value) => revise({ patients: value })),
    ...controls,
  ];
}

/** @type {(option: Option, search: Search) => HTMLElement} */
function control({ name, title, kind, choices, minimum, default: usual }, search) {
  const value = search.get(name);
  /** @param {string | boolean} chosen */
  const set = (chosen) => revise({ [name]: chosen || null });
  if (name === "learned") return select(title, [["", "No"], ...archive.learned], value, set);
  if (kind === "flag" || kind === "flag or text") return checkbox(title, value !== null, set);
  if (kind === "choice") {
    /** @type {Choice[]} */
    const offered = choices
      .filter((choice) => !(search.isSeries && name === "per" && choice === "image"))
      .map((choice) => [choice, choice[0].toUpperCase() + choice.slice(1)]);
    return select(title, offered, value ?? String(usual), set);
  }
  const attributes = {
    integer: { type: "number", min: minimum, placeholder: "auto" },
    number: { type: "number", min: minimum, step: "any", placeholder: "none" },
    numbers: { pattern: String.raw`\s*[\d.]+([, ]+[\d.]+)*\s*`, placeholder: "default" },
    text: {},
    filters: {},
  }[kind];
  return labelled(title, input(title, { ...attributes, value }, set));
}

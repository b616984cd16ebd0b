// A search's options, as controls and as part of a request. The server's registry declares them.

/** @import { Option } from "../types.js" */
/** @import { Choice } from "../ui/controls.js" */
import { change } from "../address.js";
import { archive, registry } from "../archive.js";
import { checkbox, input, labelled, select } from "../ui/controls.js";
import { isWordsAlone } from "../ui/words.js";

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
 * @param {URLSearchParams} params
 * @param {string} patients
 */
export function searchOptions(params, patients) {
  if (isWordsAlone(params)) {
    /** @type {Choice[]} */
    const units = [["series", "Case"], ["patient", "Patient"], ["image", "Image"]];
    return [select("One hit per", units, params.get("per"), (per) => change({ per }))];
  }
  const hasPart = ["region", "box", "outline", "mask"].some((name) => params.has(name));
  /** @type {Choice[]} */
  const methods = registry.methods
    .filter((method) => hasPart || !method.needs_region)
    .filter(({ name }) => !params.has("series") || FOR_SERIES.includes(name))
    .map(({ name, title }) => [name, title]);
  const menu = select("Method", [["", "Automatic"], ...methods], params.get("method"), chooseMethod);
  menu.title = methodOf(params)?.summary ?? "";
  const controls = applying(params)
    .filter(({ name }) => name !== "method" && !SET_ELSEWHERE.includes(name))
    .map((option) => Object.assign(control(option, params), { title: option.help }));
  return [
    menu,
    select("Patients", PATIENTS, patients, (value) => change({ patients: value, hit: null })),
    ...controls,
  ];
}

/**
 * Returns the options that a URL sets, as the API takes them.
 * @param {URLSearchParams} params
 */
export function optionValues(params) {
  const given = applying(params).filter(({ name }) => params.has(name));
  return Object.fromEntries(given.map((option) => [option.name, valueOf(option, params)]));
}

/** @param {URLSearchParams} params */
export const methodOf = (params) =>
  registry.methods.find(({ name }) => name === params.get("method"));

/** @param {URLSearchParams} params */
export const takesFeedback = (params) =>
  !isWordsAlone(params) && (methodOf(params)?.takes_feedback ?? true);

/** @param {URLSearchParams} params */
const takesMetric = (params) => methodOf(params)?.takes_metric ?? true;

/**
 * Returns the options that the chosen method takes.
 * @param {URLSearchParams} params
 */
const applying = (params) =>
  registry.options.filter(({ name, methods }) =>
    name === "learned"
      ? takesMetric(params) && (archive.learned.length > 0 || params.has(name))
      : !methods.length || (!params.has("series") && methods.includes(params.get("method") ?? "")),
  );

/** @type {(option: Option, params: URLSearchParams) => HTMLElement} */
function control({ name, title, kind, choices, minimum, default: usual }, params) {
  const value = params.get(name);
  /** @param {string | boolean} chosen */
  const set = (chosen) => change({ [name]: chosen || null, hit: null });
  if (name === "learned") return select(title, [["", "No"], ...archive.learned], value, set);
  if (kind === "flag" || kind === "flag or text") return checkbox(title, value !== null, set);
  if (kind === "choice") {
    /** @type {Choice[]} */
    const offered = choices
      .filter((choice) => !(params.has("series") && name === "per" && choice === "image"))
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

/** @type {(option: Option, params: URLSearchParams) => unknown} */
function valueOf({ name, kind }, params) {
  const text = params.get(name) ?? "";
  if (kind === "flag" || kind === "flag or text") return true;
  if (kind === "integer" || kind === "number") return Number(text);
  if (kind === "numbers") return text.trim().split(/[, ]+/).map(Number);
  return kind === "filters" ? params.getAll(name) : text;
}

/**
 * Each method has its own scale of distances, so a threshold does not carry over.
 * @param {string} method
 */
function chooseMethod(method) {
  const chosen = new URLSearchParams({ method });
  change({
    method,
    threshold: null,
    hit: null,
    ...(takesFeedback(chosen) ? {} : { like: null, unlike: null }),
    ...(takesMetric(chosen) ? {} : { learned: null }),
  });
}

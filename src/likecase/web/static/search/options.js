/** @import { Choice } from "../ui/controls.js" */
import { change } from "../address.js";
import { archive } from "../archive.js";
import { checkbox, input, labelled, select } from "../ui/controls.js";

/** @type {Choice[]} */
const METHODS = [
  ["", "Automatic"],
  ["image", "Whole image"],
  ["region", "Region"],
  ["locate", "Locate"],
  ["shape", "Shape"],
  ["mean", "Mean value"],
];
/** @type {Choice[]} */
const PATIENTS = [
  ["other", "Others"],
  ["all", "All"],
  ["same", "Same one"],
];
/** @type {Choice[]} */
const GROUPS = [
  ["series", "Series"],
  ["patient", "Patient"],
  ["image", "Image"],
];

/**
 * @param {URLSearchParams} params
 * @param {string} patients
 */
export function searchOptions(params, patients) {
  const method = params.get("method");
  const ofSeries = params.has("series");
  const hasPart = ["region", "box", "outline", "mask"].some((name) => params.has(name));
  const methods = METHODS.filter(([name]) => hasPart || !/region|locate/.test(name));
  /** @type {(name: string) => (value: string | boolean) => void} */
  const set = (name) => (value) => change({ [name]: value || null, hit: null });
  const threshold = {
    type: "number",
    min: 0,
    step: "any",
    placeholder: "none",
    value: params.get("threshold"),
  };
  return [
    !ofSeries && select("Method", methods, method, chooseMethod),
    select("Patients", PATIENTS, patients, set("patients")),
    select("One hit per", ofSeries ? GROUPS.slice(0, 2) : GROUPS, params.get("per"), set("per")),
    !ofSeries &&
      refinable(params) &&
      archive.learned.length > 0 &&
      select("Learned", [["", "No"], ...archive.learned], params.get("learned"), set("learned")),
    labelled("Threshold", input("Threshold", threshold, set("threshold"))),
    method === "shape" && checkbox("Narrow by class", params.has("narrow"), set("narrow")),
    method === "mean" &&
      checkbox("One cluster", params.has("single_cluster"), set("single_cluster")),
  ];
}

/**
 * Whether feedback and learned metrics apply.
 * @param {URLSearchParams} params
 */
export const refinable = (params) =>
  !params.has("series") && !/shape|mean/.test(params.get("method") ?? "");

/**
 * Each method has its own scale of distances, so a threshold does not carry over.
 * @param {string} method
 */
function chooseMethod(method) {
  const unrefined = refinable(new URLSearchParams({ method }))
    ? {}
    : { like: null, unlike: null, learned: null };
  change({ method, threshold: null, hit: null, ...unrefined });
}

// An image's components, or a series' structures: which matched, which are missing and which are extra.

/** @import { Component, Details, Point, Region, Structure, View } from "../types.js" */
import { h, svg } from "../ui/dom.js";
import { extentOf, mapped, uprightOf } from "../viewer/geometry.js";
import { numberMarks, ringPath } from "../viewer/marks.js";

/** @typedef {{kind: string, query?: Component & Structure, hit?: Component & Structure, distance?: number}} Row */

/**
 * @param {Details} details
 * @returns {Row[]}
 */
const rowsOf = ({ matched = [], missing = [], extra = [] }) => [
  ...matched.map((pair) => ({ kind: "matched", ...pair })),
  ...missing.map((query) => ({ kind: "missing", query })),
  ...extra.map((hit) => ({ kind: "extra", hit })),
];

/** @param {Details} details */
export function componentTable(details) {
  if (details.structure_distance !== undefined) return structureTable(details);
  const rows = rowsOf(details).map(({ kind, query, hit, distance }, index) =>
    h(
      "li",
      { class: kind },
      h("b", {}, index + 1),
      svg(
        "svg",
        { viewBox: "-2 -2 4 4", class: "outline" },
        lines(query, hit, ({ signature }) => ringPath(polar(signature))),
      ),
      svg(
        "svg",
        { viewBox: "0 -2.2 1 2.2", preserveAspectRatio: "none", class: "signature" },
        lines(query, hit, graph),
      ),
      h(
        "p",
        {},
        h("span", {}, kind),
        h("span", { class: "quiet" }, [distance?.toFixed(3), hit?.label].filter(Boolean).join(" ")),
      ),
    ),
  );
  const legend = h(
    "p",
    { class: "quiet" },
    "Outline and radial signature: query dashed, hit solid.",
  );
  const heading = h("h3", {}, `Components · CF-code ${details.cf_code}`);
  return (
    rows.length > 0 && h("section", {}, heading, legend, h("ol", { class: "components" }, rows))
  );
}

/** @type {[string, (each: Structure) => string][]} */
const MEASUREMENTS = [
  ["volume", ({ volume, cut, units }) => `${cut ? "≥ " : ""}${volume} ${units.volume}`],
  ["thickness", ({ thickness, units }) => `${thickness} ${units.length}`],
  ["thickest", ({ greatest_thickness, units }) => `${greatest_thickness} ${units.length}`],
  ["axes", ({ axes }) => axes.map(Math.round).join(" × ")],
  ["place", ({ place }) => place.map((mm, axis) => direction(Math.round(mm), axis)).join(" ")],
];
const OPEN_STRUCTURES = 4;

/** @type {(length: number, axis: number) => string} */
const direction = (length, axis) => ["RAS", "LPI"][Number(length < 0)][axis] + Math.abs(length);

/**
 * Each structure's measurements in the query and in the hit. Of many, only the volumes are open.
 * @param {Details} details
 */
function structureTable(details) {
  const rows = rowsOf(details);
  const entries = rows.map(({ kind, query, hit }) => {
    /** @type {(text: (each: Structure) => string, tag: "td" | "span") => HTMLElement[]} */
    const both = (text, tag) => [query, hit].map((each) => h(tag, {}, each ? text(each) : "–"));
    const names = new Set([query?.name, hit?.name].filter(Boolean));
    const [[, volume], ...others] = MEASUREMENTS;
    const lines = others.map(([name, text]) => h("tr", {}, h("th", {}, name), both(text, "td")));
    return h(
      "details",
      { class: kind, open: rows.length <= OPEN_STRUCTURES },
      h(
        "summary",
        { title: kind },
        h("b", {}, [...names].join(" / ").replaceAll("_", " ")),
        both(volume, "span"),
      ),
      h("table", { class: "pair" }, h("tbody", {}, lines)),
    );
  });
  const counts = /** @type {const} */ (["matched", "missing", "extra"]).map(
    (kind) => `${details[kind]?.length} ${kind}`,
  );
  return h(
    "section",
    { class: "structures" },
    h("h3", {}, `Structures · ${counts.join(", ")}`),
    h("p", { class: "quiet" }, h("span"), h("span", {}, "Query"), h("span", {}, "Hit")),
    entries,
  );
}

/**
 * Draws each component with its number: as its stored region, or as its signature describes it.
 * @param {Details} details
 * @param {"query" | "hit"} side
 * @param {View} view
 * @param {Region[]} regions
 */
export function componentMarks(details, side, view, regions) {
  if (details.structure_distance !== undefined) return null;
  const [width, height] = extentOf(view);
  const upright = uprightOf(view);
  const unit = Math.max(width, height);
  const drawn = rowsOf(details).flatMap((row, index) => {
    const component = row[side];
    if (!component) return [];
    const { centroid, size, signature } = component;
    const meanSquare = signature.reduce((sum, radius) => sum + radius ** 2, 0) / signature.length;
    const scale = (unit * size) / Math.sqrt(Math.PI * meanSquare);
    /** @type {Point[]} */
    const ring = polar(signature).map(([x, y]) => [
      width / 2 + unit * centroid[0] + scale * x,
      height / 2 - unit * centroid[1] + scale * y,
    ]);
    const stored = regions.find(({ id }) => id === component.region)?.outlines;
    const rings = stored?.map((each) => each.map((point) => mapped(upright, point))) ?? [ring];
    return [{ rings, points: rings.flat(), number: index + 1, kind: row.kind }];
  });
  const marks = drawn.map(({ rings, kind }) =>
    svg("path", { class: `mark ${kind}`, d: rings.map(ringPath).join("") }),
  );
  return svg(
    "g",
    {},
    svg("g", { transform: String(upright.inverse()) }, marks),
    numberMarks(view, drawn),
  );
}

/** @type {(query: Component | undefined, hit: Component | undefined, path: (each: Component) => string) => (SVGElement | undefined)[]} */
const lines = (query, hit, path) => [
  query && svg("path", { class: "mark dashed", d: path(query) }),
  hit && svg("path", { class: "mark", d: path(hit) }),
];

/** @param {Component} component */
const graph = ({ signature }) =>
  `M${signature.map((radius, ray) => [ray / (signature.length - 1), -radius]).join("L")}`;

/**
 * Rays start to the right and turn anticlockwise.
 * @param {number[]} signature
 * @returns {Point[]}
 */
function polar(signature) {
  return signature.map((radius, ray) => {
    const angle = (2 * Math.PI * ray) / signature.length;
    return [radius * Math.cos(angle), -radius * Math.sin(angle)];
  });
}

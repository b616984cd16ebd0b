// Duplicates and leakage. An audit reads the whole archive, so it runs only when it is asked for.

/** @import { Copies, Crossing, Leaks, Screen } from "../types.js" */
import { change } from "../address.js";
import { get, turns } from "../api.js";
import { archive } from "../archive.js";
import { card, fileOf, moveFocus } from "../ui/card.js";
import { button, checkbox, segmented, select } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";
import { filterBar, filters } from "../ui/filters.js";
import { failure, loading, notice } from "../ui/notices.js";

const KINDS = { images: "Duplicate images", series: "Duplicate series", leakage: "Leakage" };
const PURPOSES = {
  copies:
    "Finds the same pixels in any format, and copies that were resized, recompressed or annotated.",
  leakage:
    "Finds the patients and images that the sides of a split share, and copies whose labels disagree.",
};
const SHOWN_COPIES = 8;
const SHOWN_ROWS = 200;

/** @returns {Screen} */
export function auditScreen() {
  const bar = h("div", { class: "bar" });
  const findings = h("div", { class: "findings" });
  const element = h("div", { class: "screen audit" }, bar, h("div", { class: "body" }, findings));
  const turn = turns();
  let shown = "";

  /** @param {URLSearchParams} params */
  function show(params) {
    if (location.hash === shown) return;
    shown = location.hash;
    const isLatest = turn();
    const kind = params.get("kind") ?? "images";
    const fields = Object.keys(archive.fields).filter((name) => archive.fields[name] > 1);
    const across =
      params.get("across") ?? ["split", "fold"].find((name) => fields.includes(name)) ?? fields[0];
    const near = !params.has("exact");

    async function run() {
      fill(findings, loading("Comparing the images. A large archive takes minutes."));
      const where = filters();
      const report =
        kind === "leakage"
          ? get("leakage", { across, where }).then(leakage)
          : get("duplicates", { near, series: kind === "series", where }).then(duplicates);
      const content = await report.catch(failure);
      if (isLatest()) fill(findings, content);
    }

    fill(
      bar,
      segmented(KINDS, kind, (chosen) => change({ kind: chosen })),
      kind === "leakage"
        ? select("Across", fields, across, (field) => change({ across: field }))
        : checkbox("Near copies too", near, (ticked) => change({ exact: ticked ? null : 1 })),
      filterBar(),
    );
    const purpose = `${PURPOSES[kind === "leakage" ? kind : "copies"]} Nothing is deleted.`;
    fill(
      findings,
      notice("Audit the archive", purpose, button("Run the audit", run, { class: "primary" })),
    );
  }

  return { element, show, key: moveFocus };
}

/** @param {Copies} copies */
const duplicates = (copies) =>
  copies.total
    ? groups("of copies", copies)
    : notice("No duplicates", "No copies were found among the images that pass the filters.");

/** @param {Leaks} leaks */
function leakage({
  found,
  field,
  sides,
  patients,
  series,
  images,
  conflicts,
  unassigned,
  anonymous,
}) {
  const caveats = [
    unassigned > 0 && `${counted(unassigned, "image")} with no ${field} left out.`,
    anonymous > 0 && `${counted(anonymous, "image")} with no known patient, who could leak unseen.`,
  ];
  return [
    h(
      "h2",
      { class: found ? "problem" : null },
      `${found ? "Leakage" : "No leakage"} across ${field}`,
    ),
    h(
      "p",
      { class: "quiet" },
      [`Images by ${field}: ${tally(sides)}.`, ...caveats].filter(Boolean).join(" "),
    ),
    crossings("shared patient", patients),
    crossings("shared series", series),
    groups("of copies on several sides", images, field),
    groups("of copies whose labels disagree", conflicts, field),
  ];
}

/** @type {(noun: string, shared: Crossing[]) => HTMLElement[]} */
function crossings(noun, shared) {
  const rows = shared
    .slice(0, SHOWN_ROWS)
    .map(({ name, issuer, sides }) => [
      h("dt", {}, issuer ? `${name} (${issuer})` : name),
      h("dd", {}, tally(sides)),
    ]);
  return rows.length
    ? [
        heading(counted(shared.length, noun), rows.length, shared.length),
        h("dl", { class: "facts" }, rows),
      ]
    : [];
}

/** @type {(what: string, copies: Copies, field?: string) => HTMLElement[]} */
function groups(what, { total, groups }, field) {
  const sections = groups.map((group) => {
    const cards = group.slice(0, SHOWN_COPIES).map((item) =>
      card(item, {
        corner: field && `${field} ${item.fields[field] ?? "–"}`,
        text: fileOf(item) + (item.frame ? `, slice ${item.frame + 1}` : ""),
      }),
    );
    return h(
      "section",
      {},
      h("h3", {}, `${group.length} copies`),
      h("div", { class: "cards" }, cards),
    );
  });
  return total
    ? [heading(`${counted(total, "group")} ${what}`, groups.length, total), ...sections]
    : [];
}

/** @type {(text: string, shown: number, total: number) => HTMLElement} */
const heading = (text, shown, total) =>
  h(
    "h2",
    {},
    text,
    shown < total &&
      h("span", { class: "quiet" }, ` · the first ${shown}; likecase duplicates lists all`),
  );

/** @param {Record<string, number>} sides */
const tally = (sides) =>
  Object.entries(sides)
    .map(([side, count]) => `${count.toLocaleString("en")} in ${side}`)
    .join(", ");

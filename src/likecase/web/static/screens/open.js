// Where a PACS viewer's link leads: find the case, wait while it is fetched, and go on to it.

/** @import { Hit, Screen } from "../types.js" */
import { current, link } from "../address.js";
import { get, turns } from "../api.js";
import { refresh } from "../archive.js";
import { describe, nameOf } from "../ui/card.js";
import { button } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";
import { failure, loading, notice, toast } from "../ui/notices.js";
import { caseLink } from "../ui/words.js";

const ACCESSION = ["accession", "accessionnumber"];
const STUDY = ["study", "study_uid", "studyuid", "studyinstanceuid"];

/**
 * Returns the first value under any of some names, in whichever case a viewer spells them.
 * @type {(params: URLSearchParams, names: string[]) => string | undefined}
 */
const valueOf = (params, names) =>
  [...params].find(([name, value]) => names.includes(name.toLowerCase()) && value.trim())?.[1];

/** @returns {Screen} */
export function openScreen() {
  const element = h("div", { class: "screen open" });
  const turn = turns();
  let sought = "";

  // Some viewers can only fill in a query. It moves to the fragment, which no server is sent.
  const query = new URLSearchParams(location.search);
  const named = { accession: valueOf(query, ACCESSION), study: valueOf(query, STUDY) };
  if (named.accession || named.study) history.replaceState(null, "", `/${link("open", named)}`);

  /** @type {Screen["show"]} */
  function show(params, arrived) {
    if (arrived || `${params}` !== sought) seek(params);
    sought = `${params}`;
  }

  /** @param {URLSearchParams} params */
  async function seek(params) {
    const signal = turn();
    const isWanted = () => !signal.aborted && current().screen === "open";
    const asked = { accession: valueOf(params, ACCESSION), study_uid: valueOf(params, STUDY) };
    fill(element, loading("Looking for the case"));
    try {
      let found = await get("open", asked);
      while (found.fetching && isWanted()) {
        const come = found.images ? `: ${counted(found.images, "image")} so far` : "";
        fill(element, loading(`Fetching the case${come}`));
        found = await get("open", asked);
      }
      if (found.images) await refresh();
      if (!isWanted()) return;
      if (found.cases.length && found.problem)
        toast(`Part of the case may be missing: ${found.problem}`, { failed: true });
      if (found.cases.length === 1) location.replace(caseLink(found.cases[0].id));
      else if (found.cases.length) fill(element, choice(found.cases));
      else {
        const title = found.problem ? "The case could not be fetched" : "There is no such case";
        const advice = "Neither the archive nor its sources have it. It may not have arrived yet.";
        const again = button("Try again", () => seek(params));
        fill(element, notice(title, found.problem ? `Reason: ${found.problem}.` : advice, again));
      }
    } catch (error) {
      if (isWanted())
        fill(
          element,
          failure(error, () => seek(params)),
        );
    }
  }

  return { element, show };
}

/** @param {Hit[]} cases */
function choice(cases) {
  const element = notice("Several cases have that number", "Choose the one that you mean.");
  const row = (/** @type {Hit} */ each) =>
    h("p", {}, h("a", { href: caseLink(each.id) }, nameOf(each)), ` · ${describe(each)}`);
  element.append(...cases.map(row));
  return element;
}

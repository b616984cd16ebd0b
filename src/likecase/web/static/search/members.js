// The archives of a federation: which to search, which holds a hit, and which gave no answer.

/** @import { Hit, Reply } from "../types.js" */
import { change } from "../address.js";
import { select } from "../ui/controls.js";
import { h } from "../ui/dom.js";

/** @typedef {NonNullable<Reply<"POST", "search">["members"]>[number]} Member */

/**
 * @param {Member[]} members None, unless the server has a federation.
 * @param {URLSearchParams} params
 */
export function membersMenu(members, params) {
  if (!members.length) return null;
  return select(
    "Archives",
    [["", `All ${members.length}`], ["1", "This one"]],
    params.has("alone") ? "1" : "",
    (alone) => change({ alone, hit: null }),
  );
}

/**
 * @param {Hit} hit
 * @param {Member[]} members
 */
export const memberOf = (hit, members) =>
  members.find(({ name, own }) => (hit.archive ? name === hit.archive : own));

/** @param {Member[]} members */
export const unansweredNotes = (members) =>
  members
    .filter(({ unanswered }) => unanswered)
    .map(({ name, unanswered }) =>
      h("p", { role: "alert" }, "These hits leave out ", h("b", {}, name), `: ${unanswered}.`),
    );

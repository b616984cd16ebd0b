// The archives of a federation: which to search, which holds a hit, and which gave no answer.

/** @import { Hit, Reply } from "../types.js" */
/** @import { Search } from "./state.js" */
import { select } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { revise } from "./state.js";

/** @typedef {NonNullable<Reply<"POST", "search">["members"]>[number]} Member */

/**
 * @param {Member[]} members None, unless the server has a federation.
 * @param {Search} search
 */
export function membersMenu(members, search) {
  if (!members.length) return null;
  return select(
    "Archives",
    [
      ["", `All ${members.length}`],
      ["1", "This one"],
    ],
    search.get("alone") ? "1" : "",
    (alone) => revise({ alone }),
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
      h(
        "p",
        { class: "unanswered", role: "alert" },
        "These hits leave out ",
        h("b", {}, name),
        `: ${unanswered}.`,
      ),
    );

// What the nearest other patients vote for, and who they are.

/** @import { Hit, Suggestion } from "../types.js" */
/** @import { SearchModel } from "./model.js" */
import { labelField } from "../archive.js";
import { labelOf, nameOf, picture, tag } from "../ui/card.js";
import { colourOf } from "../ui/colours.js";
import { counted, h, update } from "../ui/dom.js";
import { messageOf } from "../ui/notices.js";
import { revise } from "./state.js";

export class SuggestionBar {
  element = h("section", { class: "suggestion", "aria-label": "Suggested label" });

  /** @param {SearchModel} model */
  show({ search, suggested, suggestion: { error } }) {
    this.element.hidden = !labelField || !search.hasImage;
    this.element.classList.toggle("abstains", suggested?.value === null);
    const { evidence = [], ...verdict } = suggested ?? {};
    const waiting = error
      ? `No suggestion (${messageOf(error)})`
      : "Asking the nearest other patients…";
    const from = evidence.length ? `, from ${counted(evidence.length, "other case")}` : "";
    update(
      this.element,
      [labelField, verdict, evidence.map(({ id, fields }) => [id, fields]), waiting],
      () => [
        h(
          "div",
          { class: "verdict" },
          h(
            "h3",
            { title: "The whole archive votes, whatever the filters" },
            `Suggested ${labelField}${from}`,
          ),
          suggested ? verdictOf(suggested) : h("p", { class: "quiet" }, waiting),
        ),
        h("div", { class: "witnesses" }, evidence.map(witness)),
      ],
    );
  }
}

/** @param {Suggestion} suggestion */
function verdictOf({ value, confidence, reason, votes }) {
  if (value === null) return h("p", { class: "quiet", title: reason }, `No suggestion (${reason})`);
  const shares = votes.map(([label, share]) =>
    h("span", {
      title: `${label}: ${percent(share)}`,
      "--label": colourOf(label),
      "--share": share,
    }),
  );
  return [
    h("p", { title: reason }, tag(value), h("span", {}, `${percent(confidence)} confidence`)),
    h("div", { class: "votes" }, shares),
  ];
}

/** @param {Hit} item */
function witness(item) {
  const label = labelOf(item) ?? "";
  const title = `Compare with ${nameOf(item)}: ${label}`;
  const onclick = () => revise({ hit: item.id });
  return h(
    "button",
    { class: "witness", title, "aria-label": title, "--label": colourOf(label), onclick },
    picture(item),
  );
}

/**
 * Rounded down, so that nothing short of certainty reads as 100%.
 * @param {number} share
 */
const percent = (share) => `${Math.floor(100 * share)}%`;

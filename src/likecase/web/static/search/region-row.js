// One region in the inspector's list. The row lasts while the region is relabelled or redrawn.

/** @import { Opened, Region, StoredRegion } from "../types.js" */
/** @import { Stage } from "../viewer/stage.js" */
import { link } from "../address.js";
import { archive } from "../archive.js";
import { edit } from "../edits.js";
import { placeOf } from "../ui/card.js";
import { iconButton, input } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { savedText } from "../ui/saved-text.js";
import { Search } from "./state.js";

/**
 * @param {Stage} stage
 * @param {StoredRegion} region
 */
export function regionRow(stage, region) {
  let [name, place] = ["", ""];
  const href = link("search", { image: region.image });
  /** @type {(verb: string) => {name: string, href: string}} */
  const doing = (verb) => ({ name: `${verb} ${name} of ${place}`, href });

  const box = input("", {
    list: "classes",
    placeholder: "No label",
    maxlength: 200,
    disabled: archive.read_only,
  });
  const label = savedText(
    box,
    `label of region ${region.first_id}`,
    () => doing("labelling"),
    (send, text) => send("PUT", `regions/${region.id}/label`, { label: text.trim() || null }),
  );
  box.addEventListener("keydown", ({ key }) => {
    if (key !== "Enter") return;
    // What is typed next is the next label, and never the end of this one.
    const next = element.nextElementSibling?.querySelector("input") ?? box;
    next.focus();
    next.select();
  });

  const redraw = () => {
    const about = doing("redrawing");
    stage.arm(`Draw ${name} anew.`, (shape) =>
      edit({ ...about, run: (send) => send("PUT", `regions/${region.id}/shape`, shape) }),
    );
  };
  const remove = () => {
    stage.disarm();
    const key = `deletion of region ${region.first_id}`;
    return edit({
      ...doing("deleting"),
      key,
      run: (send) => send("DELETE", `regions/${region.id}`),
    });
  };
  const buttons = {
    "Search by": iconButton("search", "", () =>
      Search.now.about({ image: region.image, region: region.id }).go(),
    ),
    ...(!archive.read_only && {
      Redraw: iconButton("redraw", "", redraw),
      Delete: iconButton("trash", "", remove),
    }),
  };

  /** @param {boolean} on */
  const light = (on) => () => {
    stage.query.lit = on ? region.id : null;
    stage.query.remark();
  };
  const [number, origin] = [h("b"), h("span")];
  const element = h(
    "li",
    {
      onpointerenter: light(true),
      onpointerleave: light(false),
      onfocusin: light(true),
      onfocusout: light(false),
    },
    number,
    label.element,
    origin,
    Object.values(buttons),
  );

  /** @type {(item: Opened, index: number) => void} */
  function show(item, index) {
    region = item.regions[index];
    [name, place] = [`region ${index + 1}`, placeOf(item)];
    const size = region.measurements.size_mm;
    number.textContent = String(index + 1);
    box.setAttribute("aria-label", `Label of ${name}`);
    label.show(region.label ?? "", item);
    origin.textContent = region.origin + (size ? ` · ${Math.round(size)} mm` : "");
    Object.assign(origin, { className: `origin ${region.origin}`, title: measured(region) });
    for (const [verb, button] of Object.entries(buttons))
      button.setAttribute("aria-label", (button.title = `${verb} ${name}`));
  }

  return { element, show };
}

/**
 * A region's measurements, one a line, by the names that filters take.
 * @param {Region} region
 */
const measured = ({ measurements }) =>
  Object.entries(measurements)
    .map(([name, value]) => `${name} ${Number(value.toPrecision(4))}`)
    .join("\n");

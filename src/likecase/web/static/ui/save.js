/** @import { Collection } from "../types.js" */
import { get, post, send } from "../api.js";
import { datalist, input, labelled } from "./controls.js";
import { h } from "./dom.js";
import { ask, toast } from "./notices.js";

let lastUsed = "";

/** @param {number} image */
export async function offerToSave(image) {
  /** @type {Collection[]} */
  const all = await get("collections");
  const placeholder = "Choose one, or name a new one";
  const content = [
    labelled(
      "Collection",
      input("Collection", { list: "collections", required: true, value: lastUsed, placeholder }),
    ),
    datalist(
      "collections",
      all.map((each) => each.name),
    ),
    labelled(
      "Note",
      h("textarea", { name: "Note", rows: 4, placeholder: "What should a student see here?" }),
    ),
  ];
  ask("Save to a collection", content, "Save", async ({ Collection: name, Note: note }) => {
    /** @type {Collection} */
    const collection = await post("collections", { name });
    await send("PUT", `collections/${collection.id}/images/${image}`, { note: note || null });
    lastUsed = collection.name;
    toast(`Saved to “${collection.name}”.`);
  });
}

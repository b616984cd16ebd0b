/** @import { Collection } from "../types.js" */
import { get, post } from "../api.js";
import { archive } from "../archive.js";
import { datalist, input, labelled } from "./controls.js";
import { h } from "./dom.js";
import { ask, toast } from "./notices.js";

let lastUsed = "";

/** @param {number | number[]} images */
export async function offerToSave(images) {
  /** @type {Collection[]} */
  const all = await get("collections");
  const placeholder = "Choose one, or name a new one";
  const chosen = input("Collection", {
    list: "collections",
    required: true,
    value: lastUsed,
    placeholder,
  });
  const audience = h("p", { class: "quiet" });
  const tell = () => (audience.textContent = archive.user && audienceOf(chosen.value, all));
  chosen.addEventListener("input", tell);
  tell();
  const content = [
    labelled("Collection", chosen),
    audience,
    datalist("collections", [...new Set(all.map((each) => each.name))]),
    labelled(
      "Note",
      h("textarea", { name: "Note", rows: 4, placeholder: "What should a student see here?" }),
    ),
  ];
  ask("Save to a collection", content, "Save", async ({ Collection: name, Note: note }) => {
    /** @type {Collection} */
    const collection = await post("collections", { name });
    const cases = { images: [images].flat(), note: note || null };
    await post(`collections/${collection.id}/images`, cases);
    lastUsed = collection.name;
    toast(`Saved to “${collection.name}”.`);
  });
}

/**
 * Says who will see a case. Of two collections with one name, it goes to the private one.
 * @param {string} typed
 * @param {Collection[]} all
 */
function audienceOf(typed, all) {
  const name = typed.trim().split(/\s+/).join(" ");
  const found = all.find((each) => each.name === name);
  if (!found) return "A new collection is private until you share it.";
  return found.shared ? "Every user sees this collection." : "Only you see this collection.";
}

// The dialog that puts cases into a collection.

/** @import { Collection, Hit } from "../types.js" */
import { link } from "../address.js";
import { get } from "../api.js";
import { archive } from "../archive.js";
import { edit, saveTyping } from "../edits.js";
import { placeOf } from "./card.js";
import { datalist, input, labelled } from "./controls.js";
import { counted, h } from "./dom.js";
import { ask, toast } from "./notices.js";

/** The id of the collection that was last saved to. Its name may change. */
let lastUsed = 0;
/** @type {Map<number, string>} By image, notes whose dialog was closed by Esc, which is easily pressed. */
const drafts = new Map();

/** @param {Hit | number[]} cases One, which can have a note; or the ids of several. */
export async function offerToSave(cases) {
  const one = Array.isArray(cases) ? null : cases;
  const images = Array.isArray(cases) ? cases : [cases.id];
  await saveTyping();
  const [all, notes] = await Promise.all([
    get("collections"),
    one && get(`images/${one.id}/notes`),
  ]);
  const usual = all.find(({ id }) => id === lastUsed) ?? all.find(({ id }) => notes && id in notes);
  const placeholder = "Choose one, or name a new one";
  const name = input("Collection", {
    list: "collections",
    required: true,
    value: usual?.name,
    placeholder,
  });
  const told = h("p", { class: "quiet" });
  const note = h("textarea", {
    name: "Note",
    rows: 4,
    placeholder: "What should a student see here?",
  });
  note.value = (one && drafts.get(one.id)) ?? "";
  note.addEventListener("input", () => one && drafts.set(one.id, note.value));

  /** Of two collections with one name, a case goes to the private one, which is listed first. */
  function chosen() {
    const typed = name.value.trim().split(/\s+/).join(" ");
    return (
      all.find((each) => each.name === typed) ??
      all.find((each) => each.name.toLowerCase() === typed.toLowerCase())
    );
  }
  let shown = "";
  /** Puts the note that the case has in the chosen collection before anything that was typed. */
  function follow() {
    const collection = chosen();
    const held = collection && notes?.[collection.id];
    const typed = note.value.startsWith(shown) ? note.value.slice(shown.length).trim() : note.value;
    shown = held ?? "";
    note.value = typed.includes(shown) ? typed : `${shown}\n${typed}`.trim();
    told.textContent = [
      held !== undefined && one && "This case is in it already.",
      audienceOf(collection),
    ]
      .filter(Boolean)
      .join(" ");
  }
  name.addEventListener("input", follow);
  follow();

  const content = [
    labelled("Collection", name),
    told,
    datalist("collections", [...new Set(all.map((each) => each.name))]),
    one && labelled("Note", note),
  ];
  const dialog = ask("Save to a collection", content, "Save", ({ Collection: typed }) => {
    const known = chosen();
    const was = known && notes?.[known.id];
    // A note that is left as it was shown is not sent, since it may have changed meanwhile.
    const changed = { note: note.value === shown ? null : note.value, was };
    return edit({
      name: `saving ${one ? placeOf(one) : counted(images.length, "case")} to ${typed}`,
      href: link("collections", { id: known?.id }),
      aside: true,
      async run(send) {
        const collection = known ?? (await send("POST", "collections", { name: typed }));
        if (one) await send("PUT", `collections/${collection.id}/images/${one.id}`, changed);
        else await send("POST", `collections/${collection.id}/images`, { images });
        lastUsed = collection.id;
        drafts.delete(images[0]);
        toast(`Saved to “${collection.name}”.`);
      },
    });
  });
  dialog.addEventListener(
    "close",
    () => dialog.returnValue === "cancel" && drafts.delete(images[0]),
  );
}

/** @param {Collection | undefined} collection */
function audienceOf(collection) {
  if (!archive.user) return null;
  if (!collection) return "A new collection is private until you share it.";
  return collection.shared ? "Every user sees this collection." : "Only you see this collection.";
}

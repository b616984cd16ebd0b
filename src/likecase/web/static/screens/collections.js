// Saved cases, with their notes.

/** @import { Hit, Collection, Screen } from "../types.js" */
import { correct, link } from "../address.js";
import { get } from "../api.js";
import { archive, labelField } from "../archive.js";
import { edit } from "../edits.js";
import { Remote } from "../remote.js";
import { card, moveFocus, placeOf } from "../ui/card.js";
import { button, iconButton, input, labelled } from "../ui/controls.js";
import { counted, fill, h, kept, update } from "../ui/dom.js";
import { offerExport } from "../ui/export.js";
import { ask, browseButton, failure, loading, notice } from "../ui/notices.js";
import { offerToPublish } from "../ui/publish.js";
import { savedText } from "../ui/saved-text.js";

const HOW = "Search with any image, then press the bookmark under the query or under a hit.";
const LONGEST_NOTE = 10_000;

/** @returns {Screen} */
export function collectionsScreen() {
  const list = h("nav", { class: "collections side", "aria-label": "Collections" });
  const bar = h("div", { class: "bar" });
  const message = h("div", { class: "message" });
  const cards = h("div", { class: "cards noted", tabindex: -1 });
  const content = h("section", {}, bar, h("div", { class: "body" }, message, cards));
  /** @type {Remote<Collection[]>} */ const collections = new Remote("archive");
  /** @type {Remote<Hit[]>} */ const members = new Remote("archive");
  /** @type {{collection?: number, rows: ReturnType<typeof caseCard>[]}} */
  let shown = { rows: [] };

  /** @param {URLSearchParams} params */
  function show(params) {
    const all = collections.want(null, (sending) => get("collections", undefined, sending));
    // The URL always names the collection, so no other can take its place unnoticed.
    if (all?.length && !params.has("id") && !collections.busy)
      return correct(link("collections", { id: all[0].id }));
    const chosen = all?.find(({ id }) => String(id) === params.get("id"));
    const cases =
      chosen &&
      members.want(chosen.id, (sending) => get(`collections/${chosen.id}`, undefined, sending));
    update(list, [all, chosen?.id], () => [all?.map((each) => entry(each, each === chosen))]);
    bar.hidden = !chosen;
    update(bar, chosen ?? null, () => (chosen ? controls(chosen) : []));
    const broken = [collections, ...(chosen ? [members] : [])].find(({ error }) => error);
    update(message, [broken?.error, all?.length, !chosen, cases?.length, collections.busy], () => {
      if (broken) return [failure(broken.error, broken.again)];
      if (!all || (chosen ? !cases : collections.busy)) return [loading("Loading…")];
      if (!all.length)
        return [
          notice(
            "No collections yet",
            archive.read_only ? "None has been shared." : HOW,
            browseButton(),
          ),
        ];
      if (!chosen) return [notice("That collection is gone", "Choose another from the list.")];
      return [!cases?.length && notice("No cases yet", HOW, browseButton())];
    });
    const same = shown.collection === chosen?.id ? shown.rows : [];
    // A case that someone has taken out stays for as long as its note is being written.
    const items = [...(cases ?? [])];
    for (const [index, row] of same.entries())
      if (row.isInUse() && !items.some(({ id }) => id === row.item.id))
        items.splice(index, 0, row.item);
    const keyOf = (/** @type {Hit} */ { id, fields }) => [chosen?.id, id, fields[labelField]];
    const rows = kept(cards, items, keyOf, (item) =>
      caseCard(/** @type {Collection} */ (chosen).id, item),
    );
    for (const [index, item] of items.entries()) rows[index].show((rows[index].item = item));
    fill(
      cards,
      rows.map(({ element }) => element),
    );
    message.hidden = rows.length > 0;
    shown = { collection: chosen?.id, rows };
  }

  return { element: h("div", { class: "screen sided" }, list, content), show, key: moveFocus };
}

/** @type {(collection: Collection, isChosen: boolean) => HTMLElement} */
const entry = ({ id, name, size, shared }, isChosen) =>
  h(
    "a",
    { href: link("collections", { id }), "aria-current": isChosen },
    h("span", { class: "grow" }, name),
    !shared && h("span", { class: "pill" }, "private"),
    h("span", { class: "quiet" }, size),
  );

/** @param {Collection} collection */
function controls(collection) {
  const { id, name, size, shared, owner } = collection;
  const path = /** @type {const} */ (`collections/${id}`);
  const about = { href: link("collections", { id }), aside: true };
  const share = () =>
    edit({
      ...about,
      name: shared ? `making ${name} private` : `sharing ${name}`,
      run: (send) => send("PATCH", path, { shared: !shared }),
    });
  const rename = () =>
    ask(
      "Rename the collection",
      labelled("Name", input("Name", { value: name, required: true })),
      "Rename",
      ({ Name }) =>
        edit({
          ...about,
          name: `renaming ${name} to ${Name}`,
          run: (send) => send("PATCH", path, { name: Name }),
        }),
    );
  const remove = () =>
    ask(
      `Delete ${name}?`,
      h("p", {}, "Its notes are deleted too. Its images stay in the archive."),
      "Delete",
      () => edit({ ...about, name: `deleting ${name}`, run: (send) => send("DELETE", path) }),
    );
  const audience = shared ? `shared${owner ? ` by ${owner}` : ""}` : "private";
  const exporting = () =>
    offerExport(`Export ${name}`, `${path}/export`, { file: `collection ${id}`, name });
  return [
    h("h2", {}, name),
    h("span", { class: "quiet grow" }, counted(size, "case"), archive.user && ` · ${audience}`),
    !archive.read_only && [
      archive.user &&
        archive.user === owner &&
        button(shared ? "Make private" : "Share", share, { class: "bare" }),
      button("Rename", rename, { class: "bare" }),
      button("Delete", remove, { class: "bare" }),
    ],
    button("Export", exporting, { icon: "download" }),
    !archive.read_only &&
      size > 0 &&
      button("Publish", () => offerToPublish(collection), {
        class: "primary",
        title: "As a teaching set",
      }),
  ];
}

/**
 * @param {number} collection
 * @param {Hit} item
 * @returns {{element: HTMLElement, item: Hit, show: (item: Hit) => void, isInUse: () => boolean}}
 */
function caseCard(collection, item) {
  if (archive.read_only) {
    const note = h("p", { class: "note" });
    return {
      item,
      isInUse: () => false,
      element: card(item, { footer: note }),
      show: ({ details }) => update(note, details.note, () => [details.note]),
    };
  }
  const path = /** @type {const} */ (`collections/${collection}/images/${item.id}`);
  const about = { href: link("collections", { id: collection }), aside: true };
  const box = h("textarea", {
    rows: 4,
    maxlength: LONGEST_NOTE,
    placeholder: "Add a note",
    "aria-label": `Note on image ${item.id}`,
  });
  const note = savedText(
    box,
    path,
    () => ({ ...about, name: `the note on ${placeOf(item)}` }),
    (send, text, was) => send("PUT", path, { note: text, was }),
  );
  const takeOut = () =>
    edit({ ...about, name: `taking out ${placeOf(item)}`, run: (send) => send("DELETE", path) });
  const warning = h("p", {}, "Its note is deleted. The image stays in the archive.");
  const confirm = () =>
    box.value ? ask("Take this case out?", warning, "Take out", takeOut) : takeOut();
  return {
    element: card(item, {
      footer: [note.element, iconButton("close", `Take out image ${item.id}`, confirm)],
    }),
    item,
    isInUse: note.isInUse,
    show: (stored) => note.show(stored.details.note ?? "", stored),
  };
}

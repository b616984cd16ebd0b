/** @import { Hit, Collection, Screen } from "../types.js" */
import { link } from "../address.js";
import { get, send, turns } from "../api.js";
import { archive, refresh } from "../archive.js";
import { card, moveFocus } from "../ui/card.js";
import { button, iconButton, input, labelled } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";
import { offerExport } from "../ui/export.js";
import { ask, failure, notice, toast } from "../ui/notices.js";
import { offerToPublish } from "../ui/publish.js";

const HOW = "Search with any image, then press the bookmark under the query or under a hit.";

/** @returns {Screen} */
export function collectionsScreen() {
  const list = h("nav", { class: "collections", "aria-label": "Collections" });
  const content = h("section");
  const turn = turns();
  let shown = "";

  /** @param {URLSearchParams} params */
  async function show(params) {
    // Indexing brings this about by itself, and must not cost a note that is being typed.
    if (location.hash === shown && document.activeElement instanceof HTMLTextAreaElement) return;
    shown = location.hash;
    const isLatest = turn();
    try {
      /** @type {Collection[]} */
      const all = await get("collections");
      const chosen = all.find(({ id }) => String(id) === params.get("id")) ?? all.at(0);
      /** @type {Hit[]} */
      const cases = chosen ? await get(`collections/${chosen.id}`) : [];
      if (!isLatest()) return;
      fill(
        list,
        all.map(({ id, name, size, shared }) =>
          h(
            "a",
            { href: link("collections", { id }), "aria-current": id === chosen?.id },
            h("span", { class: "grow" }, name),
            !shared && h("span", { class: "pill" }, "private"),
            h("span", { class: "quiet" }, size),
          ),
        ),
      );
      if (!chosen)
        return fill(
          content,
          notice("No collections yet", archive.read_only ? "None has been shared." : HOW),
        );
      const cards = cases.map((item) => caseCard(chosen, item));
      fill(
        content,
        bar(chosen),
        h("div", { class: "cards noted" }, cards, !cases.length && notice("No cases yet", HOW)),
      );
    } catch (error) {
      if (isLatest()) fill(content, failure(error));
    }
  }

  return { element: h("div", { class: "screen sided" }, list, content), show, key: moveFocus };
}

/** @param {Collection} collection */
function bar(collection) {
  const { id, name, size, shared, owner } = collection;
  const path = `collections/${id}`;
  const share = () => send("PATCH", path, { shared: !shared }).then(refresh);
  const audience = shared ? `shared${owner ? ` by ${owner}` : ""}` : "private";
  const rename = () =>
    ask(
      "Rename the collection",
      labelled("Name", input("Name", { value: name, required: true })),
      "Rename",
      ({ Name }) => send("PATCH", path, { name: Name }).then(refresh),
    );
  const remove = () =>
    ask(
      `Delete ${name}?`,
      h("p", {}, "Its notes are deleted too. Its images stay in the archive."),
      "Delete",
      () => send("DELETE", path).then(refresh),
    );
  return h(
    "div",
    { class: "bar" },
    h("h2", {}, name),
    h("span", { class: "quiet grow" }, counted(size, "case"), archive.user && ` · ${audience}`),
    !archive.read_only && [
      archive.user &&
        archive.user === owner &&
        button(shared ? "Make private" : "Share", share, { class: "bare" }),
      button("Rename", rename, { class: "bare" }),
      button("Delete", remove, { class: "bare" }),
    ],
    button("Export", () => offerExport(`Export ${name}`, `${path}/export`), { icon: "download" }),
    !archive.read_only &&
      size > 0 &&
      button("Publish", () => offerToPublish(collection), { title: "As a teaching set" }),
  );
}

/**
 * @param {Collection} collection
 * @param {Hit} item
 */
function caseCard(collection, item) {
  const path = `collections/${collection.id}/images/${item.id}`;
  if (archive.read_only)
    return card(item, { footer: h("p", { class: "note" }, item.details.note) });
  const note = h(
    "textarea",
    { rows: 4, placeholder: "Add a note", "aria-label": `Note on image ${item.id}` },
    item.details.note,
  );
  note.addEventListener("change", () =>
    send("PUT", path, { note: note.value }).then(() => toast("The note is saved.")),
  );
  const takeOut = () => send("DELETE", path).then(refresh);
  const warning = h("p", {}, "Its note is deleted. The image stays in the archive.");
  const confirm = () =>
    note.value ? ask("Take this case out?", warning, "Take out", takeOut) : takeOut();
  return card(item, { footer: [note, iconButton("close", `Take out image ${item.id}`, confirm)] });
}

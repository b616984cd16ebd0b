// The archive as a whole: what it holds, indexing, learned metrics, export and erasure.

/** @import { Body, Indexed, Metric, Screen } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
import { get, params, Refusal } from "../api.js";
import { archive, classFields, indexing, labelField } from "../archive.js";
import { edit } from "../edits.js";
import { Remote } from "../remote.js";
import { button, input, labelled, select } from "../ui/controls.js";
import { counted, fill, h, kept } from "../ui/dom.js";
import { download } from "../ui/files.js";
import { equals } from "../ui/filters.js";
import { agreed, ask, failure, toast } from "../ui/notices.js";
import { segmentButton } from "../ui/segment.js";

/** How many of the files that were left out the server lists. */
const LISTED = 100;
/** Whether the list of files is open. Its panel is made anew as indexing goes on. */
let isListOpen = false;

/** @returns {Screen} */
export function upkeepScreen() {
  const panels = h("div");
  /** @type {Remote<[Metric[], false | {count: number}]>} */
  const remote = new Remote("archive");

  function show() {
    const fetch = () => Promise.all([get("metrics"), isAdmin() && get("erasures")]);
    const [metrics, erased] = remote.want(null, fetch) ?? [];
    const { error } = remote;
    /** @type {[inputs: unknown, make: () => HTMLElement | false | undefined][]} */
    const parts = [
      [archive, contents],
      [indexing, () => sources(indexing)],
      [error, () => !!error && failure(error, remote.again)],
      [[metrics, classFields(), labelField], () => metrics && learning(metrics)],
      [null, () => !archive.read_only && segmenting()],
      [null, () => isAdmin() && exporting()],
      [erased, () => erased && erasures(erased.count)],
    ];
    fill(
      panels,
      kept(
        panels,
        parts,
        ([inputs], index) => [index, inputs],
        ([, make]) => make(),
      ),
    );
  }

  return { element: h("div", { class: "screen upkeep" }, panels), show };
}

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
const panel = (title, ...children) =>
  h("section", { "aria-label": title }, h("h2", {}, title), ...children);

function contents() {
  const regions = Object.values(archive.regions).reduce((sum, count) => sum + count, 0);
  const counts = {
    Patients: archive.patients,
    Series: archive.series,
    Images: archive.images,
    Regions: regions,
  };
  const figures = Object.entries(counts).map(([name, count]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, count.toLocaleString("en"))),
  );
  const size = `${Math.ceil(archive.bytes / 1e6).toLocaleString("en")} MB`;
  return panel(
    archive.name,
    h("dl", { class: "figures" }, figures),
    h("p", { class: "quiet" }, [size, archive.encoder].filter(Boolean).join(" · ")),
  );
}

const isAdmin = () => !archive.read_only && archive.role === "admin";

/** @param {Indexed} indexed */
function sources(indexed) {
  const { sources, running, images, skipped, failed, problems, error, dicom_port: port } = indexed;
  if (!sources.length && port === null) {
    const advice =
      "The page can read only what the server was started with. To add a folder or a PACS, run likecase serve FOLDER, or likecase add.";
    return panel("Sources", h("p", { class: "quiet" }, advice));
  }
  const outcome = `Added ${counted(images, "image")}; ${counted(skipped, "file")} skipped, ${failed} failed.`;
  const fromPacs = sources.some((source) => /^(https?:|dicom[:+])/.test(source));
  return panel(
    "Sources",
    sources.map((source) => h("p", { class: "path" }, source)),
    h(
      "p",
      { class: error ? "problem" : "quiet" },
      running ? "Indexing. What is in can be searched already." : (error ?? outcome),
    ),
    h("p", { class: "quiet" }, routine(indexed)),
    problems.length > 0 && leftOut(problems, skipped + failed),
    isAdmin() &&
      sources.length > 0 &&
      button("Look for new images", fromPacs ? askPacs : () => index({}), { disabled: running }),
  );
}

/** @type {(lines: string[], count: number) => HTMLElement} */
function leftOut(lines, count) {
  const all = button(
    "Download the whole list",
    () => download("indexing/left-out", "left-out.csv"),
    { icon: "download" },
  );
  /** @type {HTMLDetailsElement} */
  const element = h(
    "details",
    { open: isListOpen, ontoggle: () => (isListOpen = element.open) },
    h("summary", {}, `Files that were left out (${count.toLocaleString("en")})`),
    count > LISTED &&
      h("div", { class: "row" }, h("p", {}, `These are the first ${LISTED}.`), isAdmin() && all),
    lines.map((line) => h("p", { class: "path quiet" }, line)),
  );
  return element;
}

/** @param {Indexed} indexed */
function routine({ sources, every, last_round: last, added, dicom_port: port, received, refused }) {
  const sentences = [
    sources.length && every && `The server looks for changes every ${counted(every, "second")}.`,
    last && `It was last in step at ${new Date(1000 * last).toLocaleString()}.`,
    port !== null &&
      `It receives as LIKECASE on port ${port}: ${counted(received, "object")} taken, ${refused} refused.`,
    `It has added ${counted(added, "image")} since it started.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

/** @param {number} count */
function erasures(count) {
  const id = () => labelled("Patient id", input("Patient id", { required: true }));
  const warning =
    "Their images, labels, drawings and notes are erased, and cannot be brought back by Undo. They stay out until they are readmitted.";
  const erase = () =>
    ask("Erase a patient", [id(), h("p", {}, warning)], "Erase", async (answers) => {
      const where = [equals("patient", answers["Patient id"].trim())];
      const isHeld = "patient" in archive.fields && (await get("totals", { where })).images > 0;
      const question = "Check how it is spelt. If it is right, it can be kept out from now on.";
      if (!isHeld && !(await agreed("No image has that patient id", question, "Keep it out")))
        throw new Refusal("Nothing was erased.");
      await edit({
        name: "erasing a patient",
        long: true,
        async run(send) {
          const erased = await send("POST", "remove", { where });
          toast(`Erased ${counted(erased.count, "image")}. That id now stays out.`);
        },
      });
    });
  const readmit = () =>
    ask("Readmit a patient", id(), "Readmit", (answers) =>
      edit({
        name: "readmitting a patient",
        async run(send) {
          await send("POST", "readmit", { patient: answers["Patient id"].trim() });
          toast("Readmitted. The next sync brings their images in.");
        },
      }),
    );
  return panel(
    "Erased patients",
    h(
      "p",
      { class: "quiet" },
      `Kept out of every add, sync and reception: ${counted(count, "patient")}. The archive does not hold their ids, so it cannot list them.`,
    ),
    h(
      "div",
      { class: "row" },
      button("Erase a patient", erase),
      button("Readmit a patient", readmit, { disabled: !count }),
    ),
  );
}

function askPacs() {
  const content = [
    labelled("Modality", input("Modality", { placeholder: "Any, or such as CT" })),
    ...["Since", "Until"].map((name) => labelled(name, input(name, { type: "date" }))),
  ];
  ask("Ask the PACS", content, "Add what is new", ({ Modality, Since, Until }) =>
    index({ modality: Modality || null, since: Since || null, until: Until || null }),
  );
}

/** @param {Body<"POST", "indexing">} narrowed */
const index = (narrowed) =>
  edit({
    name: "looking for new images",
    aside: true,
    run: (send) => send("POST", "indexing", narrowed),
  });

/** @param {Metric[]} metrics */
function learning(metrics) {
  // A field with a value for nearly every image has no classes to learn.
  const fields = classFields().filter((name) => archive.fields[name] <= archive.images / 2);
  let field = fields.includes(labelField) ? labelField : fields[0];
  /** @param {string} name */
  const learn = (name) =>
    edit({
      name: `learning ${name}`,
      long: true,
      async run(send) {
        await send("POST", "metrics", { field: name });
        toast(`Learned ${name}. Choose it under Learned in a search.`);
      },
    });
  /** @param {Metric} metric */
  function row({ field: name, stale, summary }) {
    /** @type {string} */
    const path = `metrics?${params({ field: name })}`;
    const forget = () =>
      ask(
        `Delete the metric for ${name}?`,
        h("p", {}, "The labels stay, so it can be learned again."),
        "Delete",
        () =>
          edit({ name: `deleting the metric for ${name}`, run: (send) => send("DELETE", path) }),
      );
    return h(
      "div",
      { class: "row learned" },
      h("p", { class: stale ? "metric stale grow" : "metric grow" }, summary),
      !archive.read_only &&
        button("Delete", forget, { "aria-label": `Delete the metric for ${name}` }),
    );
  }
  const purpose =
    "A metric that is fitted to a field's labels ranks the cases that share the query's label first.";
  return panel(
    "Learned metrics",
    h("p", { class: "quiet" }, purpose, !field && " No field here has labels to learn from yet."),
    metrics.map(row),
    field &&
      !archive.read_only &&
      h(
        "div",
        { class: "row" },
        select("Field", fields, field, (name) => (field = name)),
        button("Learn", () => learn(field)),
      ),
  );
}

const segmenting = () =>
  panel(
    "Regions for the shape method",
    h(
      "p",
      { class: "quiet" },
      "Shape compares the regions that are found in each image. Drawn and corrected ones are left alone.",
    ),
    segmentButton(),
  );

function exporting() {
  const content = [
    select("Table", ["CSV", "Parquet"], "CSV"),
    labelled("Filter", input("Filter", { placeholder: "All images, or such as modality=MR" })),
  ];
  const offer = () =>
    ask("Export with paths and patient ids", content, "Export", ({ Table, Filter }) =>
      download(
        `export?${params({ parquet: Table === "Parquet", where: Filter })}`,
        "likecase-export.zip",
      ),
    );
  return panel(
    "Export",
    h(
      "p",
      { class: "quiet" },
      "Fields, vectors and masks as a zip, with a case table that likecase add reads back. It has paths and patient ids.",
    ),
    button("Export the archive", offer, { icon: "download" }),
  );
}

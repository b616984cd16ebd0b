// The archive as a whole: what it holds, indexing, learned metrics, export and erasure.

/** @import { Indexed, Metric, Screen } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
import { get, params, post } from "../api.js";
import { archive, labelField, refresh } from "../archive.js";
import { button, input, labelled, select } from "../ui/controls.js";
import { counted, fill, h } from "../ui/dom.js";
import { download } from "../ui/files.js";
import { watchIndexing } from "../ui/header.js";
import { ask, failure, toast } from "../ui/notices.js";

/** @returns {Screen} */
export function upkeepScreen() {
  const element = h("div", { class: "screen upkeep" });

  async function show() {
    try {
      const [indexed, metrics, erased] = await Promise.all([
        get("indexing"),
        get("metrics"),
        isAdmin() && get("erasures"),
      ]);
      fill(
        element,
        h(
          "div",
          {},
          contents(),
          sources(indexed),
          learning(metrics),
          isAdmin() && exporting(),
          erased && erasures(erased.count),
        ),
      );
    } catch (error) {
      fill(element, failure(error));
    }
  }

  return { element, show };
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
    problems.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, "Files that were left out"),
        problems.map((line) => h("p", { class: "path quiet" }, line)),
      ),
    isAdmin() &&
      sources.length > 0 &&
      button("Look for new images", fromPacs ? askPacs : () => index({}), { disabled: running }),
  );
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
      const quoted = `"${answers["Patient id"].trim().replaceAll('"', '""')}"`;
      const erased = await post("remove", { where: [`patient=${quoted}`] });
      toast(`Erased ${counted(erased.count, "image")}. That id now stays out.`);
      await refresh();
    });
  const readmit = () =>
    ask("Readmit a patient", id(), "Readmit", async (answers) => {
      await post("readmit", { patient: answers["Patient id"].trim() });
      toast("Readmitted. The next sync brings their images in.");
      await refresh();
    });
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

/** @param {object} narrowed */
async function index(narrowed) {
  await post("indexing", narrowed);
  await refresh();
  watchIndexing();
}

/** @param {Metric[]} metrics */
function learning(metrics) {
  let field = labelField || Object.keys(archive.fields)[0];
  const learn = async () => {
    await post("metrics", { field });
    toast(`Learned ${field}. Choose it under Learned in a search.`);
    await refresh();
  };
  return panel(
    "Learned metrics",
    h(
      "p",
      { class: "quiet" },
      "A metric that is fitted to a field's labels ranks the cases that share the query's label first.",
    ),
    metrics.map((metric) =>
      h("p", { class: metric.stale ? "metric stale" : "metric" }, metric.summary),
    ),
    field &&
      !archive.read_only &&
      h(
        "div",
        { class: "row" },
        select("Field", Object.keys(archive.fields), field, (name) => (field = name)),
        button("Learn", learn),
      ),
  );
}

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

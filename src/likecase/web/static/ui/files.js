// Files on their way in, to search with, and on their way out.

/** @import { Upload } from "../types.js" */
/** @import { Choice } from "./controls.js" */
import { post, Refusal, request, turns } from "../api.js";
import { archive } from "../archive.js";
import { Search } from "../search/state.js";
import { select } from "./controls.js";
import { counted, h } from "./dom.js";
import { ask, loading, messageOf } from "./notices.js";

/** Of several files in quick succession, the last is the query. */
const turn = turns();

/**
 * The server is never told a file's name, so the tab keeps it.
 * @param {string} upload
 */
export const nameOfUpload = (upload) => sessionStorage.getItem(upload) ?? "Your file";

export function acceptDrops() {
  const { classList } = document.body;
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    classList.add("dropping");
  });
  addEventListener("dragleave", (event) => event.relatedTarget || classList.remove("dropping"));
  addEventListener("drop", (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    classList.remove("dropping");
    searchWith(event.dataTransfer.files);
  });
}

export const chooseFile = () => choose(searchWith);

export const chooseMask = () =>
  choose(async (files) => {
    const search = Search.now;
    const sent = await upload("masks", files);
    if (sent) search.about({ ...search.source, mask: sent.mask }).go();
  });

/** @param {(files: FileList) => unknown} use */
function choose(use) {
  const chooser = h("input", { type: "file" });
  chooser.addEventListener("change", () => chooser.files && use(chooser.files));
  chooser.click();
}

/** @param {FileList} files */
async function searchWith(files) {
  const name = files[0].name;
  /** @type {Upload | null} */
  const sent = await upload("uploads", files);
  if (!sent) return;
  /** @param {Upload} chosen */
  const open = ({ upload, frames }) => {
    sessionStorage.setItem(upload, name);
    Search.now.about({ upload, series: frames > 1 ? 1 : null, patients: null }).go();
  };
  if (sent.series.length < 2) return open(sent);
  /** @type {Choice[]} */
  const choices = sent.series.map(({ number, description, frames }) => [
    String(number),
    `${number}: ${description} (${counted(frames, "image")})`,
  ]);
  if (sent.series.every(({ frames }) => frames === 1))
    choices.unshift(["all", "All of them, as the slices of one scan"]);
  const title = `${name} holds ${sent.series.length} series`;
  ask(title, select("Series", choices, null), "Search", async ({ Series: pick }) =>
    open(await post(`uploads/${sent.upload}/series/${pick}`, {})),
  );
}

/**
 * Returns the server's reply, or null if the user has gone on to something else.
 * @param {string} path
 * @param {FileList} files
 */
async function upload(path, files) {
  const [file, signal] = [files[0], turn()];
  if (files.length > 1) throw new Refusal("Drop one file at a time. Zip a series first.");
  if (file.size > archive.max_upload_mib * 2 ** 20) {
    throw new Refusal(
      `${file.name} is past the limit of ${archive.max_upload_mib} MiB for an upload.`,
    );
  }
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Refusal(`${file.name} is not a file. Zip a folder first.`);
    });
  // While this is open, no other search can be begun, which the file would then replace.
  const dialog = ask(`Reading ${file.name}`, loading("It is not added to the archive."));
  const [cancelled, close] = [new AbortController(), () => dialog.close()];
  dialog.addEventListener("close", () => cancelled.abort());
  signal.addEventListener("abort", close);
  addEventListener("hashchange", close, { signal: cancelled.signal });
  try {
    const sent = signal.aborted ? null : await post(path, file, { signal: cancelled.signal });
    return dialog.open ? sent : null;
  } catch (error) {
    if (!dialog.open) return null;
    throw new Refusal(`With ${file.name}: ${messageOf(error)}`);
  } finally {
    close();
  }
}

/**
 * @param {string} path
 * @param {string} name
 * @param {object} [body]
 */
export async function download(path, name, body) {
  const response = await request(body ? "POST" : "GET", path, body);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

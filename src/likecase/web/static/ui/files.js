// Files on their way in, to search with, and on their way out.

/** @import { Upload } from "../types.js" */
/** @import { Choice } from "./controls.js" */
import { change, link } from "../address.js";
import { post, Refusal, request } from "../api.js";
import { archive } from "../archive.js";
import { select } from "./controls.js";
import { counted, h } from "./dom.js";
import { ask, toast } from "./notices.js";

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
    const { mask } = await upload("masks", files);
    change({ mask, box: null, outline: null, region: null, like: null, unlike: null, hit: null });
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
  /** @type {Upload} */
  const sent = await upload("uploads", files);
  /** @param {Upload} chosen */
  const open = ({ upload, frames }) => {
    toast(`Searching with ${name}. It is not added to the archive.`);
    location.assign(link("search", { upload, series: frames > 1 ? 1 : null }));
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
 * @param {string} path
 * @param {FileList} files
 */
async function upload(path, files) {
  const [file] = files;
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
  document.body.classList.add("reading");
  return post(path, file).finally(() => document.body.classList.remove("reading"));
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

// The viewer of a teaching set. It is a classic script, since modules do not load from a file.
"use strict";

const PRESETS = {
  "Soft tissue": [400, 40],
  Lung: [1500, -600],
  Bone: [1800, 400],
  Brain: [80, 40],
  Liver: [150, 60],
};
const HELD_SLICES = 64;
const LONG_TEXT = 40;

const $ = (id) => document.getElementById(id);
const cases = JSON.parse($("cases").textContent);
const canvas = document.querySelector("canvas");
const overlay = document.querySelector("svg");
const slices = new Map();
const arriving = new Map();
let shown, series, index, slice, look;
let marked = false;
let revealed = false;

/** Each slice's script calls this. */
window.likecaseSlice = (name, packed) => arriving.get(name)?.(packed);

function load(name) {
  const loading = slices.get(name) ?? fetched(name).then(unpacked);
  slices.delete(name);
  slices.set(name, loading);
  if (slices.size > HELD_SLICES) slices.delete(slices.keys().next().value);
  return loading;
}

function fetched(name) {
  const script = document.createElement("script");
  return new Promise((resolve, reject) => {
    arriving.set(name, resolve);
    script.onerror = () => reject(new Error("A slice is missing. Unpack or copy the whole folder."));
    script.src = `slices/${name}.js`;
    document.head.append(script);
  }).finally(() => script.remove());
}

/** The data are deflated differences from the pixel before: all low bytes, then all high ones. */
async function unpacked({ data, ...layout }) {
  const deflated = new Blob([Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0))]);
  const stream = deflated.stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const steps = new Uint16Array(bytes.length / 2);
  for (let at = 0; at < steps.length; at++)
    steps[at] = bytes[at] + 256 * bytes[steps.length + at] + (steps[at - layout.channels] ?? 0);
  return { ...layout, steps };
}

function openCase() {
  const number = Math.min(Math.max(parseInt(location.hash.slice(1)) || 1, 1), cases.length);
  shown = cases[number - 1];
  marked = revealed = false;
  $("heading").textContent = `Case ${number} of ${cases.length}`;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = String(link.hash === `#${number}`);
  list($("question"), shown.question);
  $("hint").hidden = !shown.series.some(({ marks }) => marks.length);
  $("series").hidden = shown.series.length < 2;
  $("series").replaceChildren(
    ...shown.series.map((each, place) => {
      const button = element("button", `Series ${place + 1}`);
      button.onclick = () => openSeries(each);
      return button;
    }),
  );
  showAnswer();
  openSeries(shown.series[0]);
}

function openSeries(chosen, at = chosen.start) {
  series = chosen;
  look = null;
  shown.series.forEach((each, place) => {
    $("series").children[place].ariaPressed = String(each === chosen);
  });
  $("slice").max = series.slices - 1;
  $("slice").hidden = series.slices < 2;
  goTo(at);
}

async function goTo(wanted) {
  index = $("slice").value = Math.min(Math.max(wanted, 0), series.slices - 1);
  const name = () => `${series.name}-${index + 1}`;
  const asked = name();
  try {
    const loaded = await load(asked);
    if (asked !== name()) return;
    slice = loaded;
    $("problem").textContent = "";
    adjust(look ?? startingLook());
  } catch (error) {
    $("problem").textContent = error.message;
  }
}

function startingLook() {
  const [low, high] = slice.window;
  const [width, level] = slice.hounsfield
    ? PRESETS["Soft tissue"]
    : [high - low || 1, (low + high) / 2];
  return { width, level, invert: false, zoom: 1, x: 0, y: 0 };
}

function adjust(changes) {
  if (!slice) return;
  look = { ...(look ?? startingLook()), ...changes };
  const { rows, columns, channels, steps, low, step, inverted } = slice;
  const gain = (look.invert === inverted ? 255 : -255) / look.width;
  const [scale, offset] = [step * gain, 127.5 + (low - look.level) * gain];
  const picture = new ImageData(columns, rows);
  const { data } = picture;
  const next = channels === 1 ? 0 : 1;
  for (let from = 0, to = 0; from < steps.length; from += channels, to += 4) {
    for (let channel = 0; channel < 3; channel++)
      data[to + channel] = steps[from + channel * next] * scale + offset;
    data[to + 3] = 255;
  }
  Object.assign(canvas, { width: columns, height: rows });
  canvas.getContext("2d").putImageData(picture, 0, 0);
  $("picture").style.setProperty("--aspect", slice.aspect);
  $("picture").style.transform = `translate(${look.x}px, ${look.y}px) scale(${look.zoom})`;
  for (const name of ["width", "level"]) $(name).value = Number(look[name].toPrecision(4));
  $("presets").hidden = !slice.hounsfield;
  $("presets").value =
    Object.keys(PRESETS).find((name) => String(PRESETS[name]) === `${look.width},${look.level}`) ??
    "Preset";
  $("place").value = series.slices > 1 ? `Slice ${index + 1} of ${series.slices}` : "";
  showMarks();
}

function showMarks() {
  $("hint").ariaPressed = String(marked);
  const paths = (marked ? series.marks : [])
    .filter((mark) => mark.slice === index)
    .map(({ rings }) => {
      const path = document.createElementNS(overlay.namespaceURI, "path");
      path.setAttribute("d", rings.map((ring) => `M${ring.join("L")}Z`).join(""));
      return path;
    });
  overlay.replaceChildren(...paths);
}

/** Shows or hides the marks, and goes to the nearest slice that has one. */
function setMarked(wanted) {
  marked = wanted;
  const holder = [series, ...shown.series].find(({ marks }) => marks.length);
  if (!marked || !holder) return showMarks();
  const from = holder === series ? index : holder.start;
  const [nearest] = holder.marks
    .map((mark) => mark.slice)
    .sort((first, second) => Math.abs(first - from) - Math.abs(second - from));
  if (holder === series) goTo(nearest);
  else openSeries(holder, nearest);
}

/** The answer is not in the page until it is asked for, so a search of the page cannot find it. */
function showAnswer() {
  const labels = new Set(shown.series.flatMap(({ marks }) => marks.map(({ label }) => label)));
  labels.delete("");
  const rows = [...(labels.size ? [["marks", [...labels].join(", ")]] : []), ...shown.answer];
  list($("answer"), revealed ? rows : []);
  $("reveal").hidden = !rows.length;
  $("reveal").ariaExpanded = String(revealed);
  $("reveal").textContent = `${revealed ? "Hide" : "Show"} the answer`;
}

function list(parent, rows) {
  const cells = rows.flatMap(([name, value]) => {
    const pair = [element("dt", name), element("dd", value)];
    for (const cell of pair) cell.classList.toggle("long", String(value).length > LONG_TEXT);
    return pair;
  });
  parent.replaceChildren(...cells);
}

const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

$("presets").append(...["Preset", ...Object.keys(PRESETS)].map((name) => new Option(name)));
$("presets").onchange = ({ target }) => {
  const [width, level] = PRESETS[target.value] ?? [look.width, look.level];
  adjust({ width, level });
  $("stage").focus();
};
$("width").onchange = ({ target }) => adjust(target.value > 0 && { width: target.valueAsNumber });
$("level").onchange = ({ target }) => adjust(target.value && { level: target.valueAsNumber });
$("invert").onclick = () => adjust({ invert: !look.invert });
$("reset").onclick = () => adjust(startingLook());
$("slice").oninput = ({ target }) => goTo(target.valueAsNumber);
$("hint").onclick = () => setMarked(!marked);
$("reveal").onclick = () => {
  revealed = !revealed;
  showAnswer();
  setMarked(revealed);
};
$("stage").onwheel = (event) => {
  event.preventDefault();
  const step = Math.sign(event.deltaY);
  if (event.ctrlKey) adjust({ zoom: Math.min(Math.max(look.zoom / 1.15 ** step, 1), 16) });
  else goTo(index + step);
};
$("stage").onpointermove = ({ buttons, shiftKey, movementX, movementY }) => {
  if (!buttons || !look) return;
  if (shiftKey || buttons > 1) return adjust({ x: look.x + movementX, y: look.y + movementY });
  const { width, level } = look;
  adjust({ width: width * 1.005 ** movementX, level: level + (width * movementY) / 400 });
};
onkeydown = (event) => {
  if (event.altKey || event.target.matches("input, select")) return;
  const slices = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const next = cases.indexOf(shown) + { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (slices) goTo(index + slices);
  else if (cases[next]) location.hash = next + 1;
  else return;
  event.preventDefault();
};
onhashchange = openCase;
openCase();

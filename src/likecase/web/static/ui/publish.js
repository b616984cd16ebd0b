// The dialog that shows what a teaching set will hold, and lets a person clear burned-in text.

/** @import { Box, Collection, TeachingSeries, TeachingSet } from "../types.js" */
import { post, thumbnailOf } from "../api.js";
import { edit, saveTyping } from "../edits.js";
import { connect } from "../viewer/input.js";
import { shapeMark } from "../viewer/marks.js";
import { Stack } from "../viewer/stack.js";
import { Viewer } from "../viewer/viewer.js";
import { button, checkbox } from "./controls.js";
import { counted, fill, h } from "./dom.js";
import { fieldPicker } from "./export.js";
import { download } from "./files.js";
import { ask } from "./notices.js";

/** @param {Collection} collection */
export async function offerToPublish({ id, name }) {
  const path = /** @type {const} */ (`collections/${id}/publish`);
  // Reviewing reads every original, so it is done once with all fields, which are picked here.
  const review = () => post(`${path}/review`, { include: ["*"] });
  let teaching = await saveTyping().then(review);
  const picker = fieldPicker(teaching.sent, show);
  const cases = h("ol", { class: "leaving", tabindex: 0, "aria-label": "What will leave" });

  function show() {
    const sent = picker.sent();
    const reviewAgain = async () => {
      teaching = await review();
      show();
    };
    fill(
      cases,
      teaching.cases.map((each) => caseRow(each, sent, reviewAgain)),
    );
  }

  show();
  const caution =
    "Ids, dates, paths and the header's names are taken out of the text, and marked *. Read what " +
    "is left. A face, a tattoo or a rare condition may still identify a person.";
  const content = h(
    "div",
    { class: "publishing" },
    h("div", {}, picker.element, h("p", { class: "quiet" }, caution)),
    cases,
  );
  ask(`Publish ${name}`, content, "Publish", () =>
    download(path, "teaching-set.zip", picker.choices()),
  );
}

/** @type {(each: TeachingSet["cases"][number], sent: string[], changed: () => Promise<void>) => HTMLElement} */
function caseRow({ fields, series, marks }, sent, changed) {
  const labels = [...new Set(Object.values(marks))].filter(Boolean).join(", ");
  const going = series.some(({ held }) => !held);
  const facts = Object.entries({ ...fields, region_label: labels })
    .filter(([name, value]) => going && sent.includes(name) && value !== "")
    .flatMap(([name, value]) => [
      h("dt", {}, name.replaceAll("_", " ")),
      h("dd", { class: "note" }, value),
    ]);
  const rows = series.map((own) => {
    const cleared = own.passed ? ", passed" : own.blanked.length ? ", blanked" : "";
    return h(
      "div",
      { class: "row" },
      h("img", { src: thumbnailOf(own.suspect), alt: "" }),
      h(
        "span",
        { class: own.held ? "grow problem" : "grow" },
        own.held ? `Held back: ${own.held}` : counted(own.images.length, "image") + cleared,
      ),
      own.readable &&
        button("Look", () => inspect(own, changed), { "aria-label": `Look at image ${own.start}` }),
    );
  });
  return h("li", {}, rows, h("dl", { class: "facts" }, facts));
}

/** @type {(series: TeachingSeries, changed: () => Promise<void>) => void} */
function inspect({ images, suspect, text, blanked, passed }, changed) {
  /** @type {Box[]} */
  let boxes = [...blanked];
  const viewer = new Viewer("Series");
  viewer.marks = () => [
    text.map((box) => shapeMark({ box }, "missing dashed")),
    boxes.map((box) => shapeMark({ box }, "blanked")),
  ];
  /** @param {Box[]} chosen */
  const blank = (chosen) => {
    boxes = chosen;
    viewer.sketch = null;
    viewer.remark();
    viewer.draw();
  };
  const { key } = connect(
    viewer,
    () => "box",
    (drawn) => "box" in drawn && drawn.box && blank([...boxes, drawn.box]),
  );
  viewer.element.addEventListener("keydown", (event) => key(event) && event.preventDefault());
  const content = [
    h(
      "p",
      { class: "quiet" },
      "Drag over any name, id or date. Each box is blanked on every slice.",
    ),
    h("div", { class: "stage inspected" }, viewer.element),
    h(
      "div",
      { class: "row" },
      text.length > 0 && button("Blank what was found", () => blank([...boxes, ...text])),
      button("Clear the boxes", () => blank([])),
      checkbox("I looked at every slice, and nothing else in it identifies anyone", passed),
    ),
  ];
  const dialog = ask("Burned-in text", content, "Apply", async (answers) => {
    const clearance = {
      blank: /** @type {[number, number, number, number][]} */ (boxes),
      passed: Object.values(answers).includes("on"),
    };
    await edit({
      name: "clearing burned-in text",
      run: (send) => send("PUT", `images/${suspect}/clearance`, clearance),
    });
    await changed();
  });
  dialog.addEventListener("close", () => viewer.open(null));
  viewer.open(Stack.of(images), images.indexOf(suspect));
}

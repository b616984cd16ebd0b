// The button that finds the regions of the whole archive, for the shape method.

import { archive } from "../archive.js";
import { edit } from "../edits.js";
import { button } from "./controls.js";
import { counted } from "./dom.js";
import { toast } from "./notices.js";

const TEXT = "Find regions in every image";

export function segmentButton() {
  const element = button(TEXT, () =>
    edit({
      name: "finding regions in every image",
      key: "segment",
      long: true,
      async run(send) {
        let reply = await send("POST", "segment/all", {});
        for (; reply.progress; reply = await send("POST", "segment/all", {})) {
          const { done, total } = reply.progress;
          element.textContent = `Finding regions: ${Math.floor((100 * done) / (total || 1))}%`;
        }
        const failed = reply.failed ? ` ${counted(reply.failed, "file")} could not be read.` : "";
        toast(`Found ${counted(reply.count, "region")}.${failed}`, { failed: !!failed });
      },
    }).finally(() => (element.textContent = TEXT)),
  );
  return !archive.read_only && element;
}

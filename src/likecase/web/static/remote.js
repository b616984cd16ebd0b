// Something that a screen needs from the server. A screen says what it wants each time it is drawn,
// and is drawn again when that has come. So no answer can be shown for another question.

/** @import { Sending } from "./api.js" */
import { redraw } from "./address.js";
import { turns } from "./api.js";
import { archive, recoveries } from "./archive.js";
import { counts } from "./edits.js";

/** @template T */
export class Remote {
  /** @type {T | null} The last answer, which may be to an earlier question; see `current`. */
  value = null;
  /** @type {unknown} */
  error = null;
  /** Whether an answer is awaited, to a new question or after a change that the user made. */
  busy = false;

  #follows;
  #turn = turns();
  #asked = { question: "", changes: 0, revision: 0, recoveries: 0 };
  #answered = "";
  #fetching = false;
  /** @type {((sending: Sending) => Promise<T>) | null} */
  #fetch = null;

  /**
   * @param {"archive" | "edits"} [follows] What has it fetched again: any change to the archive, or
   *   those of the user's own that a result depends on.
   */
  constructor(follows) {
    this.#follows = follows;
  }

  /** The answer to the question at hand, once there is one. */
  get current() {
    return this.#answered === this.#asked.question ? this.value : null;
  }

  /**
   * @param {unknown} inputs All that the answer depends on.
   * @param {(sending: Sending) => Promise<T>} fetch
   */
  want(inputs, fetch) {
    const [before, follows] = [this.#asked, this.#follows];
    const now = {
      question: JSON.stringify(inputs),
      changes: follows ? counts[follows === "archive" ? "saved" : "telling"] : 0,
      revision: follows === "archive" ? archive.revision : 0,
      recoveries: follows === "archive" || this.error ? recoveries : before.recoveries,
    };
    const isNew = now.question !== before.question || now.changes !== before.changes;
    const isBehind = now.revision !== before.revision || now.recoveries !== before.recoveries;
    this.#fetch = fetch;
    // While images arrive, a slow answer would otherwise be broken off again and again.
    if (!isNew && (!isBehind || this.#fetching)) return this.current;
    this.#asked = { ...now, recoveries };
    this.busy = isNew || !!this.error;
    this.#load();
    return this.current;
  }

  again = () => {
    this.busy = true;
    this.#load();
    redraw();
  };

  async #load() {
    const [signal, { question }] = [this.#turn(), this.#asked];
    [this.error, this.#fetching] = [null, true];
    try {
      const value = await this.#fetch?.({ signal });
      if (signal.aborted) return;
      [this.value, this.#answered] = [value ?? null, question];
    } catch (error) {
      if (signal.aborted) return;
      // What a screen shows stays while the server is out of reach, since it may be typed in.
      if (this.#follows === "archive" && this.current && !Object(error).status) {
        [this.busy, this.#fetching, this.#asked.revision] = [false, false, -1];
        return; // It is behind, and so is asked for again after the next poll.
      }
      [this.value, this.error] = [null, error];
    }
    this.busy = this.#fetching = false;
    redraw();
  }
}

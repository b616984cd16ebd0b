// The only module that talks to the server.

/** @import { Body, ErrorCode, Known, Query, Reply } from "./types.js" */
/** @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Values */
import { agreed } from "./ui/notices.js";

/**
 * @typedef {object} Sending
 * @property {AbortSignal} [signal]
 * @property {number} [seconds] How long to wait for an answer.
 * @property {string} [key] The server makes a change once, however often it is sent with this.
 * @property {boolean} [asks] Whether to ask before replacing another person's work, or to fail.
 */

/** Browsers send no more than 64 KiB from a page that is closing. */
const LARGEST_PARTING_BODY = 15_000;

/** An error that is expected, and whose message can be shown as it is. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {ErrorCode} [code]
   */
  constructor(message, status = 0, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/**
 * Returns parameters with some values replaced. Empty ones are left out.
 * @param {Values} values
 * @param {URLSearchParams} [base]
 */
export function params(values, base) {
  const result = new URLSearchParams(base);
  for (const [name, value] of Object.entries(values)) {
    result.delete(name);
    for (const each of [value ?? []].flat()) if (each !== "") result.append(name, String(each));
  }
  return result;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {Sending} [sending]
 * @returns {Promise<Response>}
 */
export async function request(method, path, body, sending = {}) {
  const { signal, seconds, key, asks } = sending;
  const json = body && !(body instanceof Blob) ? JSON.stringify(body) : undefined;
  const limits = [signal, seconds && AbortSignal.timeout(1000 * seconds)];
  const response = await fetch(`/api/${path}`, {
    method,
    headers: {
      ...(json && { "content-type": "application/json" }),
      ...(key && { "idempotency-key": key }),
    },
    body: json ?? /** @type {Blob | undefined} */ (body),
    keepalive: !!key && (json?.length ?? 0) < LARGEST_PARTING_BODY,
    signal: AbortSignal.any(limits.filter((limit) => limit instanceof AbortSignal)),
  }).catch((error) => {
    throw new Refusal(
      error.name === "TimeoutError"
        ? `No answer came within ${seconds} seconds.`
        : "The server does not answer. It may be restarting, or have been stopped.",
    );
  });
  if (response.ok) return response;
  const { status } = response;
  const { detail, code, edit } = await response.json().catch(() => ({}));
  const isConflict = status === 409 && edit && asks;
  if (isConflict && (await agreed("Replace another person's work?", `${detail}.`, "Replace"))) {
    const [route, query] = path.split("?");
    const again = params({ replace: edit }, new URLSearchParams(query));
    return request(method, `${route}?${again}`, body, sending);
  }
  throw new Refusal(detail ?? `The server failed (${status}); its log says where.`, status, code);
}

/**
 * @template {string} Path
 * @param {Known<"GET", Path>} path The schema decides which there are, and each one's types.
 * @param {Query<Path>} [values]
 * @param {Sending} [sending]
 * @returns {Promise<Reply<"GET", Path>>}
 */
export async function get(path, values, sending) {
  const query = values ? `?${params(/** @type {Values} */ (values))}` : "";
  return (await request("GET", path + query, undefined, sending)).json();
}

/**
 * Asks with a body. What changes the archive goes through edits.js instead.
 * @template {string} Path
 * @param {Known<"POST", Path>} path
 * @param {Body<"POST", Path>} body
 * @param {Sending} [sending]
 * @returns {Promise<Reply<"POST", Path>>}
 */
export const post = async (path, body, sending) =>
  (await request("POST", path, /** @type {object} */ (body), sending)).json();

/** @param {number} image */
export const thumbnailOf = (image) => `/api/images/${image}/thumbnail`;

/** Returns a function that starts a turn, and returns a signal that the next turn aborts. */
export function turns() {
  let latest = new AbortController();
  return () => {
    latest.abort();
    return (latest = new AbortController()).signal;
  };
}

/** @type {(seconds: number) => Promise<undefined>} */
export const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

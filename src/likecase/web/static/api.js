// The only module that talks to the server.

/** @import { Body, Known, Query, Reply } from "./types.js" */
/** @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Values */
import { agreed } from "./ui/notices.js";

/** An error that is expected, and whose message can be shown as it is. */
export class Refusal extends Error {}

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
 * A change that would replace another person's work is sent again only if the user agrees.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<Response>}
 */
export async function request(method, path, body) {
  const isJson = body && !(body instanceof Blob);
  const response = await fetch(`/api/${path}`, {
    method,
    headers: isJson ? { "content-type": "application/json" } : {},
    body: isJson ? JSON.stringify(body) : /** @type {Blob | undefined} */ (body),
  }).catch(() => {
    throw new Refusal("The server does not answer. It may be restarting, or have been stopped.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  if (response.status === 409 && refusal.edit) {
    if (!(await agreed("Replace another person's work?", `${refusal.detail}.`, "Replace")))
      throw new Refusal("Nothing was changed.");
    const [route, query] = path.split("?");
    const again = params({ replace: refusal.edit }, new URLSearchParams(query));
    return request(method, `${route}?${again}`, body);
  }
  throw new Refusal(
    refusal.detail ?? `The server failed (${response.status}); its log says where.`,
  );
}

/**
 * The schema decides which paths there are, and the types of each one's body and reply.
 * @template {string} Method
 * @template {string} Path
 * @param {Method} method
 * @param {Known<Method, Path>} path
 * @param {Body<Method, Path>} [body]
 * @returns {Promise<Reply<Method, Path>>}
 */
export async function send(method, path, body) {
  const response = await request(method, path, /** @type {object} */ (body));
  return /** @type {any} */ (response.status === 204 ? null : response.json());
}

/**
 * @template {string} Path
 * @param {Known<"GET", Path>} path
 * @param {Query<Path>} [values]
 * @returns {Promise<Reply<"GET", Path>>}
 */
export const get = async (path, values) =>
  (await request("GET", values ? `${path}?${params(/** @type {Values} */ (values))}` : path)).json();

/**
 * @template {string} Path
 * @param {Known<"POST", Path>} path
 * @param {Body<"POST", Path>} body
 */
export const post = (path, body) => send("POST", path, body);

/** @param {number} image */
export const thumbnailOf = (image) => `/api/images/${image}/thumbnail`;

/** Returns a function that starts a turn, and returns a test of whether it is still the latest. */
export function turns() {
  let latest = 0;
  return () => {
    const mine = ++latest;
    return () => mine === latest;
  };
}

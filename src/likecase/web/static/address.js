// All that a screen shows is in the URL's fragment, which browsers never send to a server.

/** @import { Values } from "./api.js" */
import { params } from "./api.js";

export function current() {
  const [, screen, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { screen, params: new URLSearchParams(query) };
}

/** Has the page drawn again from the URL and all that has been fetched. Nothing else draws it. */
export const redraw = () => void dispatchEvent(new Event("redraw"));

/**
 * Puts the URL right, without a step for Back.
 * @param {string} href
 */
export function correct(href) {
  history.replaceState(null, "", href);
  queueMicrotask(redraw);
}

/**
 * @param {string} screen
 * @param {Values} [values]
 * @param {URLSearchParams} [base]
 */
export function link(screen, values = {}, base) {
  const query = String(params(values, base)).replaceAll("%2C", ",");
  return `#${screen}${query && "?"}${query}`;
}

/**
 * Returns a link to this screen with some values changed.
 * @param {Values} values
 */
export const changed = (values) => link(current().screen, values, current().params);

/** @param {Values} values */
export const change = (values) => location.assign(changed(values));

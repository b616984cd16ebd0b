// A colour for each label. They are dealt out in turn, since hashing could give two the same.

/** @import { Value } from "../types.js" */

/** @typedef {[lightness: number, a: number, b: number]} Colour In Oklab, where distance is as seen. */

const CHROMA = 0.13;
const HUES = 60;
/** All read well on the dark ground. */
const CANDIDATES = [0.66, 0.77, 0.88].flatMap((lightness) =>
  Array.from({ length: HUES }, (_, step) => colour(lightness, (360 * step) / HUES)),
);
const FIRST = [colour(0.8, 75), colour(0.77, 185), colour(0.75, 310)];

/** @type {Map<string, Colour>} */
const dealt = new Map();

/** @param {Value[]} values The commonest first. */
export function dealColours(values) {
  dealt.clear();
  for (const value of values) colourOf(value);
}

/** @param {Value} value */
export function colourOf(value) {
  const own = dealt.get(String(value)) ?? FIRST[dealt.size] ?? mostDistinct();
  dealt.set(String(value), own);
  return `oklab(${own.join(" ")})`;
}

function mostDistinct() {
  if (dealt.size >= CANDIDATES.length) return CANDIDATES[(37 * dealt.size) % CANDIDATES.length];
  const taken = [...dealt.values()];
  const gaps = CANDIDATES.map(([l, a, b]) =>
    Math.min(...taken.map((other) => Math.hypot(l - other[0], a - other[1], b - other[2]))),
  );
  return CANDIDATES[gaps.indexOf(Math.max(...gaps))];
}

/** @type {(lightness: number, hue: number) => Colour} */
function colour(lightness, hue) {
  const angle = (hue * Math.PI) / 180;
  return [lightness, CHROMA * Math.cos(angle), CHROMA * Math.sin(angle)];
}

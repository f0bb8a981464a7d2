// The vertical axis of a chart.

import { clamp, formatValue } from "./format.js";

/**
 * @typedef {object} Scale
 * @property {number} top The highest value that fits.
 * @property {(value: number) => number} at From 0 at the bottom to 1 at the top, where higher values stay.
 * @property {Tick[]} ticks
 */

/** Without the unknown ones, and in rising order. @param {Maybe[]} values */
export const ascending = (values) => values.filter((value) => value != null).sort((a, b) => a - b);

/** @param {number[]} sorted @param {number} level */
export const quantile = (sorted, level) => sorted[Math.floor(level * (sorted.length - 1))];

/** @param {number} value @param {Unit} unit */
const tickText = (value, unit) => formatValue(value, unit).replace(/\.0+ |(\.\d)0 /, "$1 ");

/**
 * It fits `body`, and takes in `highest` only if that leaves the body a fair share of the height.
 * @param {number} lowest @param {number} body @param {number} highest @param {Unit} unit
 * @returns {Scale}
 */
export function linearScale(lowest, body, highest, unit) {
  // A steady line must look steady, so the axis spans at least a tenth of its level.
  const span = Math.max(body - lowest, body / 10) || 1;
  const reach = highest <= lowest + 2.5 * span ? Math.max(highest, lowest + span) : lowest + 1.5 * span;
  const margin = (reach - lowest) * 0.1;
  const [bottom, top] = [lowest < 3 * margin ? 0 : lowest - margin, reach + margin];
  const power = 10 ** Math.floor(Math.log10((top - bottom) / 7));
  const step = power * ([1, 2, 5].find((times) => (top - bottom) / (times * power) <= 7) ?? 10);
  const at = (/** @type {number} */ value) => clamp((value - bottom) / (top - bottom), 0, 1);
  const ticks = [];
  for (let count = Math.ceil(bottom / step); count * step <= top; count++) {
    ticks.push({ at: at(count * step), text: tickText(count * step, unit) });
  }
  return { top, at, ticks };
}

/** It takes in everything. @param {number} lowest @param {number} highest @param {Unit} unit @returns {Scale} */
export function logScale(lowest, highest, unit) {
  const top = (highest || 1) * 1.5;
  const bottom = Math.max(lowest / 1.5, top / 1e6);
  const decades = Math.log10(top / bottom);
  const at = (/** @type {number} */ value) => Math.log10(clamp(value, bottom, top) / bottom) / decades;
  const ticks = [];
  for (let power = Math.floor(Math.log10(bottom)); 10 ** power <= top; power++) {
    for (const times of decades > 3 ? [1] : decades > 1 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7]) {
      const value = times * 10 ** power;
      if (value >= bottom && value <= top) ticks.push({ at: at(value), text: tickText(value, unit) });
    }
  }
  return { top, at, ticks };
}

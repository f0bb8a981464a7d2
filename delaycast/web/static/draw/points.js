// The API's documents, turned into the stretches of time that a chart draws, and into words for its readout.

import { formatAge, formatBetween, formatCount, formatShare, formatValue, SECOND } from "./format.js";

/** @typedef {Omit<ChartPoint, "time"> & { start: number, end: number, value: Maybe }} Point */
/** @typedef {Band & { start: number, end: number, length: number }} Expected */

/** Such as "web" or "eth0 in". @param {{ target: string, direction?: Direction }} series */
export const titleText = ({ target, direction }) => (direction ? `${target} ${direction}` : target);

/** A table of columns as a list of rows. @template {object} Row @param {Columns<Row>} columns @returns {Row[]} */
export function rowsOf(columns) {
  const entries = /** @type {[string, unknown[]][]} */ (Object.entries(columns));
  return (entries[0]?.[1] ?? []).map((_, place) => {
    /** @type {Record<string, unknown>} */
    const row = {};
    for (const [name, column] of entries) row[name] = column[place];
    return /** @type {Row} */ (row);
  });
}

/** Each one's `value` is a host's median or a link's mean. @param {Columns<ChartPoint>} columns @param {Unit} unit @returns {Point[]} */
export function pointsOf(columns, unit) {
  return rowsOf(columns).map((point) => {
    const start = Date.parse(point.time);
    const value = unit === "ms" ? point.median : point.mean;
    return { ...point, start, end: start + point.seconds * SECOND, value, min: point.min ?? value };
  });
}

/** @param {Forecast} forecast */
export const isHourly = (forecast) => "history_hours" in forecast;

/**
 * The samples' forecasts as far as they go, and then the hours'. They stay apart, since an hour's band is that of its
 * median or mean, and so is not as wide as a single sample's.
 * @param {Forecast[]} forecasts @param {number} now @returns {Expected[][]}
 */
export function expectedOf(forecasts, now) {
  let reached = now;
  return forecasts.map((one) => {
    const length = one.interval_seconds * SECOND;

    const from = reached;
    const stretches = one.forecasts.map((entry) => {
      const start = Date.parse(entry.time) - (isHourly(one) ? 0 : length);
      return { ...entry, start: Math.max(start, from), end: start + length, length };
    });
    const coming = stretches.filter((stretch) => stretch.end > from && stretch.forecast != null);
    reached = coming.at(-1)?.end ?? reached;
    return coming;
  });
}

/** @param {Point} point @param {Unit} unit @returns {string[]} */
export function describePoint(point, unit) {
  if (point.value == null) return [point.loss ? `all ${formatCount(point.sent)} lost` : "not measured"];
  const value = formatValue(point.value, unit);
  const highest = point.max == null ? "" : `highest ${formatValue(point.max, unit)}`;
  const loss = point.loss ? `${formatShare(point.loss)} lost` : "";
  if (point.resolution) return [value, `imported mean over ${formatAge(point.resolution * SECOND)}`, highest, loss];
  const gap = point.unmeasured ? `${formatAge(point.unmeasured * SECOND)} not measured` : "";
  if (point.sent === 1) return [value, gap];
  if (unit !== "ms") return [`${value} mean`, highest, gap];
  const spread = `90% within ${formatBetween(point.p5, point.p95, unit)}`;
  return [`${value} median`, spread, highest, `${loss || "none lost"} of ${formatCount(point.sent)}`, gap];
}

/** @param {Band} expected @param {Unit} unit */
export const describeBand = (expected, unit) => [
  `${formatValue(expected.forecast, unit)} forecast`,
  `90% within ${formatBetween(expected.lower, expected.upper, unit)}`,
];

// The figures of the range on screen.

import {
  formatAge,
  formatAvailability,
  formatCount,
  formatShare,
  formatSize,
  formatValue,
  SECOND,
} from "../draw/format.js";
import { titleText } from "../draw/points.js";
import { card, heading, table } from "./parts.js";

/** @typedef {[string, (figures: Figures) => string]} Line */

const ms = (/** @type {Maybe} */ value) => formatValue(value, "ms");
const rate = (/** @type {Maybe} */ value) => formatValue(value, "bit/s");

/** @type {Line[]} */
const OF_HOSTS = [
  ["Availability", (one) => formatAvailability(one.availability)],
  [
    "Outages",
    (one) => formatCount(one.outages) + (one.down_seconds ? `, for ${formatAge(one.down_seconds * SECOND)}` : ""),
  ],
  [
    "Loss",
    (one) => (one.sent ? `${formatShare(one.loss)} of ${formatCount(one.sent)}` : formatShare(one.coarse?.loss)),
  ],
  ["Median", (one) => (one.p50 == null && one.coarse ? `${ms(one.coarse.mean)} (mean)` : ms(one.p50))],
  ["95th percentile", (one) => (one.p95 == null && one.coarse ? "only means" : ms(one.p95))],
  ["99th percentile", (one) => ms(one.p99)],
  ["Highest", (one) => ms(one.max ?? one.coarse?.peak)],
  ["Not measured", (one) => formatShare(one.unmeasured)],
];

/** @type {Line[]} */
const OF_LINKS = [
  ["Volume", (one) => formatSize(one.volume_bytes)],
  ["Mean", (one) => rate(one.mean)],
  ["95th percentile", (one) => (one.p95 == null && one.coarse ? "only means" : rate(one.p95))],
  ["Peak", (one) => rate(one.peak ?? one.coarse?.peak)],
  ["Speed", (one) => rate(one.speed)],
  ["Not measured", (one) => formatShare(one.unmeasured)],
];

/**
 * In the order of the series.
 * @param {Ask} ask @param {Described[]} series @param {import("../route.js").Values} asked @param {number} maxAge
 */
export async function figuresOf(ask, series, asked, maxAge) {
  const { targets, interfaces } = await ask("figures", asked, maxAge);
  return series.flatMap((one) => [...targets, ...interfaces].filter((other) => titleText(other) === titleText(one)));
}

/** One for the hosts and one for the interfaces. @param {Figures[]} all @param {string} range */
export function figuresCards(all, range) {
  const several = new Set(all.map((one) => one.target)).size > 1;
  return [OF_HOSTS, OF_LINKS].map((lines) => {
    const some = all.filter((one) => Boolean(one.direction) === (lines === OF_LINKS));
    if (!some.length) return null;
    const headings = some.map((one) => (several ? titleText(one) : (one.direction ?? "")));
    const rows = lines.map(([name, cell]) => [name, ...some.map(cell)]);
    const made = card(heading("In this range", range), table(["", ...headings], rows));
    made.classList.toggle("whole-row", some.length > 2);
    return made;
  });
}

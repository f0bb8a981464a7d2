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
import { ascending } from "../draw/scale.js";
import { card, heading, note, stacked, table } from "./parts.js";

/** @typedef {[string, (figures: Figures) => import("./parts.js").Child]} Line */

const MOST_OF_THE_TIME = 0.99;

const ms = (/** @type {Maybe} */ value) => formatValue(value, "ms");
const rate = (/** @type {Maybe} */ value) => formatValue(value, "bit/s");
const lasting = (/** @type {Maybe} */ seconds) => formatAge((seconds ?? 0) * SECOND);

/** The measured time that availability, outages and percentiles are of. @param {Figures} one */
const detailedSeconds = (one) => one.measured_seconds - one.unknown_seconds - (one.coarse?.seconds ?? 0);

/** @param {Figures} one @param {number} seconds */
const isWhole = (one, seconds) => seconds >= MOST_OF_THE_TIME * one.measured_seconds;

/** A figure that leaves out part of the measured time says how much it is of. @param {Figures} one @param {number} seconds @param {string} text */
const covering = (one, seconds, text) => stacked(text, !isWhole(one, seconds) && `in ${lasting(seconds)} of it`);

/** @param {Figures} one @param {Maybe} value @param {string} text */
const detailed = (one, value, text) => (value == null ? text : covering(one, detailedSeconds(one), text));

/** The 95th percentile to draw across a link's chart, if one is of all of it. @param {Figures | undefined} one */
export function percentileLine(one) {
  if (one && isWhole(one, detailedSeconds(one))) return { p95: one.p95 };
  return one?.approximate && isWhole(one, one.approximate.seconds)
    ? { p95: one.approximate.p95, approximate: true }
    : null;
}

/** @param {Figures} one */
const approximateOf = (one) => (isWhole(one, detailedSeconds(one)) ? null : one.approximate);

/** @param {Figures} one */
function linkPercentile(one) {
  const rough = approximateOf(one);
  if (rough) return covering(one, rough.seconds, `≈ ${rate(rough.p95)}`);
  return one.p95 == null && one.coarse ? "only means" : detailed(one, one.p95, rate(one.p95));
}

/** @param {Figures[]} links */
function percentileNote(links) {
  const longest = Math.max(...links.map((one) => approximateOf(one)?.resolution ?? 0));
  if (longest) return note(`≈ is of means over up to ${lasting(longest)}, and so may be too low.`);
  return (
    links.some((one) => one.p95 != null) && note("The percentile is of five-minute means, the peak of single polls.")
  );
}

/** @param {Figures} one */
function lossOf({ sent, loss, coarse }) {
  if (!sent) return formatShare(coarse?.loss);
  const imported = coarse?.loss != null && `${formatShare(coarse.loss)} in ${lasting(coarse.seconds)} of means`;
  return stacked(`${formatShare(loss)} of ${formatCount(sent)}`, imported);
}

/** @param {Figures} one */
const outagesOf = (one) => formatCount(one.outages) + (one.down_seconds ? `, for ${lasting(one.down_seconds)}` : "");

/** Why a range may have had more incidents than are on record. @param {Figures[]} all */
export function unrecordedNote(all) {
  const longest = (/** @type {(one: Figures) => Maybe} */ of) => Math.max(0, ...all.map((one) => of(one) ?? 0));
  const [averaged, silent] = [longest((one) => one.coarse?.seconds), longest((one) => one.coarse?.silent_seconds)];
  return (
    averaged > 0 &&
    note(
      `For ${lasting(averaged)} there are only imported means, which have no record of incidents.`,
      silent > 0 && ` They show ${lasting(silent)} without any reply.`,
    )
  );
}

/** @type {Line[]} */
const OF_HOSTS = [
  ["Availability", (one) => detailed(one, one.availability, formatAvailability(one.availability))],
  ["Outages", (one) => detailed(one, one.outages, outagesOf(one))],
  ["Loss", lossOf],
  [
    "Median",
    (one) => (one.p50 == null && one.coarse ? `${ms(one.coarse.mean)} (mean)` : detailed(one, one.p50, ms(one.p50))),
  ],
  ["95th percentile", (one) => (one.p95 == null && one.coarse ? "only means" : detailed(one, one.p95, ms(one.p95)))],
  ["99th percentile", (one) => detailed(one, one.p99, ms(one.p99))],
  ["Highest", (one) => ms(ascending([one.max, one.coarse?.peak]).at(-1))],
  ["Not measured", (one) => formatShare(one.unmeasured)],
];

/** @type {Line[]} */
const OF_LINKS = [
  ["Volume", (one) => formatSize(one.volume_bytes)],
  ["Mean", (one) => rate(one.mean)],
  ["95th percentile", linkPercentile],
  ["Peak", (one) => rate(one.peak)],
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
    const meaning = lines === OF_LINKS && percentileNote(some);
    const made = card(heading("In this range", range), table(["", ...headings], rows), meaning);
    made.classList.toggle("whole-row", some.length > 2);
    return made;
  });
}

// The tables under a target's chart: the range's figures, the forecast, and how good forecasts have been.

import { formatMoment } from "../draw/clock.js";
import {
  DAY,
  formatAge,
  formatBetween,
  formatCount,
  formatShare,
  formatSize,
  formatValue,
  HOUR,
  MINUTE,
  SECOND,
} from "../draw/format.js";
import { expectedOf } from "../draw/points.js";
import { serverNow } from "../server.js";
import { note, sentence, stacked, table } from "./parts.js";

/** @typedef {[string, (figures: Figures) => string]} Line */

const ms = (/** @type {Maybe} */ value) => formatValue(value, "ms");
const rate = (/** @type {Maybe} */ value) => formatValue(value, "bit/s");

/** @type {Line[]} */
const OF_HOSTS = [
  ["Availability", (one) => formatShare(one.availability)],
  [
    "Outages",
    (one) => formatCount(one.outages) + (one.down_seconds ? `, for ${formatAge(one.down_seconds * SECOND)}` : ""),
  ],
  [
    "Loss",
    (one) => (one.sent ? `${formatShare(one.loss)} of ${formatCount(one.sent)}` : formatShare(one.coarse?.loss)),
  ],
  ["Median", (one) => (one.p50 == null && one.coarse ? `${ms(one.coarse.mean)} (mean)` : ms(one.p50))],
  ["95th percentile", (one) => ms(one.p95)],
  ["99th percentile", (one) => ms(one.p99)],
  ["Highest", (one) => ms(one.max ?? one.coarse?.peak)],
  ["Not measured", (one) => formatShare(one.unmeasured)],
];

/** @type {Line[]} */
const OF_LINKS = [
  ["Volume", (one) => formatSize(one.volume_bytes)],
  ["Mean", (one) => rate(one.mean)],
  ["95th percentile", (one) => rate(one.p95)],
  ["Peak", (one) => rate(one.peak ?? one.coarse?.peak)],
  ["Speed", (one) => rate(one.speed)],
  ["Not measured", (one) => formatShare(one.unmeasured)],
];

/** @param {Figures[]} all */
export function figuresTables(all) {
  const several = new Set(all.map((one) => one.target)).size > 1;
  const tables = [OF_HOSTS, OF_LINKS].flatMap((lines) => {
    const some = all.filter((one) => Boolean(one.direction) === (lines === OF_LINKS));
    const headings = some.map((one) => [several && one.target, one.direction].filter(Boolean).join(" "));
    return some.length
      ? [
          table(
            ["", ...headings],
            lines.map(([name, cell]) => [name, ...some.map(cell)]),
          ),
        ]
      : [];
  });
  return tables.length ? tables : [note("Nothing was measured.")];
}

/** The forecasts of hours, and of more than a day of them. @param {Forecast[]} made */
function byReach(made) {
  const [day, week] = made.filter((one) => one.interval_seconds === 3600 && "history_hours" in one);
  return { day: /** @type {Forecast | undefined} */ (day), week: /** @type {Forecast | undefined} */ (week) };
}

/** @param {Described[]} own @param {Forecast[][]} made For each series. */
export function forecastTable(own, made) {
  const [{ unit }, now] = [own[0], serverNow()];
  const cell = (/** @type {Band | undefined} */ band) =>
    band && stacked(formatValue(band.forecast, unit), formatBetween(band.lower, band.upper, unit));
  const expected = own.map((_, place) => expectedOf(made[place], now).flat());
  const leads = Object.entries({
    "In 10 seconds": 10 * SECOND,
    "In a minute": MINUTE,
    "In an hour": HOUR,
    "In 6 hours": 6 * HOUR,
    "In a day": DAY - HOUR,
  });
  const rows = leads
    .filter(([, lead]) =>
      lead >= HOUR ? unit === "ms" || lead !== 6 * HOUR : made[0].some((one) => one.interval_seconds * SECOND <= lead),
    )
    .map(([name, lead]) => [
      name,
      ...expected.map((all) => cell(all.find((one) => one.end > now + lead && one.start <= now + lead))),
    ]);
  for (const [name, reach] of /** @type {const} */ ([
    ["Day's peak", "day"],
    ["Week's peak", "week"],
  ])) {
    const peaks = own.map((_, place) => byReach(made[place])[reach]?.peak);
    const when = peaks.map((peak) => peak && formatMoment(Date.parse(peak.time)));
    rows.push([name, ...peaks.map((peak, place) => peak && stacked(cell(peak), when[place]))]);
  }
  const known = rows.filter((row) => row.slice(1).some(Boolean));
  const { day } = byReach(made[0]);
  const reason = made[0].find((one) => one.reason)?.reason;
  const rough =
    day?.warming_up && `The hourly forecast rests on only ${day.history_hours} h of history, so it is rough.`;
  const told = [
    known.length && `Below each is its 90% interval${day?.peak ? ", and below a peak its likeliest hour" : ""}.`,
    reason ? sentence(reason) : rough,
  ];
  return [
    known.length > 0 && table(["", ...own.map((one) => one.direction ?? "")], known),
    note(told.filter(Boolean).join(" ") || "There is no forecast for now."),
  ];
}

/** @param {Described[]} own @param {Forecast[][]} made @param {Chart[]} charts */
export function qualityTable(own, made, charts) {
  const rows = own.flatMap(({ direction, unit }, place) => {
    const { day, week } = byReach(made[place]);
    const scores = Object.entries({
      "Next sample": charts[place].error,
      "Day ahead": day?.error,
      "Week ahead": week?.error,
    });
    return scores.flatMap(([name, score]) => {
      if (!score?.scored || score.mae == null) return [];
      const ratio = score.naive_mae ? score.mae / score.naive_mae : 1;
      const change = Math.round(100 * Math.abs(ratio - 1));
      const verdict = change ? `${change}% ${ratio < 1 ? "better" : "worse"}` : "level";
      const title = stacked(direction ? `${name}, ${direction}` : name, `${formatCount(score.scored)} scored`);
      return [
        [
          title,
          stacked(formatValue(score.mae, unit), verdict),
          formatValue(score.naive_mae, unit),
          formatShare(score.coverage),
        ],
      ];
    });
  });
  if (!rows.length) return [note("No forecast has been scored in this range.")];
  return [
    table(["", "Mean error", "Naive", "In band"], rows),
    note("Naive repeats the last sample, or the same hour of an earlier day. The band should hold 90%."),
  ];
}

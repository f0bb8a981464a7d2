// A target's forecasts, and how good they have been.

import { formatClock, formatMoment } from "../draw/clock.js";
import {
  clamp,
  DAY,
  formatBetween,
  formatCount,
  formatShare,
  formatValue,
  HOUR,
  MINUTE,
  SECOND,
} from "../draw/format.js";
import { expectedOf, isHourly } from "../draw/points.js";
import { ifRefused, named, serverNow } from "../server.js";
import { note, sentence, stacked, table } from "./parts.js";
import { isLive } from "./standing.js";

const MOST_STEPS = 600;
const LEADS = Object.entries({
  "In 10 seconds": 10 * SECOND,
  "In a minute": MINUTE,
  "In an hour": HOUR,
  "In 6 hours": 6 * HOUR,
  "In 23 hours": DAY - HOUR,
});

/** Of its next samples, its next day and, for an interface, its next week. @param {Ask} ask @param {Described} series @param {boolean} running */
export function forecastsOf(ask, series, running) {
  const interval = series.interval_seconds * SECOND;
  const horizon = `${Math.floor(clamp(HOUR, interval, MOST_STEPS * interval))}ms`;
  const hours = series.direction ? [{ day_ahead: 1 }, { days: 7 }] : [{ day_ahead: 1 }];
  const asked = hours.map((question) => ask("forecast", { ...named(series), ...question }, MINUTE));
  if (running && isLive(series)) asked.unshift(ask("forecast", { ...named(series), horizon }));
  const none = ifRefused((reason) => /** @type {Forecast} */ ({ forecasts: [], interval_seconds: 0, reason }));
  return Promise.all(asked.map((answer) => answer.catch(none)));
}

/** Forecasts start now or, for a history that ended long ago, at its end. @param {Forecast[]} forecasts */
export function originOf(forecasts) {
  const first = Date.parse(forecasts.find(isHourly)?.forecasts[0]?.time ?? "");
  return first < serverNow() - 2 * HOUR ? first : serverNow();
}

/** @param {NonNullable<Forecast["peak"]>} peak */
const hourOf = ({ time, timing }) => timing === "regular" && formatMoment(Date.parse(time));

/** @param {Forecast} day */
function doubtOf({ coarse, warming_up, history_hours }) {
  if (coarse) return ", and rough: most of the history is means too long to show the shape of a day, or a peak";
  return warming_up ? `, and rough, with at most ${history_hours} h of history` : "";
}

/** Each stretch that stands out, with its slowest hour. @param {Forecast | undefined} day @param {(band: Band) => import("./parts.js").Child} cell */
function slowestRows(day, cell) {
  return (day?.worst ?? []).map(({ start, end }) => {
    const hours = day?.forecasts.filter(({ time }) => start <= time && time < end) ?? [];
    const slowest = hours.reduce((one, other) => ((other.forecast ?? 0) > (one.forecast ?? 0) ? other : one));
    const [from, to] = [formatMoment(Date.parse(start)), formatClock(Date.parse(end))];
    return [stacked("Worst hours", `${from} to ${to}`), cell(slowest)];
  });
}

/** @param {Described[]} own @param {Forecast[][]} forecasts For each series. */
export function forecastTable(own, forecasts) {
  const [{ unit }, now] = [own[0], originOf(forecasts[0])];
  const made = forecasts.slice(0, own.length);
  const cell = (/** @type {Band | undefined} */ band) =>
    band && stacked(formatValue(band.forecast, unit), formatBetween(band.lower, band.upper, unit));
  const expected = made.map((some) => expectedOf(some, now).flat());
  /** @type {import("./parts.js").Child[][]} */
  const rows = LEADS.map(([name, lead]) => {
    // An hour's median says little about the next minute.
    const fits = (/** @type {(typeof expected)[0][0]} */ one) =>
      one.start <= now + lead && now + lead < one.end && one.length <= lead;
    return [name, ...expected.map((all) => cell(all.find(fits)))];
  });
  const day = made[0].find(isHourly);
  for (const [place, name] of ["Day's peak", "Week's peak"].entries()) {
    const peaks = made.map((some) => some.filter(isHourly)[place]?.peak);
    rows.push([name, ...peaks.map((peak) => peak?.forecast != null && stacked(cell(peak), hourOf(peak)))]);
  }
  rows.push(...slowestRows(day, cell));
  const known = rows.filter((row) => row.slice(1).some(Boolean));
  const reason = made[0].find((one) => one.reason)?.reason;
  if (!known.length) return [note(sentence(reason ?? "there is none until a value has been measured"))];
  return [
    table(["", ...own.map((one) => one.direction ?? "")], known),
    note(
      now < serverNow() - HOUR && `It is made from the end of the history, ${formatMoment(now)}. `,
      `Under each is its 90% interval${day?.peak && hourOf(day.peak) ? ", and under a peak its likeliest hour" : ""}. `,
      day && `From an hour on they are of that hour's ${unit === "ms" ? "median" : "mean"}`,
      day && `${doubtOf(day)}.`,
    ),
  ];
}

/** @param {string} name @param {Scores | undefined} scores @param {Unit} unit */
function qualityRow(name, scores, unit) {
  if (!scores?.scored || scores.mae == null) return null;
  const ratio = scores.naive_mae ? scores.mae / scores.naive_mae : 1;
  const change = Math.round(100 * Math.abs(ratio - 1));
  const verdict = change ? `${change}% ${ratio < 1 ? "better" : "worse"}` : "level";
  return [
    stacked(name, `${formatCount(scores.scored)} scored`),
    stacked(formatValue(scores.mae, unit), verdict),
    formatValue(scores.naive_mae, unit),
    formatShare(scores.coverage),
  ];
}

/** @param {Described[]} own @param {Forecast[][]} forecasts @param {Chart[]} charts */
export function qualityTable(own, forecasts, charts) {
  const rows = own
    .flatMap(({ direction, unit }, place) => {
      const [day, week] = forecasts[place].filter(isHourly);
      const scores = Object.entries({ "Next sample": charts[place], "Day ahead": day, "Week ahead": week });
      return scores.map(([name, one]) => qualityRow(direction ? `${name}, ${direction}` : name, one?.error, unit));
    })
    .filter((row) => row != null);
  if (!rows.length) return [note("No forecast has been scored in this range.")];
  return [
    table(["", "Mean error", "Naive", "In band"], rows),
    note("Naive repeats the last sample, or the same hour of an earlier day. The band should hold 90%."),
  ];
}

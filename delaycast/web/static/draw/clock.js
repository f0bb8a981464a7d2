// Local time. Charts are laid out in Unix milliseconds and only labelled in local time, so that a change of the
// clocks neither tears a line nor folds it over.

import { DAY, HOUR, MINUTE, SECOND } from "./format.js";

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const TICK_STEPS = [
  ...[1, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[2 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR],
  ...[1, 2, 4, 7, 14, 30, 60, 90, 180, 360].map((days) => days * DAY),
].sort((a, b) => a - b);

/** @param {string} [timeZone] */
const offsetsIn = (timeZone) => new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
let offsets = offsetsIn();

/** Show times in this zone and not in the browser's. @param {string} name Such as "Europe/Oslo". */
export function setZone(name) {
  offsets = offsetsIn(name);
}

export const zoneName = () => offsets.resolvedOptions().timeZone;

/** @param {number} time */
function offsetAt(time) {
  const [, sign, hours, minutes] = /GMT([+-])(\d+):(\d+)/.exec(offsets.format(time)) ?? ["", "+", "0", "0"];
  return (sign === "-" ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
}

/** A date whose UTC fields read as the local clock does. @param {number} time */
const wallClock = (time) => new Date(time + offsetAt(time));

/** When the local clock reads this. @param {number} wall As from `Date.UTC`. */
export const fromWallClock = (wall) => wall - offsetAt(wall - offsetAt(wall));

/** Such as "14:05". @param {number} time */
export const formatClock = (time, seconds = false) =>
  wallClock(time)
    .toISOString()
    .slice(11, seconds ? 19 : 16);

/** Such as "Mon 4 Jan", or "4 Jan 2025" if it is half a year away. @param {number} time */
export function formatDay(time, year = Math.abs(time - Date.now()) > 180 * DAY) {
  const date = wallClock(time);
  const day = `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`;
  return year ? `${day} ${date.getUTCFullYear()}` : `${WEEKDAYS[date.getUTCDay()]} ${day}`;
}

/** @param {number} time */
export const formatMoment = (time, seconds = false) => `${formatDay(time)}, ${formatClock(time, seconds)}`;

/** @param {number} since @param {number} until */
export function formatRange(since, until) {
  const seconds = until - since < 10 * MINUTE;
  const end = formatDay(since) === formatDay(until) ? formatClock(until, seconds) : formatMoment(until, seconds);
  return `${formatMoment(since, seconds)} to ${end}`;
}

/** Round local times, at most `most` of them. @param {number} since @param {number} until @param {number} most */
export function timeTicks(since, until, most) {
  const step = TICK_STEPS.find((one) => (until - since) / one <= most) ?? 720 * DAY;
  const months = Math.floor(step / (30 * DAY));
  const first = wallClock(since);
  const monday = step >= 7 * DAY ? 4 * DAY : 0;
  const ticks = [];
  for (let place = 0; place <= most + 2; place++) {
    const wall = months
      ? Date.UTC(first.getUTCFullYear(), (Math.floor(first.getUTCMonth() / months) + place) * months)
      : (Math.floor((first.getTime() - monday) / step) + place) * step + monday;
    // Short steps run on through an hour that the clock repeats or skips.
    const time = step <= HOUR ? wall - offsetAt(since) : fromWallClock(wall);
    if (time < since || time > until) continue;
    const date = wallClock(time);
    let text = date.getTime() % DAY ? formatClock(time, step < MINUTE) : formatDay(time, false);
    if (months) text = `${MONTHS[date.getUTCMonth()]} ${date.getUTCFullYear()}`;
    ticks.push({ at: time, text });
  }
  return ticks;
}

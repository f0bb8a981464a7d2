// The stretch of time that a target's view shows, as the address names it: `range=24h`, or `since` and `until`.

import { el } from "../draw/dom.js";
import { clamp, DAY, HOUR, MINUTE, SECOND } from "../draw/format.js";
import { patch } from "../patch.js";
import { go, linkWith, route } from "../route.js";
import { choice } from "./parts.js";

export const LONGEST = 400 * DAY;
const UNITS = Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND });
const RANGES = ["1m", "10m", "1h", "6h", "24h", "3d", "7d", "30d", "400d"];

/**
 * @typedef {object} Extent What there is to show.
 * @property {number} now
 * @property {number} first With `last`, the ends of the stored history.
 * @property {number} last
 * @property {boolean} live Whether samples are coming in.
 * @property {number} usual The span to show if the address names none and the history is that long.
 * @property {number} origin With `horizon`, where the forecasts start and end.
 * @property {number} horizon
 */

/**
 * @typedef {object} Range
 * @property {number} since
 * @property {number} until The chart's right edge, which may lie in the future.
 * @property {number} end Where the history that is shown ends.
 * @property {number} [span] How much history is shown, if the range is counted back from the latest.
 * @property {boolean} [moving] Whether it moves with the clock.
 */

/** @param {string | null} text */
function parseSpan(text) {
  const [, count, name] = /^(\d+)([dhms])$/.exec(text ?? "") ?? [];
  return Number(count) * (UNITS.find(([unit]) => unit === name)?.[1] ?? NaN);
}

/** @param {number} span */
export function spanText(span) {
  const [name, size] = UNITS.find(([, unit]) => span % unit === 0 && span >= 2 * unit) ?? ["s", SECOND];
  return `${Math.round(span / size)}${name}`;
}

/** To the second. @param {number} time */
export const stamp = (time) => `${new Date(time).toISOString().slice(0, 19)}Z`;

/** The address's values for a range that stays put, brought within the limits. @param {number} since @param {number} until */
export function fixedRange(since, until) {
  const [middle, half] = [(since + until) / 2, clamp(until - since, MINUTE, LONGEST) / 2];
  return { range: null, since: stamp(middle - half), until: stamp(middle + half) };
}

const movingRange = (/** @type {string} */ range) => ({ range, since: null, until: null });

/** @param {Extent} extent @returns {Range} */
export function rangeOf({ now, first, last, live, usual, origin, horizon }) {
  const { query } = route();
  const [back, since] = [parseSpan(query.get("range") ?? query.get("since")), Date.parse(query.get("since") ?? "")];
  const until = query.has("until") ? Date.parse(query.get("until") ?? "") : now;
  if (since < until) return { since: Math.max(since, until - LONGEST), until, end: Math.min(until, now) };
  const covering = MINUTE * 2 ** Math.ceil(Math.log2((last - first + SECOND) / MINUTE));
  const span = clamp(back || Math.min(covering, usual), MINUTE, LONGEST);
  // History that ended long ago is shown up to its end, and not as an empty chart.
  const end = live || now - last < span / 2 ? now : last + SECOND;
  const wanted = span < DAY ? span / 3 : span < 7 * DAY ? DAY : span;
  const ahead = origin < end + wanted ? clamp(horizon - end, 0, wanted) : 0;
  return { since: end - span, until: end + ahead, end, span, moving: end === now };
}

/** The buttons that change the range. `follow` tells them what there is to show. */
export function rangeControls() {
  /** @type {Extent | undefined} */
  let known;

  /** @param {number} factor */
  function zoom(factor) {
    if (!known) return;
    const { since, until, span } = rangeOf(known);
    const change = ((until - since) * (factor - 1)) / 2;
    if (span) go(movingRange(spanText(clamp(span * factor, MINUTE, LONGEST))));
    else show(since - change, until + change);
  }

  /** @param {number} share */
  function pan(share) {
    if (!known) return;
    const { since, until } = rangeOf(known);
    show(since + share * (until - since), until + share * (until - since));
  }

  /** It stops where the forecasts end. @param {number} since @param {number} until */
  function show(since, until) {
    const excess = known ? Math.max(until - Math.max(known.horizon, known.now + (until - since) / 4), 0) : 0;
    go(fixedRange(Math.max(since - excess, 0), until - excess));
  }

  function latest() {
    const range = known && rangeOf(known);
    if (range) go(movingRange(spanText(range.span ?? range.until - range.since)));
  }

  /** @param {string} text @param {string} name @param {string} keys @param {() => void} action */
  function button(text, name, keys, action) {
    const made = el("button", { type: "button", "aria-label": name, title: name, "aria-keyshortcuts": keys }, text);
    made.onclick = action;
    return made;
  }

  const ranges = el("div", { class: "choices ranges" });
  const moves = el(
    "div",
    { class: "choices" },
    button("←", "Earlier", "ArrowLeft", () => pan(-0.5)),
    button("−", "Zoom out", "-", () => zoom(2)),
    button("+", "Zoom in", "Plus =", () => zoom(0.5)),
    button("→", "Later", "ArrowRight", () => pan(0.5)),
    button("Latest", "Latest", "0", latest),
  );

  /** @param {Extent} extent */
  function follow(extent) {
    const range = rangeOf((known = extent));
    patch(ranges, ...RANGES.map((one) => choice(one, linkWith(movingRange(one)), parseSpan(one) === range.span)));
    return range;
  }
  return { parts: [ranges, moves], show, follow };
}

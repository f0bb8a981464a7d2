// How a target stands now, at the top of its view.

import { formatMoment } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { counted, DAY, formatAge, formatBetween, formatShare, formatValue, SECOND } from "../draw/format.js";
import { linkTo } from "../route.js";
import { serverNow } from "../server.js";

import { badge, meaningOf, notice, sentence, tile, toneOf } from "./parts.js";

/** Whether a daemon is meant to be measuring it. @param {{ state: string }} series */
export const isLive = (series) => series.state !== "imported" && series.state !== "unwatched";

/** Whether its latest figures are about now. @param {{ state: string }} series */
export const isMeasured = ({ state }) => state === "warming" || (toneOf(state) !== "idle" && state !== "problem");

/** @param {Labels} labels */
export const labelTexts = (labels) => Object.entries(labels).map(([name, value]) => `${name}=${value}`);

/** Its latest value and its next, in words. @param {Omit<Standing, "labels">} series */
export function presentOf(series) {
  const unit = series.direction ? "bit/s" : "ms";
  const value = series.recent ?? series.actual;
  const usual = series.usual != null && `usually ${formatValue(series.usual, unit)}`;
  const none = formatValue(null, unit);
  if (series.state === "down") return { latest: "lost", against: series.loss_reason ?? usual, forecast: none };
  if (!isMeasured(series)) return { latest: none, forecast: none };
  return {
    latest: formatValue(value, unit),
    against: series.speed && value != null ? `${formatShare(value / series.speed)} of its speed` : usual,
    forecast: formatValue(series.forecast, unit),
    band: series.forecast != null && formatBetween(series.lower, series.upper, unit),
  };
}

/** One for each state, where the two directions of an interface may differ. @param {Described[]} own */
const byState = (own) => own.filter((one, place) => !place || one.state !== own[0].state);

/** @param {Described[]} own */
export function titleOf(own) {
  const [{ target, address, labels, speed, interval_seconds, silenced_until }] = own;
  const facts = [
    address !== target && address,
    speed && `${formatValue(speed, "bit/s")} link`,
    interval_seconds && `every ${formatAge(interval_seconds * SECOND)}`,
    silenced_until && `silenced until ${formatMoment(Date.parse(silenced_until))}`,
  ];
  const links = labelTexts(labels).map((label) => el("a", { href: linkTo("", { label }) }, label));
  return [
    el("div", { class: "bar" }, el("h1", {}, target), ...byState(own).map((one) => badge(one.state))),
    el("div", { class: "facts muted" }, el("span", {}, facts.filter(Boolean).join(" · ")), ...links),
  ];
}

/** Any state but ok explains itself. @param {Described[]} own @param {boolean} running */
export function explanations(own, running) {
  return byState(own).map(({ state, since, problem, samples, last }) => {
    const ended = last && serverNow() - Date.parse(last) > DAY && `It ends on ${formatMoment(Date.parse(last))}.`;
    if ((state === "imported" && !ended) || (state === "ok" && !problem) || (!running && isLive({ state })))
      return null;
    const began =
      since && `Since ${formatMoment(Date.parse(since))}, for ${formatAge(serverNow() - Date.parse(since))}.`;
    const details = {
      warming: `It has learnt from ${counted(samples ?? 0, "sample")}, and improves as more come.`,
      imported: ended,
      unwatched: ended,
      stale: last && `Its last was on ${formatMoment(Date.parse(last), true)}.`,
    };
    const more = Object.hasOwn(details, state) ? details[/** @type {keyof details} */ (state)] : began;
    if (state === "ok") return notice("idle", sentence(problem ?? ""));
    return notice(toneOf(state), meaningOf(state), [more, problem && sentence(problem)].filter(Boolean).join(" "));
  });
}

/** @param {Described[]} own */
export function standingTiles(own) {
  return own.filter(isMeasured).flatMap((one) => {
    const { latest, against, forecast, band } = presentOf(one);
    const within = band && `90%: ${band}`;
    if (one.direction)
      return [tile(`Now ${one.direction}`, latest, against), tile(`Next ${one.direction}`, forecast, within)];
    return [
      tile("Delay now", latest, against),
      tile(
        "Loss",
        formatShare(one.loss),
        one.window_seconds ? `in the last ${formatAge(one.window_seconds * SECOND)}` : null,
      ),
      tile("Jitter", formatValue(one.jitter, "ms"), "from reply to reply"),
      ...(one.connect == null ? [] : [tile("Connect", formatValue(one.connect, "ms"), "of the last answer")]),
      ...(one.tls == null ? [] : [tile("TLS", formatValue(one.tls, "ms"), "of the last answer")]),
      tile("Next reply", forecast, within),
    ];
  });
}

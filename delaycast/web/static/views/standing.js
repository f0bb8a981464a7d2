// How a target stands now, at the top of its view.

import { formatMoment } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { counted, DAY, formatAge, formatBetween, formatShare, formatValue, SECOND } from "../draw/format.js";
import { linkTo } from "../route.js";
import { serverNow } from "../server.js";
import { labelTexts } from "./overview.js";
import { badge, meaningOf, notice, sentence, tile, toneOf } from "./parts.js";

/** Whether a daemon is meant to be measuring it. @param {Described} series */
export const isLive = (series) => series.state !== "imported" && series.state !== "unwatched";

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
    if ((state === "imported" && !ended) || (state === "ok" && !problem) || (state === "stale" && !running))
      return null;
    const began =
      since && `Since ${formatMoment(Date.parse(since))}, for ${formatAge(serverNow() - Date.parse(since))}.`;
    const details = {
      warming: `It has learnt from ${counted(samples ?? 0, "sample")}.`,
      imported: ended,
      unwatched: ended,
      stale: last && `Its last was on ${formatMoment(Date.parse(last), true)}.`,
    };
    const more = Object.hasOwn(details, state) ? details[/** @type {keyof details} */ (state)] : began;
    if (state === "ok") return notice("idle", problem ?? "");
    return notice(toneOf(state), sentence(meaningOf(state)), [more, problem].filter(Boolean).join(" "));
  });
}

/** @param {Described[]} own */
export function standingTiles(own) {
  const measured = own.filter((one) => toneOf(one.state) !== "idle" || one.state === "warming");
  return measured.flatMap((one) => {
    const show = (/** @type {Maybe} */ value) => formatValue(value, one.unit);
    const value = one.state === "down" ? null : (one.recent ?? one.actual);
    const band = one.forecast != null && `90% within ${formatBetween(one.lower, one.upper, one.unit)}`;
    if (one.direction) {
      const use = one.speed && value != null ? `${formatShare(value / one.speed)} of its speed` : null;
      return [tile(`Now ${one.direction}`, show(value), use), tile(`Next ${one.direction}`, show(one.forecast), band)];
    }
    return [
      tile("Delay now", show(value), one.usual != null && `usually ${show(one.usual)}`),
      tile(
        "Loss",
        formatShare(one.loss),
        one.window_seconds ? `in the last ${formatAge(one.window_seconds * SECOND)}` : null,
      ),
      tile("Jitter", show(one.jitter), "between successive replies"),
      tile("Next reply", show(one.forecast), band),
    ];
  });
}

// When links will be full: the list of all, and one interface's growth.

import { formatDay } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { counted, formatAge, formatShare, formatValue, MINUTE, SECOND } from "../draw/format.js";
import { drawGrowth } from "../draw/growth.js";
import { patch } from "../patch.js";
import { named, serverNow } from "../server.js";
import {
  badge,
  card,
  figureCards,
  heading,
  lastDays,
  note,
  paged,
  reportLink,
  searchBox,
  sentence,
  stacked,
  table,
  targetLink,
} from "./parts.js";

const rate = (/** @type {Maybe} */ value) => formatValue(value, "bit/s");
const day = (/** @type {Time} */ time) => formatDay(Date.parse(time), true);

const isRough = (/** @type {Capacity} */ link) => link.p95 != null && (link.p95_seconds ?? 0) * SECOND > 5 * MINUTE;

/** @param {Capacity} link */
const growthOf = ({ growth_per_year: growth, state }) =>
  growth == null || Math.abs(growth) < 0.005 || state === "no_trend"
    ? ""
    : `${growth < 0 ? "−" : "+"}${Math.round(Math.abs(growth) * 100)}% a year`;

/** @param {Capacity} link */
function outlookOf({ full, state, reason }) {
  if (state === "over") return stacked(badge(state, "full now", "bad"), sentence(reason));
  if (!full) return el("span", { class: "muted" }, sentence(reason));
  if (full.latest === full.earliest)
    return stacked(badge(state, "full by now", "warning"), "If it has gone on growing.");
  const range = full.latest
    ? `${day(full.earliest)} to ${day(full.latest)}`
    : `${day(full.earliest)} or later, perhaps never`;
  return stacked(badge(state, `full about ${day(full.expected)}`, "warning"), `90% range: ${range}`);
}

/** @param {Capacity} link */
function p95Of({ p95, p95_seconds: seconds }) {
  const means = seconds ? `, of means over ${formatAge(seconds * SECOND)}` : "";
  return p95 != null && note(`Its last 30 days had a 95th percentile of ${rate(p95)}${means}.`);
}

/** @param {Capacity} link */
function useOf({ busiest_hour: busiest, speed, threshold }) {
  if (!speed || busiest == null) return rate(busiest);
  const meter = el("meter", { value: busiest / speed, class: threshold && busiest >= threshold ? "bad" : null });
  return stacked(el("span", {}, meter, rate(busiest)), `${formatShare(busiest / speed)} of ${rate(speed)}`);
}

/** The cards of an interface's view. A host has none. @param {Element} parent @param {Ask} ask @param {Described[]} own */
export async function drawGrowthCards(parent, ask, own) {
  const asked = own.filter((one) => one.direction).map((one) => ask("growth", named(one), 5 * MINUTE));
  figureCards(
    parent,
    (await Promise.all(asked)).map((link) => ({
      head: [heading(`Growth ${link.direction}`, growthOf(link)), outlookOf(link), p95Of(link)],
      shows: link,
      draw: link.weeks.time.length > 1 && ((figure) => drawGrowth(figure, link, serverNow())),
    })),
  );
}

/** @returns {View} */
export function capacityView() {
  const search = searchBox();
  const [top, list] = [el("div", { class: "bar top" }), el("div", { class: "capacity" })];

  /** @param {Ask} ask @param {Health} health */
  async function refresh(ask, health) {
    const pattern = search.follow();
    const { targets } = await ask("capacity", { pattern }, MINUTE);
    const told = `${counted(new Set(targets.map((link) => link.target)).size, "interface")}, soonest full first`;
    const title = el("div", {}, el("h1", {}, "Capacity"), el("span", { class: "muted" }, told));
    patch(top, title, targets.length > 0 && reportLink({ pattern, ...lastDays(30, health) }));
    const { items, pager } = paged(targets);
    const rows = items.map((link) => [
      targetLink(link),
      outlookOf(link),
      useOf(link),
      rate(link.last_week),
      `${isRough(link) ? "≈ " : ""}${rate(link.p95)}`,
      growthOf(link) || "–",
    ]);
    const meaning =
      "A link is full when a typical week's busiest hour reaches its threshold: 80% of its speed, unless you set one.";
    const nothing = pattern
      ? "No interface matches."
      : "No interface has stored traffic yet. Watch one, or import its history.";
    if (rows.length)
      patch(
        list,
        table(["Interface", "Outlook", "Busiest hour", "Last week's", "95th percentile", "Growth"], rows),
        pager,
        note(meaning, items.some(isRough) && " ≈ is of means over more than five minutes, and so may be too low."),
      );
    else patch(list, note(nothing));
    return 10 * SECOND;
  }
  const tools = el("div", { class: "bar tools" }, search.input);
  return { title: "Capacity", parts: [top, card(tools, list)], refresh };
}

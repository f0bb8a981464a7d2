// When links will be full: the list of all, and one interface's growth.

import { formatDay } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { counted, formatShare, formatValue, MINUTE, SECOND } from "../draw/format.js";
import { drawGrowth } from "../draw/growth.js";
import { patch } from "../patch.js";
import { serverNow } from "../server.js";
import { badge, heading, note, paged, reportLink, searchBox, sentence, stacked, table, targetLink } from "./parts.js";

const rate = (/** @type {Maybe} */ value) => formatValue(value, "bit/s");
const day = (/** @type {Time} */ time) => formatDay(Date.parse(time), true);

/** @param {Capacity} link */
const growthOf = ({ growth_per_year: growth, state }) =>
  growth == null || state === "no_trend"
    ? ""
    : `${growth < 0 ? "−" : "+"}${Math.round(Math.abs(growth) * 100)}% a year`;

/** @param {Capacity} link */
function outlookOf({ full, state, reason }) {
  if (state === "over") return stacked(badge(state, "full now", "bad"), sentence(reason));
  if (!full) return el("span", { class: "muted" }, sentence(reason));
  const range = full.latest
    ? `${day(full.earliest)} to ${day(full.latest)}`
    : `${day(full.earliest)} or later, perhaps never`;
  return stacked(badge(state, `full about ${day(full.expected)}`, "warning"), `90% range: ${range}`);
}

/** @param {Capacity} link */
function useOf({ busiest_hour: busiest, speed, threshold }) {
  if (!speed || busiest == null) return rate(busiest);
  const meter = el("meter", { value: busiest / speed, class: threshold && busiest >= threshold ? "bad" : null });
  return stacked(el("span", {}, meter, rate(busiest)), `${formatShare(busiest / speed)} of ${rate(speed)}`);
}

/** The cards of an interface's view. A host has none. */
export function growthCard() {
  const element = el("div", { class: "columns" });

  /** @param {Ask} ask @param {Described[]} own */
  async function refresh(ask, own) {
    const asked = own.filter((one) => one.direction);
    const links = await Promise.all(
      asked.map(({ target, direction }) => ask("growth", { target, direction }, 5 * MINUTE)),
    );
    while (element.children.length < links.length)
      element.append(el("section", { class: "card" }, el("div"), el("div")));
    for (const [place, link] of links.entries()) {
      const [head, figure] = /** @type {HTMLElement[]} */ ([...element.children[place].children]);
      patch(head, heading(`Growth ${link.direction}`, growthOf(link)), outlookOf(link));
      figure.hidden = link.weeks.time.length < 2;
      if (!figure.hidden) drawGrowth(figure, link, serverNow(), `series-${place}`);
    }
  }
  return { element, refresh };
}

/** @returns {View} */
export function capacityView() {
  const search = searchBox();
  const [top, list] = [el("div", { class: "bar top" }), el("div", { class: "capacity" })];

  /** @param {Ask} ask */
  async function refresh(ask) {
    const pattern = search.follow();
    const { targets } = await ask("capacity", { pattern }, MINUTE);
    const told = `${counted(new Set(targets.map((link) => link.target)).size, "interface")}, soonest full first`;
    const title = el("div", {}, el("h1", {}, "Capacity"), el("span", { class: "muted" }, told));
    patch(top, title, targets.length > 0 && reportLink({ pattern, since: "30d" }));
    const { items, pager } = paged(targets);
    const rows = items.map((link) => [
      targetLink(link),
      outlookOf(link),
      useOf(link),
      rate(link.p95),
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
        table(["Interface", "Outlook", "Busiest hour", "95th percentile", "Growth"], rows),
        pager,
        note(meaning),
      );
    else patch(list, note(nothing));
    return 10 * SECOND;
  }
  const tools = el("div", { class: "bar tools" }, search.input);
  return { title: "Capacity", parts: [top, el("section", { class: "card" }, tools, list)], refresh };
}

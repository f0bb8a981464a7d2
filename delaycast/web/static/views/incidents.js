// The log of incidents.

import { formatMoment, formatRange } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { counted, DAY, formatAge, formatCount, MINUTE, SECOND } from "../draw/format.js";
import { patch } from "../patch.js";
import { linkWith, route } from "../route.js";
import { serverNow } from "../server.js";
import { badge, card, choice, lastDays, note, paged, reportLink, searchBox, targetLink } from "./parts.js";
import { fixedRange, LONGEST, spanText } from "./range.js";

const DAYS = [1, 7, 30, 400];
const MOST_TARGETS = 8;

/** Open ones first, and then the newest. @param {Incident[]} incidents */
const inOrder = (incidents) =>
  incidents.toSorted((a, b) => Number(Boolean(a.end)) - Number(Boolean(b.end)) || b.start.localeCompare(a.start));

/** Its targets link to their charts around it. @param {Incident} incident */
function incidentItem({ kind, start, end, summary, targets }) {
  const [from, to] = [Date.parse(start), end ? Date.parse(end) : serverNow()];
  const margin = Math.max((to - from) / 2, 2 * MINUTE);
  const around = end
    ? fixedRange(from - margin, to + margin)
    : { range: spanText(Math.min(Math.ceil((to - from + margin) / MINUTE) * MINUTE, LONGEST)) };
  const when = end ? formatRange(from, to) : `Since ${formatMoment(from)}`;
  const links = targets.slice(0, MOST_TARGETS).map((target) => targetLink({ target, direction: null }, around));
  for (const link of links) link.dataset.key += start;
  const others = targets.length > MOST_TARGETS && `and ${formatCount(targets.length - MOST_TARGETS)} more`;
  const facts = [el("span", {}, `${when} · ${formatAge(to - from)}${end ? "" : " so far"}`), ...links, others];
  return el(
    "li",
    { class: end ? "ended" : "open" },
    badge(kind),
    el("div", {}, el("div", {}, summary), el("small", { class: "facts" }, ...facts)),
  );
}

/** @param {Incident[]} incidents */
export const incidentList = (incidents, most = Infinity) =>
  el("ul", { class: "incidents" }, ...inOrder(incidents).slice(0, most).map(incidentItem));

/** @returns {View} */
export function incidentsView() {
  const search = searchBox();
  const [top, ranges, kinds, list] = [
    el("div", { class: "bar top" }),
    el("div", { class: "choices" }),
    el("div", { class: "chips" }),
    el("div"),
  ];

  /** @param {Ask} ask @param {Health} health */
  async function refresh(ask, health) {
    const { query } = route();
    const [days, kind] = [DAYS.find((one) => String(one) === query.get("days")) ?? 7, query.get("kind")];
    const asked = { pattern: search.follow(), ...lastDays(days, health) };
    const range = `in the last ${days > 1 ? `${days} days` : "24 hours"}${asked.until ? " of the history" : ""}`;
    patch(ranges, ...DAYS.map((one) => choice(spanText(one * DAY), linkWith({ days: one, page: null }), one === days)));
    const { incidents, total } = await ask("incidents", asked, 2 * SECOND);

    const open = incidents.filter((one) => !one.end).length;
    const cut = total > incidents.length ? ` · the newest ${formatCount(incidents.length)} are listed` : "";
    const told = `${counted(total, "incident")} ${range} · ${formatCount(open)} open${cut}`;
    patch(top, el("div", {}, el("h1", {}, "Incidents"), el("span", { class: "muted" }, told)), reportLink(asked));
    const ofKind = (/** @type {string} */ wanted) => incidents.filter((one) => one.kind === wanted);
    const chips = [...new Set(incidents.map((one) => one.kind))]
      .sort()
      .map((one) =>
        choice(
          badge(one, `${formatCount(ofKind(one).length)} ${one}`),
          linkWith({ kind: one === kind ? null : one, page: null }),
          one === kind,
        ),
      );
    patch(kinds, ...chips);
    const { items, pager } = paged(inOrder(kind ? ofKind(kind) : incidents));
    const others = (kind || asked.pattern) && el("a", { href: linkWith({ kind: null, q: null }) }, "Show all");
    patch(
      list,
      items.length ? incidentList(items) : note(`No incidents ${range}${others ? " match" : ""}. `, others),
      pager,
    );
    return 5 * SECOND;
  }
  const tools = el("div", { class: "bar tools" }, search.input, ranges, kinds);
  return { title: "Incidents", parts: [top, card(tools, list)], refresh };
}

// Open incidents, and then every series, worst first.

import { el } from "../draw/dom.js";
import { counted, formatAge, formatCount, formatShare, formatValue, SECOND } from "../draw/format.js";
import { pointsOf, rowsOf } from "../draw/points.js";
import { patch } from "../patch.js";
import { go, linkTo, linkWith, route } from "../route.js";
import { leaveToNextRound, serverNow } from "../server.js";
import { incidentList } from "./incidents.js";
import {
  badge,
  card,
  choice,
  heading,
  lastDays,
  meaningOf,
  note,
  paged,
  reportLink,
  searchBox,
  stacked,
  targetLink,
  toneOf,
} from "./parts.js";
import { fetchSparklines, sparkline } from "./sparkline.js";
import { isMeasured, labelTexts, presentOf } from "./standing.js";

/** @typedef {Omit<Standing, "labels"> & { labels: Labels }} Row */

const MOST_INCIDENTS = 5;
const MOST_OF_A_GROUP = 10;
const MOST_LABELS = 500;

/** In the order in which each key first comes, which here is worst first. @param {Row[]} rows @param {(row: Row) => string} keyOf */
function grouped(rows, keyOf) {
  /** @type {Map<string, Row[]>} */
  const groups = new Map();
  for (const row of rows) groups.get(keyOf(row))?.push(row) ?? groups.set(keyOf(row), [row]);
  return [...groups];
}

/** @param {Row[]} rows */
const stateCounts = (rows) =>
  grouped(rows, (row) => row.state).map(([state, own]) => ({ state, text: `${formatCount(own.length)} ${state}` }));

/**
 * Rows that are equally well keep the order in which they were first seen, or they would move from under the pointer.
 * @param {Row[]} rows @param {Map<number, number>} places By id. New rows are added.
 */
function steadied(rows, places) {
  for (const { id } of rows) if (!places.has(id)) places.set(id, places.size);
  const earlier = (/** @type {Row} */ a, /** @type {Row} */ b) =>
    Number(!a.loss) - Number(!b.loss) || (places.get(a.id) ?? 0) - (places.get(b.id) ?? 0);
  return grouped(rows, (row) => row.state).flatMap(([state, own]) =>
    state === "ok" || state === "warming" ? own.sort(earlier) : own,
  );
}

/** @param {Row} row @param {Sparkline | undefined} small @param {boolean} running */
function seriesRow(row, small, running) {
  const unit = row.direction ? "bit/s" : "ms";
  const { latest, against, forecast, band } = presentOf(running ? row : { ...row, state: "stale" });
  const current = running && isMeasured(row);
  const stored = small && !current ? pointsOf(small.points, unit).findLast((point) => point.value != null) : null;
  const since = running && row.since && row.state !== "ok" && `for ${formatAge(serverNow() - Date.parse(row.since))}`;
  const [loss, jitter] = current && !row.direction ? [row.loss, row.jitter] : [];
  return el(
    "tr",
    { "data-id": row.id },
    el("th", { scope: "row" }, stacked(targetLink(row), row.problem ?? labelTexts(row.labels).join("  "))),
    el(
      "td",
      { class: "state" },
      stacked(badge(row.state), [since, row.silenced_until && "silenced"].filter(Boolean).join(", ")),
    ),
    el("td", { class: "small-chart" }, small && sparkline(small, unit)),
    el(
      "td",
      { class: "number" },
      stored ? stacked(formatValue(stored.value, unit), "last stored") : stacked(latest, against),
    ),
    el("td", { class: `number wide ${loss ? "" : "muted"}` }, formatShare(loss)),
    el("td", { class: "number wide wider" }, formatValue(jitter, unit)),
    el("td", { class: "number forecast" }, stacked(forecast, band)),
  );
}

/** @param {string} name @param {string} value @param {Row[]} rows @param {boolean} cut */
function groupRow(name, value, rows, cut) {
  const title = value ? `${name}=${value}` : `No ${name}`;
  const counts = stateCounts(rows).map(({ state, text }) => badge(state, text));
  const all = cut && el("a", { href: linkWith({ label: title, group: null, page: null }) }, "Show all");
  return el("tr", { class: "group" }, el("th", { colspan: 7 }, el("div", { class: "bar" }, title, ...counts, all)));
}

/** @param {Row[]} rows @param {string} group @param {Map<number, Sparkline>} smalls @param {boolean} running */
function seriesTable(rows, group, smalls, running) {
  const lineOf = (/** @type {Row} */ row) => () => seriesRow(row, smalls.get(row.id), running);
  const valueOf = (/** @type {Row} */ row) => (Object.hasOwn(row.labels, group) ? row.labels[group] : "");
  const lines = !group
    ? rows.map(lineOf)
    : grouped(rows, valueOf).flatMap(([value, own]) => {
        const some = value && rows.length > 100 ? own.slice(0, MOST_OF_A_GROUP) : own;
        return [() => groupRow(group, value, own, some.length < own.length), ...some.map(lineOf)];
      });
  const { items, pager } = paged(lines);
  const columns = {
    Target: "",
    State: "",
    History: "",
    Now: "number",
    Loss: "number wide",
    Jitter: "number wide wider",
    Forecast: "number",
  };
  const head = el("tr", {}, ...Object.entries(columns).map(([text, name]) => el("th", { class: name }, text)));
  const body = el("tbody", {}, ...items.map((line) => line()));
  return [el("table", { class: "series" }, el("thead", {}, head), body), pager];
}

/** A menu that sets one value of the address. @param {string} name @param {string} title @param {string} none */
function menu(name, title, none) {
  const select = el("select", { "aria-label": title, hidden: true });
  select.onchange = () => go({ [name]: select.value, page: null });
  /** @param {Set<string>} values */
  function offer(values, prefix = "") {
    const chosen = route().query.get(name) ?? "";
    const offered = [...new Set([chosen, ...[...values].slice(0, MOST_LABELS)])].filter(Boolean).sort();
    patch(
      select,
      el("option", { value: "" }, none),
      ...offered.map((value) => el("option", { value }, prefix + value)),
    );
    if (select.value !== chosen) select.value = chosen;
    select.hidden = !offered.length;
  }
  return { select, offer };
}

/** @returns {View} */
export function overviewView() {
  const search = searchBox();
  const [labelMenu, groupMenu] = [
    menu("label", "Filter by label", "Any label"),
    menu("group", "Group by label", "No groups"),
  ];
  const [top, open, states] = [el("div", { class: "bar top" }), card(), el("div", { class: "chips" })];
  const list = el("div");
  const tools = el("div", { class: "bar tools" }, search.input, labelMenu.select, groupMenu.select, states);
  const [labels, labelNames] = [new Set(), new Set()];
  /** @type {Map<number, Sparkline & { fetched: number }>} */
  const smalls = new Map();
  /** @type {Map<number, number>} */
  const places = new Map();
  let [placedFor, scrolling] = ["", 0];
  open.hidden = true;

  /** @param {Ask} ask @param {Health} health */
  async function refresh(ask, health) {
    const { query } = route();
    const asked = { pattern: search.follow(), label: query.get("label") };
    const [overview, { incidents }] = await Promise.all([
      ask("overview", asked, SECOND),
      ask("incidents", { ...asked, open: 1 }, SECOND),
    ]);
    if (placedFor !== JSON.stringify(asked)) places.clear();
    placedFor = JSON.stringify(asked);
    const listed = rowsOf(overview.series).map((row) => ({ ...row, labels: overview.label_sets[row.labels] }));
    const [rows, running] = [steadied(listed, places), health.daemon === "running"];
    for (const set of overview.label_sets) {
      for (const text of labelTexts(set)) labels.add(text);
      for (const name of Object.keys(set)) labelNames.add(name);
    }
    labelMenu.offer(labels);
    groupMenu.offer(labelNames, "Group by ");

    const links = new Set(rows.filter((row) => row.direction).map((row) => row.target)).size;
    const hosts = rows.filter((row) => !row.direction).length;
    const watching = running && rows.length > 0;
    const calm = watching && !incidents.length && toneOf(rows[0].state) !== "bad" && "no open incidents";
    const told = [hosts && counted(hosts, "host"), links && counted(links, "interface"), calm].filter(Boolean);
    const title = el("div", {}, el("h1", {}, "Overview"), el("span", { class: "muted" }, told.join(" · ")));
    patch(top, title, rows.length > 0 && reportLink({ ...asked, ...lastDays(7, health) }));
    const more = incidents.length > MOST_INCIDENTS && el("a", { href: linkTo("incidents") }, "Show all");
    patch(open, heading(counted(incidents.length, "open incident")), incidentList(incidents, MOST_INCIDENTS), more);
    open.hidden = !incidents.length;

    const state = query.get("state");
    const chips = stateCounts(rows).map((one) =>
      choice(
        badge(one.state, one.text),
        linkWith({ state: one.state === state ? null : one.state, page: null }),
        one.state === state,
      ),
    );
    patch(states, ...chips);
    const chosen = state ? rows.filter((row) => row.state === state) : rows;
    const nothing =
      asked.pattern || asked.label || state
        ? note("Nothing matches. ", el("a", { href: linkTo("") }, "Show everything"))
        : note("There are no targets yet. They appear here as soon as they are watched or imported.");
    const warming =
      running && chosen.some((row) => row.state === "warming") && note(badge("warming"), " ", meaningOf("warming"));
    const draw = () =>
      patch(
        list,
        ...(chosen.length ? seriesTable(chosen, query.get("group") ?? "", smalls, running) : [nothing]),
        warming,
      );
    const pause = running && rows.length <= 1000 ? 2 * SECOND : 5 * SECOND;
    const drawSmalls = async () => (await fetchSparklines(ask, list, smalls, pause)) && draw();
    window.onscroll = () => {
      clearTimeout(scrolling);

      scrolling = setTimeout(() => list.isConnected && drawSmalls().catch(leaveToNextRound), 80);
    };
    draw();
    await drawSmalls();
    return pause;
  }
  return { title: "Overview", parts: [top, open, card(tools, list)], refresh };
}

// A host or an interface, alone or beside others.

import { formatMoment, formatRange, zoneName } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { plotWidth } from "../draw/figure.js";
import { clamp, DAY, HOUR, MINUTE, SECOND } from "../draw/format.js";
import { drawHeatmap } from "../draw/heatmap.js";
import { titleText } from "../draw/points.js";
import { drawTimeline } from "../draw/timeline.js";
import { patch } from "../patch.js";
import { linkWith, route } from "../route.js";
import { loadPlotly, serverNow } from "../server.js";
import { growthCard } from "./capacity.js";
import { chosenTargets, compareControls } from "./compare.js";
import { figuresTables, forecastTable, qualityTable } from "./figures.js";
import { incidentList } from "./incidents.js";
import { choice, heading, note, reportLink } from "./parts.js";
import { rangeControls, stamp } from "./range.js";
import { explanations, isLive, standingTiles, titleOf } from "./standing.js";

const MOST_STEPS = 600;
const MOST_INCIDENTS = 20;
const HEAT_MAP_SPAN = 14 * DAY;

/** @param {Described} series */
const named = ({ target, direction }) => ({ target, direction });

/** Its next samples, and then its hours. @param {Ask} ask @param {Described} series @param {boolean} running */
function forecastsOf(ask, series, running) {
  const interval = series.interval_seconds * SECOND;
  const horizon = `${Math.floor(clamp(HOUR, interval, MOST_STEPS * interval))}ms`;
  const hours = series.direction ? [{ day_ahead: 1 }, { days: 7 }] : [{ day_ahead: 1 }];
  return Promise.all([
    ...(running && isLive(series) ? [ask("forecast", { ...named(series), horizon })] : []),
    ...hours.map((question) => ask("forecast", { ...named(series), ...question }, MINUTE)),
  ]);
}

/** @param {Described[]} series @param {Forecast[][]} forecasts @param {boolean} running @returns {import("./range.js").Extent} */
function extentOf(series, forecasts, running) {
  const now = serverNow();
  const stored = series.flatMap((one) => (one.first && one.last ? [Date.parse(one.first), Date.parse(one.last)] : []));
  const ends = forecasts.flat().flatMap((one) => one.forecasts.slice(-1).map((entry) => Date.parse(entry.time)));
  return {
    now,
    first: Math.min(now, ...stored),
    last: stored.length ? Math.max(...stored) : now,
    live: running && series.some(isLive),
    usual: series.every((one) => one.direction) ? 7 * DAY : DAY,
    reach: Math.max(now, ...ends) - now,
  };
}

/** @returns {View} */
export function targetView() {
  const [controls, compare] = [rangeControls(), compareControls()];
  const [title, report, told, tiles] = [el("div"), el("div"), el("div"), el("dl", { class: "tiles" })];
  const [scales, timeline, maps] = [
    el("div", { class: "choices" }),
    el("div", { id: "timeline" }),
    el("div", { class: "columns" }),
  ];
  const card = () => el("section", { class: "card" });
  const [figures, coming, quality, troubles] = [card(), card(), card(), card()];
  const growth = growthCard();
  const hint = el("small", { class: "hint" }, "Drag to zoom. Keys: + and − zoom, ← and → move, 0 goes to the latest.");
  const tools = el(
    "div",
    { class: "bar tools" },
    ...controls.parts,
    scales,
    el("div", { class: "bar push" }, ...compare.parts),
  );
  const below = el(
    "div",
    { class: "stack", hidden: true },
    maps,
    el("div", { class: "columns" }, figures, coming, quality),
    growth.element,
    troubles,
  );
  const chartCard = el("section", { class: "card", hidden: true }, tools, timeline, hint);
  /** What the chart shows beside its points. It is slower to come, so the chart does not wait for it. */
  let [forecasts, summaries] = /** @type {[Map<number, Forecast[]>, (Figures | undefined)[]]} */ ([new Map(), []]);
  let summarised = "";

  /** @param {Ask} ask @param {Described[]} own @param {import("./range.js").Range} range */
  async function drawHeatmaps(ask, own, range) {
    const until = Math.ceil(range.end / HOUR) * HOUR;
    const since = Math.min(Math.ceil(range.since / HOUR) * HOUR, until - HEAT_MAP_SPAN);
    const hours = { since: stamp(since), until: stamp(until), timezone: zoneName() };
    const found = await Promise.all(own.map((one) => ask("heatmap", { ...named(one), ...hours }, MINUTE)));
    while (maps.children.length < found.length) maps.append(el("section", { class: "card" }, el("div"), el("div")));
    for (const [place, map] of found.entries()) {
      const [head, figure] = /** @type {HTMLElement[]} */ ([...maps.children[place].children]);
      const what = own[place].direction ? `mean traffic ${own[place].direction}` : "median delay";
      patch(
        head,
        heading("Hour by day", `${what}; click an hour to see it`),
        !map.days.length && note("No hour has been stored yet."),
      );
      figure.hidden = !map.days.length;
      if (map.days.length) drawHeatmap(figure, map, controls.show);
    }
  }

  /** @param {Ask} ask @param {Health} health */
  async function refresh(ask, health) {
    const [names, log, running] = [chosenTargets(), route().query.has("log"), health.daemon === "running"];
    const plotly = loadPlotly();
    compare.follow();
    patch(scales, choice("Log scale", linkWith({ log: log ? null : 1 }), log));
    const targets = await Promise.all(names.map((target) => ask("target", { target }, SECOND)));
    const [own, series] = [targets[0].series, targets.flatMap((one) => one.series)];
    const ids = series.map((one) => one.id).join();
    patch(title, ...titleOf(own));
    patch(told, ...explanations(own, running));
    patch(tiles, ...standingTiles(own));
    chartCard.hidden = false;

    const rangeNow = () =>
      controls.follow(
        extentOf(
          series,
          series.map((one) => forecasts.get(one.id) ?? []),
          running,
        ),
      );
    let range = rangeNow();
    const span = Math.max(range.end - range.since, MINUTE);
    const moving = range.span && range.end > serverNow() - SECOND;
    const asked = moving ? { since: `${span / SECOND}s` } : { since: stamp(range.end - span), until: stamp(range.end) };
    const points = Math.round(clamp((plotWidth(timeline) / 2) * (span < DAY || !moving ? 1 : 0.8), 100, 1000));
    const pointAge = clamp(span / points, SECOND, MINUTE);
    const [charts, { incidents, total }] = await Promise.all([
      Promise.all(series.map((one) => ask("chart", { ...named(one), ...asked, points }, pointAge))),
      ask("incidents", { ids, ...asked }, 2 * SECOND),
      plotly,
    ]);
    function draw() {
      range = rangeNow();
      const fits = summarised === location.hash;
      const lines = series.map((one, place) => {
        const summary = fits ? summaries[place] : undefined;
        return {
          chart: charts[place],
          forecasts: forecasts.get(one.id),
          speed: one.speed,
          p95: (one.direction && summary?.p95) || null,
        };
      });
      if (timeline.isConnected)
        drawTimeline(timeline, { series: lines, incidents, ...range, now: serverNow(), log, onZoom: controls.show });
    }
    patch(report, reportLink({ ids, ...asked }));
    if (summarised !== location.hash) draw();

    const [made, summary] = await Promise.all([
      Promise.all(series.map((one) => forecastsOf(ask, one, running))),
      ask("figures", { ids, ...asked }, Math.max(pointAge, 2 * SECOND)),
    ]);
    forecasts = new Map(series.map((one, place) => [one.id, made[place]]));
    const unordered = [...summary.targets, ...summary.interfaces];
    summaries = series.map((one) => unordered.find((other) => titleText(other) === titleText(one)));
    summarised = location.hash;
    draw();
    const shown = formatRange(range.end - span, range.end);
    const whose = names.length > 1 ? names[0] : "";
    patch(figures, heading("In this range", shown), ...figuresTables(summaries.filter((one) => one != null)));
    patch(coming, heading("Forecast", whose || `as of ${formatMoment(serverNow())}`), ...forecastTable(own, made));
    patch(quality, heading("How good the forecasts have been", whose), ...qualityTable(own, made, charts));
    const more =
      incidents.length > MOST_INCIDENTS && note(`The newest ${MOST_INCIDENTS} of ${total}. Zoom in for others.`);
    patch(
      troubles,
      heading("Incidents", shown),
      incidents.length ? incidentList(incidents, MOST_INCIDENTS) : note("None."),
      more,
    );
    below.hidden = false;
    await Promise.all([drawHeatmaps(ask, own, range), growth.refresh(ask, own)]);
    return running ? clamp(pointAge, SECOND, 5 * SECOND) : 5 * SECOND;
  }
  const parts = [el("div", { class: "bar top" }, title, report), told, tiles, chartCard, below];
  return { title: chosenTargets()[0], parts, refresh };
}

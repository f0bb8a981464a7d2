// The card with a target's main chart and its controls.

import { el } from "../draw/dom.js";
import { plotWidth } from "../draw/figure.js";
import { clamp, DAY, HOUR, MINUTE, SECOND } from "../draw/format.js";
import { drawTimeline } from "../draw/timeline.js";
import { patch } from "../patch.js";
import { linkWith, route } from "../route.js";
import { leaveToNextRound, loadPlotly, named, serverNow } from "../server.js";
import { chosenTargets, compareControls } from "./compare.js";
import { percentileLine } from "./figures.js";
import { originOf } from "./outlook.js";
import { card, choice } from "./parts.js";
import { rangeControls, stamp } from "./range.js";
import { isLive } from "./standing.js";

const PIXELS_A_POINT = 3;

/**
 * @param {Described[]} series @param {Forecast[]} forecasts @param {boolean} running
 * @returns {import("./range.js").Extent}
 */
function extentOf(series, forecasts, running) {
  const [now, live] = [serverNow(), running && series.some(isLive)];
  const stored = series.flatMap((one) => (one.first && one.last ? [Date.parse(one.first), Date.parse(one.last)] : []));
  const ends = forecasts.flatMap((one) => one.forecasts.slice(-1).map((entry) => Date.parse(entry.time)));
  return {
    now,
    first: Math.min(now, ...stored),
    last: stored.length ? Math.max(...stored) : now,
    live,
    usual: live && series.some((one) => !one.direction) ? DAY : 7 * DAY,
    origin: originOf(forecasts),
    horizon: Math.max(0, ...ends),
  };
}

export function chartCard() {
  const [controls, compare] = [rangeControls(), compareControls()];
  const [scales, figure] = [el("div", { class: "choices" }), el("div", { id: "timeline" })];
  const hint = el("small", { class: "hint" }, "Drag to zoom. Keys: + and − zoom, ← and → move, 0 goes to the latest.");
  const others = el("div", { class: "bar push" }, ...compare.parts);
  const element = card(el("div", { class: "bar tools" }, ...controls.parts, scales, others), figure, hint);
  element.hidden = true;
  /** Each series' last forecasts, by its id. @type {Map<number, Forecast[]>} */
  const known = new Map();
  let drawnFor = "";

  /** What needs no answer from the server. */
  function prepare() {
    loadPlotly().catch(leaveToNextRound);
    compare.follow();
    const log = route().query.has("log");
    patch(scales, choice("Log scale", linkWith({ log: log ? null : 1 }), log));
    // Another target may be unknown, and then it must be possible to remove it.
    if (chosenTargets().length > 1) element.hidden = false;
  }

  /**
   * A new range is drawn as soon as its points have come. Forecasts and figures are slower, and `complete` adds them.
   * @param {Ask} ask @param {Described[]} series @param {boolean} running
   */
  async function refresh(ask, series, running) {
    element.hidden = false;
    const extent = () => extentOf(series, known.get(series[0].id) ?? [], running);
    const { end, moving, ...range } = controls.follow(extent());
    const since = Math.min(range.since, end - MINUTE);
    const times = moving ? { since: `${(end - since) / SECOND}s` } : { since: stamp(since), until: stamp(end) };
    const asked = { ids: series.map((one) => one.id).join(), ...times };
    const points = Math.round(clamp(plotWidth(figure) / PIXELS_A_POINT, 120, 600));
    const maxAge = clamp((end - since) / points, SECOND, MINUTE);
    const [charts, incidents] = await Promise.all([
      Promise.all(series.map((one) => ask("chart", { ...named(one), ...times, points }, maxAge))),
      ask("incidents", asked, Math.min(maxAge, 5 * SECOND)),
      loadPlotly(),
    ]);

    /** @param {Figures[]} figures */
    function draw(figures) {
      const lines = series.map(({ id, speed, direction }, place) => {
        return {
          chart: charts[place],
          forecasts: known.get(id),
          speed,
          ...(direction && percentileLine(figures[place])),
        };
      });
      const { origin, now } = extent();
      const divide = origin < now - HOUR ? { now: origin, nowText: "end of history" } : { now };
      const view = { ...controls.follow(extent()), ...divide, log: route().query.has("log") };
      drawTimeline(figure, { series: lines, incidents: incidents.incidents, ...view, onZoom: controls.show });
      drawnFor = location.hash;
    }

    /** @param {Forecast[][]} forecasts @param {Figures[]} figures Both are in the order of the series. */
    function complete(forecasts, figures) {
      series.forEach((one, place) => known.set(one.id, forecasts[place]));
      draw(figures);
    }
    if (drawnFor !== location.hash) draw([]);
    return { since, end, asked, charts, incidents, maxAge, complete };
  }
  return { element, prepare, refresh, show: controls.show };
}

// The main chart: hosts, interfaces or both over one axis of time, with their incidents and forecasts.

import { backdrop, troublesOf } from "./backdrop.js";
import { formatMoment, formatRange, timeTicks } from "./clock.js";
import { axis, colour, drawFigure, isNarrow, plotWidth } from "./figure.js";
import { SECOND } from "./format.js";
import { label } from "./marks.js";
import { lossPanel, SMOKE, valuePanel } from "./panels.js";
import { describeBand, describePoint, expectedOf, pointsOf, titleText } from "./points.js";

/**
 * @typedef {object} Timeline
 * @property {{ chart: Chart, forecasts?: Forecast[], speed?: Maybe, p95?: Maybe, approximate?: boolean }[]} series Forecasts come nearest first.
 * @property {Incident[]} [incidents]
 * @property {number} [since] With `until`, in Unix milliseconds. They are the first chart's unless given.
 * @property {number} [until]
 * @property {number} [now] Where to draw the line between history and forecast.
 * @property {string} [nowText]
 * @property {boolean} [log]
 * @property {(since: number, until: number) => void} [onZoom]
 */

/** @typedef {import("./figure.js").Key} Key */
/** @typedef {import("./panels.js").Drawn} Drawn */

const INKS = 8;
const PANEL_GAP = 22;

/** @param {Drawn[]} series @param {boolean} clipped @param {boolean} troubled @returns {Key[]} */
function legendOf(series, clipped, troubled) {
  const [first] = series;
  const smoky = series.length === 1 && first.unit === "ms";
  const any = (/** @type {(point: Drawn["points"][0]) => unknown} */ test) =>
    series.some((one) => one.points.some(test));
  const spread = any((point) => (point.max ?? 0) > (point.value ?? 0));
  /** @type {Key[]} */
  const keys = series.map((one) => ({ text: smoky ? "median" : one.name, colour: colour(one.ink), shape: "line" }));
  if (smoky && spread) {
    const texts = ["all replies", "90% of replies", "half of replies"];
    keys.push(
      ...SMOKE.map((_, place) => ({ text: texts[place], colour: colour(first.ink, 0.16 + 0.19 * place) })).reverse(),
    );
  } else if (spread) {
    keys.push({ text: "up to the highest sample", colour: colour("muted", 0.25) });
  }
  if (clipped) keys.push({ text: "above the scale", colour: colour(smoky ? first.ink : "muted"), shape: "spike" });
  if (smoky && any((point) => point.loss)) keys.push({ text: "loss", colour: colour("loss") });
  if (any((point) => point.unmeasured)) keys.push({ text: "short gap", colour: colour("muted") });
  if (troubled) keys.push({ text: "incident", colour: colour("incident", 0.3) });
  if (series.some((one) => one.expected.flat().length)) {
    keys.push({ text: "forecast, with its 90% band", colour: colour(smoky ? "forecast" : "muted"), shape: "dashes" });
  }
  return keys;
}

/** @param {Drawn[]} series @param {number} time @param {number} slack @returns {Key[]} */
function readoutAt(series, time, slack) {
  /** @type {Key[]} */
  const lines = [];
  let heading = formatMoment(time);
  for (const one of series) {
    // A spike or a loss one pixel wide is hard to point at, so the worst point near the pointer is told.
    const near = one.points.filter((point) => point.start - slack <= time && time < point.end + slack);
    const point = near.sort(
      (a, b) =>
        (b.loss ?? 0) - (a.loss ?? 0) || (b.unmeasured ?? 0) - (a.unmeasured ?? 0) || (b.max ?? 0) - (a.max ?? 0),
    )[0];
    const expected = one.expected.flat().find((entry) => entry.start <= time && time < entry.end);
    const found = expected ?? point;
    if (!found) continue;
    if (!lines.length) {
      heading =
        found.end - found.start > SECOND ? formatRange(found.start, found.end) : formatMoment(found.start, true);
    }
    const [main, ...rest] = expected ? describeBand(expected, one.unit) : describePoint(point, one.unit);
    lines.push({ text: series.length > 1 ? `${one.name}: ${main}` : main, colour: colour(one.ink), shape: "dot" });
    if (series.length <= 3) lines.push(...rest.filter(Boolean).map((text) => ({ text })));
  }
  return [{ text: heading }, ...lines];
}

/** The line at now, and where the band steps from single samples to whole hours. @param {Drawn} first @param {number} now @param {string} text */
function futureHeadings({ expected: [samples, hours] }, now, text) {
  const step = hours && samples[0].length < hours[0].length;
  return [{ x: now, text, ink: "text" }, ...(step ? [{ x: hours[0].start, text: "by the hour", ink: "muted" }] : [])];
}

/** @param {HTMLElement} element @param {Timeline} timeline */
export function drawTimeline(element, timeline) {
  const { chart } = timeline.series[0];
  const { since = Date.parse(chart.since), until = Date.parse(chart.until), now = until, log = false } = timeline;
  const msPerPixel = (until - since) / plotWidth(element);
  /** @type {Drawn[]} */
  const series = timeline.series.map(({ chart, forecasts = [], speed, p95, approximate }, place) => ({
    name: titleText(chart),
    unit: chart.unit,
    ink: `series-${place % INKS}`,
    filled: chart.direction === "in" || timeline.series.length === 1,
    points: pointsOf(chart.points, chart.unit).filter((point) => point.end > since && point.start < until),
    expected: expectedOf(forecasts, now).filter((part) => part[0]?.start < until),
    speed,
    p95,
    approximate,
  }));
  const [hosts, links] = [series.filter((one) => one.unit === "ms"), series.filter((one) => one.unit !== "ms")];
  const tall = (isNarrow(element) ? 220 : 320) * (hosts.length && links.length ? 0.7 : 1);
  const panels = [
    { of: hosts, fill: valuePanel, height: tall },
    { of: hosts, fill: lossPanel, height: 40 },
    { of: links, fill: valuePanel, height: tall },
  ].filter((panel) => panel.of.length);

  const height = panels.reduce((sum, panel) => sum + panel.height + PANEL_GAP, -PANEL_GAP);
  const ticks = timeTicks(since, until, plotWidth(element) / 72);
  /** @type {Record<string, Partial<Plotly.LayoutAxis>>} */
  const axes = { xaxis: axis([since, until], ticks, { fixedrange: false, anchor: "free", position: 0 }) };
  let top = height;
  const contents = panels.map((panel, place) => {
    const number = place ? place + 1 : "";
    const made = panel.fill(panel.of, { yaxis: `y${number}`, range: [since, until], msPerPixel, log });
    axes[`yaxis${number}`] = axis([0, 1], made.ticks, {
      domain: [Math.max(top - panel.height, 0) / height, top / height],
    });
    top -= panel.height + PANEL_GAP;
    return made;
  });

  const targets = timeline.series.map((one) => one.chart.target);
  const troubles = troublesOf(timeline.incidents ?? [], targets, [since, until], now, msPerPixel);
  const future = now > since && now < until ? futureHeadings(series[0], now, timeline.nowText ?? "now") : [];
  const { shapes, labels } = backdrop(troubles, future, until, msPerPixel);
  const annotations = [...contents.flatMap((made) => made.labels), ...labels];
  if (now > since && !series.some((one) => one.points.some((point) => point.value != null || point.loss))) {
    const x = (since + Math.min(now, until)) / 2;
    annotations.push(label("Nothing was measured here", { x, y: 0.6, yref: "paper", xanchor: "center" }));
  }

  const clipped = contents.some((made) => made.clipped);
  return drawFigure(element, {
    label: `${series.map((one) => one.name).join(", ")}: ${formatRange(since, until)}`,
    height: height + 48,
    traces: contents.flatMap((made) => made.traces),
    layout: { ...axes, shapes, annotations },
    legend: legendOf(series, clipped, troubles.length > 0),
    onZoom: timeline.onZoom,
    readout(across) {
      const time = since + across * (until - since);
      const during = troubles.filter((one) => one.from - 2 * msPerPixel <= time && time <= one.to + 2 * msPerPixel);
      const told = [...new Set(during.map((one) => one.summary))]
        .slice(0, 2)
        .map((text) => ({ text, colour: colour("incident") }));
      return [...readoutAt(series, time, 1.5 * msPerPixel), ...told];
    },
  });
}

// The panels of a timeline: delay inside its smoke, loss, and traffic.

import { colour } from "./figure.js";
import { clamp, formatValue } from "./format.js";
import { band, label, level, line, spacedOut, trace } from "./marks.js";
import { ascending, linearScale, logScale, quantile } from "./scale.js";

/**
 * @typedef {object} Drawn A series, ready to draw.
 * @property {string} name
 * @property {Unit} unit
 * @property {string} ink The name of its colour.
 * @property {boolean} filled
 * @property {import("./points.js").Point[]} points
 * @property {import("./points.js").Expected[][]} expected
 * @property {Maybe} [speed]
 * @property {Maybe} [p95]
 * @property {boolean} [approximate] Whether that is of means over more than five minutes.
 */

/** @typedef {{ yaxis: string, range: number[], msPerPixel: number, log: boolean }} Frame */
/** @typedef {{ traces: Trace[], labels: Partial<Plotly.Annotations>[], ticks: Tick[], clipped: boolean }} Contents */

/** The least height of a traffic axis, in bit/s. */
const IDLE_LINK = 100;

/** The bounds of each layer of smoke, and its opacity. */
export const SMOKE = /** @type {const} */ ([
  ["min", "max", 0.14],
  ["p5", "p95", 0.2],
  ["p25", "p75", 0.3],
]);

/** How high the bulk of it reaches. The highest few points are left out, so that a spike cannot flatten the rest. @param {Drawn} one */
function bodyOf({ points, unit }) {
  /** @param {"p75" | "p95" | "value" | "max"} field @param {number} share */
  const reach = (field, share) => quantile(ascending(points.map((point) => point[field] ?? point.value)), share) ?? 0;
  const least = unit === "ms" ? Math.max(reach("p75", 0.97), reach("p95", 0.75)) : reach("value", 0.995);
  return clamp(reach("max", unit === "ms" ? 0.75 : 0.95), least, 3 * least);
}

/** @param {Drawn[]} series @param {Frame} frame */
function scaleOf(series, frame) {
  const { unit } = series[0];
  const [lows, bodies, highs] = /** @type {Maybe[][]} */ ([[], [], []]);
  for (const one of series) {
    const coming = one.expected.flat().filter((entry) => entry.start < frame.range[1]);
    const values = ascending(one.points.map((point) => point.value));

    const upper = ascending(coming.map((entry) => entry.upper));

    bodies.push(bodyOf(one), quantile(upper, 0.5), ...coming.map((entry) => entry.forecast), one.p95);
    lows.push(...values, ...one.points.map((point) => point.min), ...coming.map((entry) => entry.forecast));
    if (!frame.log) lows.push(...coming.map((entry) => entry.lower));
    highs.push(...values, ...one.points.map((point) => point.max), upper.at(-1));
  }
  const [body, highest] = [ascending(bodies).at(-1) ?? 0, ascending(highs).at(-1) ?? 0];
  if (!ascending(highs).length) return { ...linearScale(0, 0, 0, unit), ticks: [] };
  const floor = unit === "ms" ? 0 : IDLE_LINK;
  if (frame.log)
    return logScale(ascending(lows).find((value) => value > floor / 100) ?? 1, Math.max(highest, floor), unit);
  if (unit === "ms") return linearScale(ascending(lows)[0] ?? 0, body, highest, unit);
  const near = series.map((one) => one.speed ?? 0).filter((speed) => speed < 2 * body);
  return linearScale(0, Math.max(body, ...near, floor), highest, unit);
}

/** @param {import("./marks.js").Panel} panel @param {Drawn} one @param {boolean} alone */
function history(panel, { points, unit, ink, filled }, alone) {
  const traces = [];
  if (unit === "ms") {
    for (const [low, high, opacity] of SMOKE) {
      traces.push(band(panel, points, low, high, colour(ink, alone ? opacity : opacity / 1.5)));
    }
  } else {
    traces.push(band(panel, points, "value", "max", colour(ink, 0.14)));
    if (filled) traces.push(band(panel, points, null, "value", colour(ink, 0.3), { sloped: true }));
  }
  const broken = points.filter((point) => point.unmeasured);
  const foot = { yaxis: panel.yaxis, at: (/** @type {number} */ seconds) => seconds && 0.03 };
  traces.push(band(foot, broken, null, "unmeasured", colour("muted"), { border: 0.75 }));
  return [...traces, line(panel, points, "value", { color: colour(ink), width: 1.25 })];
}

/** @param {import("./marks.js").Panel} panel @param {Drawn} one @param {string} ink */
const future = (panel, one, ink) =>
  one.expected.flatMap((part) => [
    band(panel, part, "lower", "upper", colour(ink, 0.16), { sloped: true }),
    line(panel, part, "forecast", { color: colour(ink), dash: "dot", width: 1.75 }),
  ]);

/** Delay or traffic. What passes the top is marked there, and the highest get their values. @param {Drawn[]} series @param {Frame} frame @returns {Contents} */
export function valuePanel(series, frame) {
  const { unit } = series[0];
  const scale = scaleOf(series, frame);
  const panel = { yaxis: frame.yaxis, at: scale.at };
  const alone = series.length === 1;
  const traces = series.flatMap((one) => [
    ...history(panel, one, alone),
    ...future(panel, one, alone && unit === "ms" ? "forecast" : one.ink),
  ]);

  const spikes = series.flatMap((one) => {
    const tops = one.points.map((point) => [(point.start + point.end) / 2, point.max ?? point.value ?? 0]);
    const over = tops.filter(([, value]) => value > scale.top);
    const marker = { symbol: "triangle-up", size: 7, color: colour(one.ink) };
    traces.push(trace(panel, [over], { mode: "markers", marker, cliponaxis: false }));
    return over;
  });
  spikes.sort((a, b) => b[1] - a[1]);
  const yref = /** @type {Plotly.YAxisName} */ (frame.yaxis);
  const named = spacedOut(spikes, ([time]) => time, 110 * frame.msPerPixel).slice(0, 4);
  const labels = named.map(([x, value]) => {
    const xanchor = x > frame.range[1] - 70 * frame.msPerPixel ? "right" : "left";
    const place = { x, y: 1, yref, xshift: xanchor === "left" ? 3 : -3, yshift: -3, bgcolor: colour("card", 0.8) };
    return label(formatValue(value, unit), { ...place, xanchor, yanchor: "top" }, "text");
  });

  const speeds = new Set(series.map((one) => one.speed ?? 0));
  const busier = series.reduce((one, other) => ((other.p95 ?? 0) > (one.p95 ?? 0) ? other : one));
  const levels = [...speeds].map((value) => ({ value, text: "speed", ink: "muted" }));
  levels.push({
    value: busier.p95 ?? 0,
    text: `95th percentile${busier.approximate ? " ≈" : ""}`,
    ink: busier.ink,
  });
  for (const { value, text, ink } of levels.filter((one) => one.value > 0 && one.value <= scale.top)) {
    const drawn = level(panel, value, `${text} ${formatValue(value, unit)}`, frame.range, ink);
    traces.push(drawn.trace);
    labels.push(drawn.label);
  }
  return { traces, labels, ticks: scale.ticks, clipped: spikes.length > 0 };
}

/** On a root scale with a floor, so that one lost probe in a day still shows. @param {Drawn[]} series @param {Frame} frame @returns {Contents} */
export function lossPanel(series, frame) {
  const at = (/** @type {number} */ share) => share && Math.max(Math.sqrt(share), 0.08);
  const traces = series.map((one) => {
    const shade = series.length === 1 ? colour("loss") : colour(one.ink, 0.7);
    const lossy = one.points.filter((point) => point.loss);
    return band({ yaxis: frame.yaxis, at }, lossy, null, "loss", shade, { border: 0.75 });
  });
  const ticks = [
    { at: 0, text: "loss 0" },
    { at: 0.5, text: "25%" },
    { at: 1, text: "100%" },
  ];
  return { traces, labels: [], ticks, clipped: false };
}

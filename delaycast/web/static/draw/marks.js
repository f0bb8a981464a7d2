// The lines, bands and labels that charts are made of.

import { colour } from "./figure.js";

/** @typedef {"min" | "p5" | "p25" | "value" | "p75" | "p95" | "max" | "loss" | "lower" | "forecast" | "upper"} Field */
/** @typedef {{ start: number, end: number } & { [field in Field]?: Maybe }} Stretch */
/** @typedef {{ yaxis: string, at: (value: number) => number }} Panel */

/**
 * Runs of stretches that touch. Nothing is drawn between runs, so a gap stays a gap.
 * @param {Stretch[]} stretches
 */
function runs(stretches) {
  /** @type {Stretch[][]} */
  const found = [];
  let reached = -Infinity;
  for (const stretch of stretches) {
    if (stretch.start > reached + 2) found.push([]);
    found[found.length - 1].push(stretch);
    reached = stretch.end;
  }
  return found;
}

/** @param {Stretch[]} run @param {Field | null} field */
const steps = (run, field) => run.flatMap((one) => [one.start, one.end].map((at) => [at, (field && one[field]) ?? 0]));

/** Through the middle of each stretch, and out to both ends. @param {Stretch[]} run @param {Field | null} field */
function slopes(run, field) {
  const middles = run.map((one) => [(one.start + one.end) / 2, (field && one[field]) ?? 0]);
  return [[run[0].start, middles[0][1]], ...middles, [run[run.length - 1].end, middles[run.length - 1][1]]];
}

/**
 * @param {Panel} panel @param {number[][][]} paths Each is a list of [time, value]. @param {Trace} style
 * @returns {Trace}
 */
export function trace(panel, paths, style) {
  const x = paths.flatMap((path) => [...path.map(([time]) => time), null]);
  const y = paths.flatMap((path) => [...path.map(([, value]) => panel.at(value)), null]);
  return { type: "scatter", mode: "lines", x, y, yaxis: panel.yaxis, ...style };
}

/** @param {Panel} panel @param {Stretch[]} stretches @param {Field} field @param {Partial<Plotly.ScatterLine>} style */
export function line(panel, stretches, field, style) {
  const paths = runs(stretches.filter((one) => one[field] != null)).map((run) => slopes(run, field));
  return trace(panel, paths, { line: { simplify: false, ...style } });
}

/**
 * @param {Panel} panel @param {Stretch[]} stretches @param {Field | null} low With none, it stands on zero.
 * @param {Field} high @param {string} fillcolor @param {{ sloped?: boolean, outline?: number }} options
 */
export function band(panel, stretches, low, high, fillcolor, { sloped = false, outline = 0 } = {}) {
  const edge = sloped ? slopes : steps;
  const known = stretches.filter((one) => one[high] != null && (!low || one[low] != null));
  const paths = runs(known).map((run) => [...edge(run, high), ...edge(run, low).reverse()]);
  const border = { width: outline, color: fillcolor, simplify: false };
  return trace(panel, paths, { fill: "toself", fillcolor, line: border });
}

/**
 * Never a name: plotly would read it as markup.
 * @param {string} text @param {Partial<Plotly.Annotations>} place
 * @returns {Partial<Plotly.Annotations>}
 */
export const label = (text, place, ink = "muted") => ({
  text,
  showarrow: false,
  xanchor: "left",
  yanchor: "bottom",
  font: { color: colour(ink) },
  ...place,
});

/**
 * As many as have room for a label, the first ones first.
 * @template T
 * @param {T[]} items @param {(item: T) => number} time @param {number} room
 */
export function spacedOut(items, time, room) {
  /** @type {T[]} */
  const chosen = [];
  for (const item of items) if (chosen.every((other) => Math.abs(time(other) - time(item)) > room)) chosen.push(item);
  return chosen;
}

/** A dashed level across the chart. @param {Panel} panel @param {number} value @param {string} text @param {number[]} range */
export function level(panel, value, text, [since, until], ink = "muted") {
  const path = [since, until].map((time) => [time, value]);
  const yref = /** @type {Plotly.YAxisName} */ (panel.yaxis);
  return {
    trace: trace(panel, [path], { line: { width: 1, dash: "dash", color: colour(ink) } }),
    label: label(text, { x: since, y: panel.at(value), yref, xshift: 4, bgcolor: colour("card", 0.8) }, ink),
  };
}

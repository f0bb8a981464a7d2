// The lines, bands and labels that charts are made of.

import { colour } from "./figure.js";
import { outline, runs, slopes, steps } from "./paths.js";

/** @typedef {import("./paths.js").Field} Field */
/** @typedef {import("./paths.js").Stretch} Stretch */
/** @typedef {{ yaxis: string, at: (value: number) => number }} Panel */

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
 * @param {Panel} panel @param {Stretch[]} stretches @param {Field | null} low
 * @param {Field} high @param {string} fillcolor @param {{ sloped?: boolean, border?: number }} options
 */
export function band(panel, stretches, low, high, fillcolor, { sloped = false, border = 0 } = {}) {
  const edge = sloped ? slopes : steps;
  const known = stretches.filter((one) => one[high] != null && (!low || one[low] != null));
  const paths = runs(known).map((run) => outline(run, low, high, edge));
  const rim = { width: border, color: fillcolor, simplify: false };
  return trace(panel, paths, { fill: "toself", fillcolor, line: rim });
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

// What lies behind a timeline's lines: its incidents, and the future.

import { colour } from "./figure.js";
import { label, spacedOut } from "./marks.js";

/** @typedef {{ from: number, to: number, kind: string, summary: string }} Trouble */
/** @typedef {{ x: number, text: string, ink: string }} Heading */

/**
 * The incidents in view, oldest first and at least two pixels wide. A group's counts only while these targets were in it.
 * @param {Incident[]} incidents @param {string[]} targets @param {number[]} range @param {number} now @param {number} msPerPixel
 * @returns {Trouble[]}
 */
export function troublesOf(incidents, targets, [since, until], now, msPerPixel) {
  const parts = incidents.flatMap((incident) => {
    const members = incident.members?.filter((member) => targets.includes(member.target));
    return (members?.length ? members : [incident]).map(({ start, end, kind }) => {
      return { from: Date.parse(start), to: end ? Date.parse(end) : now, kind, summary: incident.summary };
    });
  });
  return parts
    .filter(({ from, to }) => to >= since && from <= until)
    .map((part) => ({ ...part, from: Math.max(part.from, since), to: Math.max(part.to, part.from + 2 * msPerPixel) }))
    .sort((a, b) => a.from - b.from);
}

/** Those that overlap become one, so that their shades do not add up. @param {Trouble[]} troubles */
function joined(troubles) {
  /** @type {{ from: number, to: number }[]} */
  const stretches = [];
  for (const { from, to } of troubles) {
    const last = stretches.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else stretches.push({ from, to });
  }
  return stretches;
}

/**
 * @param {Trouble[]} troubles @param {Heading[]} future The first is the line at now, if that is in view.
 * @param {number} until @param {number} msPerPixel
 */
export function backdrop(troubles, future, until, msPerPixel) {
  const tall = /** @type {const} */ ({ type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", line: { width: 0 } });
  /** @type {Partial<Plotly.Shape>[]} */
  const shapes = joined(troubles).map(({ from, to }) => {
    return { ...tall, x0: from, x1: to, fillcolor: colour("incident", to - from > 20 * msPerPixel ? 0.14 : 0.3) };
  });
  if (future.length) {
    const now = future[0].x;
    shapes.push({ ...tall, x0: now, x1: until, fillcolor: colour("muted", 0.05) });
    shapes.push({
      ...tall,
      type: "line",
      layer: "above",
      x0: now,
      x1: now,
      line: { width: 1, color: colour("muted") },
    });
  }
  const longest = troubles.toSorted((a, b) => b.to - b.from - (a.to - a.from));
  const kinds = longest.map(({ from, kind }) => ({ x: from, text: kind, ink: "warning" }));
  const labels = spacedOut([...future, ...kinds], (one) => one.x, 56 * msPerPixel).map(({ x, text, ink }) => {
    const xanchor = x > until - 7 * text.length * msPerPixel ? "right" : "left";
    return label(text, { x, y: 1, yref: "paper", yshift: 4, xanchor }, ink);
  });
  return { shapes, labels };
}

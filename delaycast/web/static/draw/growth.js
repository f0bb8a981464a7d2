// A link's busiest hour of each week, and its way to the day on which it is full.

import { formatDay, timeTicks } from "./clock.js";
import { axis, colour, drawFigure, inkOf, plotWidth } from "./figure.js";
import { DAY, formatValue } from "./format.js";
import { label, level, line, trace } from "./marks.js";
import { rowsOf } from "./points.js";
import { ascending, linearScale } from "./scale.js";

const WEEK = 7 * DAY;

/** Steady growth from one [time, value] to another. @param {number[]} from @param {number[]} to */
const growing = ([start, low], [end, high]) =>
  Array.from({ length: 21 }, (_, step) => [start + ((end - start) * step) / 20, low * (high / low) ** (step / 20)]);

/** @param {HTMLElement} element @param {Growth} link @param {number} now  */
export function drawGrowth(element, { weeks, threshold, busiest_hour, full, state, direction }, now) {
  const ink = inkOf(direction);
  const past = rowsOf(weeks).map(({ time, busiest_hour }) => ({
    start: Date.parse(time),
    end: Date.parse(time) + WEEK,
    value: busiest_hour,
  }));
  const since = past[0].start;
  const expected = full && state !== "over" ? Date.parse(full.expected) : null;
  const last = Math.max(past[past.length - 1].end, expected ?? 0);
  const until = last + (last - since) * 0.15;
  const highest = ascending([threshold, ...past.map((week) => week.value)]).at(-1) ?? 0;
  const scale = linearScale(0, highest, highest, "bit/s");
  const panel = { yaxis: "y", at: scale.at };
  const traces = [line(panel, past, "value", { color: colour(ink), width: 1.75 })];
  const annotations = [];
  /** @type {import("./figure.js").Key[]} */
  const legend = [{ text: "each week's busiest hour", colour: colour(ink), shape: "line" }];
  if (threshold) {
    const drawn = level(panel, threshold, `full at ${formatValue(threshold, "bit/s")}`, [since, until], "bad");
    traces.push(drawn.trace);
    annotations.push(drawn.label);
  }
  if (full && expected && threshold && busiest_hour) {
    const toward = (/** @type {number} */ time) => growing([now, busiest_hour], [time, threshold]);
    const slowest = full.latest
      ? toward(Date.parse(full.latest))
      : [
          [now, busiest_hour],
          [until, busiest_hour],
          [until, threshold],
        ];
    const fan = [...toward(Date.parse(full.earliest)), ...slowest.reverse()];
    traces.push(trace(panel, [fan], { fill: "toself", fillcolor: colour("forecast", 0.16), line: { width: 0 } }));
    traces.push(trace(panel, [toward(expected)], { line: { color: colour("forecast"), dash: "dot", width: 1.75 } }));
    annotations.push(
      label(formatDay(expected, true), { x: expected, y: scale.at(threshold), xanchor: "center" }, "forecast"),
    );
    legend.push({ text: "expected, with its 90% range", colour: colour("forecast"), shape: "dashes" });
  }
  const xaxis = axis([since, until], timeTicks(since, until, plotWidth(element) / 80));
  return drawFigure(element, {
    label: "The busiest hour of each week",
    height: 240,
    traces,
    layout: { xaxis, yaxis: axis([0, 1], scale.ticks), annotations },
    legend,
    readout(across) {
      const time = since + across * (until - since);
      const week = past.find((one) => one.start <= time && time < one.end);
      return week ? [{ text: `Week of ${formatDay(week.start)}` }, { text: formatValue(week.value, "bit/s") }] : [];
    },
  });
}

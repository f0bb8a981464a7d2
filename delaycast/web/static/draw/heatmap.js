// Each local hour of each day as a cell, which shows what happens at the same time every day.

import { formatDay, formatRange, fromWallClock } from "./clock.js";
import { axis, colour, drawFigure, inkOf, isNarrow, plotWidth } from "./figure.js";
import { clamp, formatShare, formatValue, HOUR } from "./format.js";
import { ascending, quantile } from "./scale.js";

const DAYS_AS_ROWS = 16;
const SOME_LOSS = 0.01;
const MOSTLY_LOST = 0.5;
const SHADES = 4;

/**
 * A few days are rows, as in a calendar. More are columns, so that a year fits.
 * @param {HTMLElement} element @param {Heatmap} heatmap
 * @param {(since: number, until: number) => void} [onChoose] It is given the hour that was clicked.
 */
export function drawHeatmap(element, { days, hours, unit, direction, p50, mean, loss }, onChoose) {
  const asRows = days.length <= DAYS_AS_ROWS;
  const startOf = (/** @type {number} */ day, hour = 12) => fromWallClock(Date.parse(`${days[day]}T${hours[hour]}Z`));
  const cells = days.flatMap((_, day) =>
    hours.map((_, hour) => {
      const [x, y] = asRows ? [hour + 0.5, day + 0.5] : [day + 0.5, hour + 0.5];
      return { x, y, level: p50?.[hour][day] ?? mean[hour][day], loss: loss?.[hour][day] ?? 0 };
    }),
  );
  const levels = ascending(cells.map((cell) => cell.level));
  const low = quantile(levels, 0.02) ?? 0;
  // Differences of under a tenth stay pale, since nobody would notice them.
  const high = Math.max(quantile(levels, 0.98) ?? 0, low * 1.1) || 1;

  const [columns, rows] = asRows ? [24, days.length] : [days.length, 24];
  const [cellWidth, cellHeight] = [plotWidth(element) / columns, asRows ? 18 : 10];
  const place = { x: cells.map((cell) => cell.x), y: cells.map((cell) => cell.y) };
  /** @type {Trace} */
  const grid = { type: "heatmap", ...place, showscale: false, xgap: cellWidth > 8 ? 1 : 0, ygap: 1 };
  const shade = (/** @type {number} */ share) => colour(inkOf(direction), 0.16 + 0.84 * share);
  const lossy = cells.filter((cell) => cell.loss >= SOME_LOSS && cell.loss < MOSTLY_LOST);
  const lost = cells.map((cell) => (cell.loss >= MOSTLY_LOST ? 1 : null));
  const dot = { color: colour("loss"), size: clamp(cellWidth, 3, 6), line: { color: colour("card"), width: 0.75 } };
  /** @type {Trace[]} */
  const traces = [
    {
      ...grid,
      z: cells.map((cell) => cell.level ?? null),
      zmin: low,
      zmax: high,
      colorscale: [
        [0, shade(0)],
        [1, shade(1)],
      ],
    },
    {
      ...grid,
      z: lost,
      zmin: 0,
      zmax: 1,
      colorscale: [
        [0, colour("loss")],
        [1, colour("loss")],
      ],
    },
    { type: "scatter", mode: "markers", x: lossy.map((cell) => cell.x), y: lossy.map((cell) => cell.y), marker: dot },
  ];

  const apart = isNarrow(element) || !asRows ? 6 : 3;
  const times = hours.flatMap((text, hour) => (hour % apart ? [] : [{ at: hour, text }]));
  const every = asRows ? 1 : Math.ceil(90 / cellWidth);
  const dates = days.flatMap((_, day) =>
    day % every ? [] : [{ at: day + 0.5, text: formatDay(startOf(day), days.length > 180) }],
  );
  /** @type {import("./figure.js").Key[]} */
  const legend = Array.from({ length: levels.length && SHADES }, (_, step) => ({
    text: formatValue(low + ((high - low) * step) / (SHADES - 1), unit) + (step === SHADES - 1 ? " or more" : ""),
    colour: shade(step / (SHADES - 1)),
  }));
  if (lossy.length) legend.push({ text: "1% or more lost", colour: colour("loss"), shape: "dot" });
  if (lost.some(Boolean)) legend.push({ text: "half or more lost", colour: colour("loss") });

  /** @param {number} across @param {number} down */
  function cellAt(across, down) {
    const [column, row] = [Math.floor(across * columns), Math.floor(down * rows)];
    const [day, hour] = asRows ? [row, column] : [column, row];
    return { ...cells[day * 24 + hour], start: startOf(day, hour) };
  }
  return drawFigure(element, {
    label: `${unit === "ms" ? "Median delay" : "Mean traffic"} in each hour of each day`,
    height: rows * cellHeight + 48,
    traces,
    layout: {
      xaxis: axis([0, columns], asRows ? times : dates, { showgrid: false }),
      yaxis: axis([rows, 0], asRows ? dates : times, { showgrid: false }),
    },
    legend,
    readout(across, down) {
      const cell = cellAt(across, down);
      const found = [
        cell.level != null && formatValue(cell.level, unit),
        cell.loss && `${formatShare(cell.loss)} lost`,
      ];
      const told = found.filter(Boolean).join(", ") || "not measured";
      return [{ text: formatRange(cell.start, cell.start + HOUR) }, { text: told }];
    },
    onClick: onChoose && ((across, down) => onChoose(cellAt(across, down).start, cellAt(across, down).start + HOUR)),
  });
}

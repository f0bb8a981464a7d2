// A target's heat maps.

import { zoneName } from "../draw/clock.js";
import { DAY, HOUR, MINUTE } from "../draw/format.js";
import { drawHeatmap } from "../draw/heatmap.js";
import { named } from "../server.js";
import { figureCards, heading, note } from "./parts.js";
import { stamp } from "./range.js";

const SHORTEST = 14 * DAY;

/**
 * They cover the chart's range, and at least the two weeks up to its end.
 * @param {Element} parent @param {Ask} ask @param {Described[]} own @param {number} since @param {number} end
 * @param {(since: number, until: number) => void} onChoose
 */
export async function drawHeatmapCards(parent, ask, own, since, end, onChoose) {
  const [from, to] = [Math.min(since, end - SHORTEST), end].map((time) => stamp(Math.ceil(time / HOUR) * HOUR));
  const asked = { since: from, until: to, timezone: zoneName() };
  const maps = await Promise.all(own.map((one) => ask("heatmap", { ...named(one), ...asked }, MINUTE)));
  const what = (/** @type {Heatmap} */ map) =>
    `${map.direction ? `mean traffic ${map.direction}` : "median delay"} of ${own[0].target}`;
  figureCards(
    parent,
    maps.map((map) => ({
      head: [heading("Hour by day", `${what(map)}; click an hour to see it`), !map.days.length && note("Nothing yet.")],
      shows: map,
      draw: map.days.length > 0 && ((figure) => drawHeatmap(figure, map, onChoose)),
    })),
  );
}

// The overview's small charts, which are fetched only for the rows on screen.

import { formatRange } from "../draw/clock.js";
import { svg } from "../draw/dom.js";
import { outline, runs, slopes, steps } from "../draw/paths.js";
import { pointsOf } from "../draw/points.js";
import { ascending, linearScale, quantile } from "../draw/scale.js";

const [WIDTH, HEIGHT] = [180, 32];
const AT_ONCE = 100;

/** @param {Sparkline} chart @param {Unit} unit */
export function sparkline(chart, unit) {
  const points = pointsOf(chart.points, unit).filter((point) => point.value != null || point.loss);
  const [since, until] = [points[0]?.start ?? Date.parse(chart.since), Date.parse(chart.until)];
  const known = points.filter((point) => point.value != null);
  const values = ascending(known.map((point) => point.value));
  const tops = ascending(known.map((point) => point.max ?? point.value));
  const body = Math.max(quantile(values, 0.95) ?? 0, quantile(tops, 0.7) ?? 0);
  const scale = linearScale(unit === "ms" ? (values[0] ?? 0) : 0, body, tops.at(-1) ?? 0, unit);
  const x = (/** @type {number} */ time) => ((WIDTH * (time - since)) / (until - since)).toFixed(1);

  /** @param {string} name @param {number[][][]} paths @param {(value: number) => number} at */
  function path(name, paths, at = scale.at) {
    const corners = paths.map((one) => one.map(([time, value]) => [x(time), (HEIGHT * (1 - at(value))).toFixed(1)]));
    return svg("path", { class: name, d: corners.map((one) => `M${one.join(" ")}`).join("") });
  }
  const smoke = runs(known.filter((point) => point.max != null)).map((run) => outline(run, "value", "max", steps));
  const loss = runs(points.filter((point) => point.loss)).map((run) => outline(run, null, "loss", steps));
  return svg(
    "svg",
    { class: "sparkline", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" },
    svg("title", {}, formatRange(since, until)),
    path("smoke", smoke),
    path("loss", loss, (share) => share && Math.max(share, 0.12)),
    path(
      "median",
      runs(known).map((run) => slopes(run, "value")),
    ),
  );
}

/**
 * Bring `kept` up to date for the rows that are on screen or nearly so.
 * @param {Ask} ask @param {Element} list Its rows have a `data-id`.
 * @param {Map<number, Sparkline & { fetched: number }>} kept @param {number} maxAge
 * @returns {Promise<boolean>} Whether anything was fetched.
 */
export async function fetchSparklines(ask, list, kept, maxAge) {
  const ids = [...list.querySelectorAll("[data-id]")]
    .filter(
      (row) =>
        row.getBoundingClientRect().bottom > -innerHeight / 2 && row.getBoundingClientRect().top < innerHeight * 1.6,
    )
    .map((row) => Number(row.getAttribute("data-id")))
    .filter((id) => performance.now() - (kept.get(id)?.fetched ?? -Infinity) > maxAge);
  if (!ids.length) return false;
  const { sparklines } = await ask("sparklines", { ids: ids.slice(0, AT_ONCE).join() });
  for (const one of sparklines) kept.set(one.id, { ...one, fetched: performance.now() });
  return true;
}

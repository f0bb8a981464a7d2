// The corners of lines and bands, as lists of [time, value].

/** @typedef {"min" | "p5" | "p25" | "value" | "p75" | "p95" | "max" | "loss" | "unmeasured" | "lower" | "forecast" | "upper"} Field */
/** @typedef {{ start: number, end: number } & { [field in Field]?: Maybe }} Stretch */

/**
 * Runs of stretches that touch. Nothing is drawn between runs, so a gap stays a gap.
 * @param {Stretch[]} stretches
 */
export function runs(stretches) {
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
export const steps = (run, field) =>
  run.flatMap((one) => [one.start, one.end].map((at) => [at, (field && one[field]) ?? 0]));

/** Through the middle of each stretch, and out to both ends. @param {Stretch[]} run @param {Field | null} field */
export function slopes(run, field) {
  const middles = run.map((one) => [(one.start + one.end) / 2, (field && one[field]) ?? 0]);
  return [[run[0].start, middles[0][1]], ...middles, [run[run.length - 1].end, middles[run.length - 1][1]]];
}

/**
 * Along the top and back along the bottom.
 * @param {Stretch[]} run @param {Field | null} low With none, it stands on zero. @param {Field} high
 * @param {typeof steps} edge
 */
export const outline = (run, low, high, edge) => [...edge(run, high), ...edge(run, low).reverse()];

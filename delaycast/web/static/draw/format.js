// Values as people read them, with the same rounding as on the command line.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNKNOWN = "–";

/** To three figures. @param {Maybe} value @param {string[]} units Each is a thousand times the last. */
function scaled(value, units) {
  if (value == null || !Number.isFinite(value)) return UNKNOWN;
  let power = 0;
  value = Math.round(value * 100) / 100;
  for (; Math.abs(value) >= 999.5 && power < units.length - 1; power++) value /= 1000;
  const size = Math.abs(value);
  return `${value.toFixed(size === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${units[power]}`;
}

/** @param {Maybe} value @param {Unit} unit */
export function formatValue(value, unit) {
  if (unit !== "ms") return scaled(value, ["bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"]);
  return value === 0 ? "0 ms" : scaled(value == null ? null : value * 1000, ["µs", "ms", "s"]);
}

/** Such as "19.8 to 21.0 ms". @param {Maybe} low @param {Maybe} high @param {Unit} unit */
export function formatBetween(low, high, unit) {
  if (low == null || high == null) return UNKNOWN;
  const [from, to] = [formatValue(low, unit), formatValue(high, unit)];
  const [number, name] = from.split(" ");
  return `${low === 0 || to.endsWith(` ${name}`) ? number : from} to ${to}`;
}

/** @param {Maybe} bytes */
export const formatSize = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB", "PB"]);

/** @param {Maybe} count */
export const formatCount = (count) => (count == null ? UNKNOWN : count.toLocaleString("en"));

/** Such as "1 host" or "2 hosts". @param {number} count @param {string} noun */
export const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Rounded down, so that a bad minute is never rounded away. @param {Maybe} share */
export const formatAvailability = (share) => (share == null ? UNKNOWN : `${Math.floor(share * 1e5 + 1e-6) / 1e3}%`);

/** Only none is 0%, and only all is 100%. @param {Maybe} share */
export function formatShare(share) {
  if (share == null) return UNKNOWN;
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.99 && share < 1) return formatAvailability(share);
  return `${(share * 100).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
}

/** A rough length of time. @param {number} ms */
export function formatAge(ms) {
  if (ms >= 2 * DAY) return `${Math.round(ms / DAY)} days`;
  if (ms >= 2 * HOUR) return `${Math.round(ms / HOUR)} h`;
  if (ms >= 2 * MINUTE) return `${Math.round(ms / MINUTE)} min`;
  return ms > 0 && ms < SECOND ? `${Math.round(ms)} ms` : `${Math.round(Math.max(ms, 0) / SECOND)} s`;
}

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

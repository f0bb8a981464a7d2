// The daemon's own state: its view, and what every view says of it.

import { formatMoment } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { formatAge, formatCount, formatShare, formatSize, SECOND } from "../draw/format.js";
import { patch } from "../patch.js";
import { linkTo } from "../route.js";
import { badge, card, heading, note, notice, sentence, stacked, table, targetLink, tile } from "./parts.js";

const MOST_TARGETS = 20;
/** The name and meaning of each count in the daemon's health record. */
const COUNTS = {
  late_ticks: ["Late probes", "not sent, because their moment had passed or to shed load"],
  local_drops: ["Dropped here", "made unknown by this machine, and not by the network"],
  store_dropped: ["Not stored", "records given up while the store could not be written"],
  export_backlog: ["Waiting for InfluxDB", "records not yet delivered"],
  export_rejected: ["Rejected by InfluxDB", "lines that it refused for good"],
  export_dropped: ["Never exported", "records that retention took before they were delivered"],
};

const command = (/** @type {string} */ text) => el("code", {}, text);

/** @param {Health} health */
export function daemonNotices({ daemon, faults, last_sample, history_end, now }) {
  if (daemon === "never" && history_end) {
    return [
      notice(
        "idle",
        "This store holds only imported history.",
        "Start measuring with ",
        command("delaycast run HOST"),
        ".",
      ),
    ];
  }
  if (daemon === "never") {
    const ways = [
      "Start measuring with ",
      command("delaycast run HOST"),
      ", or add history with ",
      command("delaycast import"),
      ".",
    ];
    return [notice("idle", "No daemon has run on this store.", ...ways)];
  }
  if (daemon === "stopped") {
    const last = last_sample && Date.parse(last_sample);
    const ended = last
      ? `Its last sample was on ${formatMoment(last)}, ${formatAge(Date.parse(now) - last)} ago. `
      : "";
    return [
      notice(
        "warning",
        "The daemon has stopped, so nothing is being measured.",
        ended,
        "Start it with ",
        command("delaycast run"),
        ".",
      ),
    ];
  }
  return faults.map((fault) => notice("bad", "delaycast has a fault:", fault));
}

/** @param {Health} health */
function problemsOf({ problems }) {
  const items = problems.map(({ text, blocking, targets }) => {
    const links = targets.slice(0, MOST_TARGETS).map((target) => targetLink({ target, direction: null }));
    const about = el("div", {}, el("div", {}, sentence(text)), el("small", { class: "facts" }, ...links));
    return el("li", {}, blocking ? badge("problem") : badge("note"), about);
  });
  return items.length
    ? el("ul", { class: "incidents" }, ...items)
    : note("Nothing keeps a target from being measured.");
}

/** @returns {View} */
export function healthView() {
  const whole = el("div", { class: "stack" });
  /** The two newest health records, whose difference is the present use of the CPU. @type {HealthFigures[]} */
  let records = [];

  /** @param {Ask} _ @param {Health} health */
  async function refresh(_, health) {
    const running = health.daemon === "running";
    const figures = running ? health.figures : null;
    if (figures && figures.time !== records.at(-1)?.time) records = [...records.slice(-1), figures];
    const [before, after] = records;
    const cpu =
      after && ((after.cpu_seconds - before.cpu_seconds) * SECOND) / (Date.parse(after.time) - Date.parse(before.time));
    const troubled = health.faults.length > 0 || Boolean(figures?.stalled);
    const verdict = !running
      ? badge("", health.daemon === "never" ? "never run" : "stopped", "idle")
      : troubled
        ? badge("fault")
        : badge("ok", "running");
    const states = Object.entries(health.states).map(([state, count]) =>
      el("a", { href: linkTo("", { state }) }, badge(state, `${formatCount(count)} ${state}`)),
    );
    const tiles = [
      tile(
        "Last sample",
        health.last_sample ? `${formatAge(Date.parse(health.now) - Date.parse(health.last_sample))} ago` : "none",
      ),
      tile(
        "CPU",
        formatShare(figures && cpu >= 0 ? cpu : null),
        figures && (after ? "of one core" : "known in a few seconds"),
      ),
      tile("Memory", formatSize(figures?.memory_bytes), figures && "with the trainer"),
      tile(
        "Store",
        formatSize(health.store_bytes),
        health.max_size ? `of at most ${formatSize(health.max_size)}` : null,
      ),
    ];
    const counts = Object.entries(COUNTS).map(([key, [name, meaning]]) => [
      stacked(name, meaning),
      formatCount(figures?.[/** @type {keyof COUNTS} */ (key)]),
    ]);
    const settings = [
      ["Version", health.version],
      ["Probe", health.probe],
      ["Shard", health.shard && `${health.shard}; these pages show only its share`],
      ["Store", health.store],
      ["Model", health.model],
      ["Time zone of forecasts", health.timezone],
      ["Samples are kept for", health.retention_seconds ? formatAge(health.retention_seconds * SECOND) : null],
    ].filter(([, value]) => value);

    const uncounted = note(running ? "The first counts come within 10 seconds." : "Only a running daemon counts.");
    patch(
      whole,
      el("div", { class: "bar" }, el("h1", {}, "Health"), verdict),
      el("dl", { class: "tiles" }, ...tiles),
      card(heading("Series"), el("div", { class: "chips" }, ...states), problemsOf(health)),
      el(
        "div",
        { class: "columns health" },
        card(heading("Since the daemon started"), figures ? table([], counts) : uncounted),
        card(heading("Set-up"), table([], settings)),
      ),
    );
    return 2 * SECOND;
  }
  return { title: "Health", parts: [whole], refresh };
}

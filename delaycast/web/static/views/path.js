// The hops on the way to a host, from the daemon's latest trace.

import { formatMoment } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { formatShare, formatValue } from "../draw/format.js";
import { badge, card, heading, note, notice, table } from "./parts.js";

/** @param {Hop} hop @param {Maybe} suspect @param {number} longest */
function hopRow({ ttl, address, rtt_ms, usual_ms, loss, sent }, suspect, longest) {
  const name = el(
    "span",
    { class: "hop" },
    el("small", {}, String(ttl)),
    address ?? el("span", { class: "muted" }, "no answer"),
    ttl === suspect && badge("", "from here", "bad"),
  );
  if (rtt_ms === null) return [name, "", "", "", ""];
  const bar = el("meter", { max: longest, value: rtt_ms, "aria-hidden": "true" });
  return [name, bar, formatValue(rtt_ms, "ms"), formatValue(usual_ms, "ms"), `${formatShare(loss)} of ${sent}`];
}

/** @param {TracedPath} trace */
export function pathCard({ target, time, hops, suspect, summary, changes }) {
  const longest = Math.max(...hops.map((hop) => hop.rtt_ms ?? 0));
  const rows = hops.map((hop) => hopRow(hop, suspect, longest));
  return card(
    heading("Path", `to ${target}, traced ${formatMoment(Date.parse(time), true)}`),
    suspect ? notice("warning", summary) : el("p", {}, summary),
    table(["Hop", "", "Delay", "Usual", "Unanswered"], rows),
    ...changes.map((change) => note(`${formatMoment(Date.parse(change.time))}: ${change.summary}.`)).reverse(),
  );
}

// A host or an interface, alone or beside others.

import { formatRange } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { clamp, SECOND } from "../draw/format.js";
import { patch } from "../patch.js";
import { ifRefused, Refusal } from "../server.js";
import { drawGrowthCards } from "./capacity.js";
import { chartCard } from "./chart.js";
import { chosenTargets } from "./compare.js";
import { figuresCards, figuresOf, unrecordedNote } from "./figures.js";
import { drawHeatmapCards } from "./hours.js";
import { incidentList } from "./incidents.js";
import { forecastsOf, forecastTable, qualityTable } from "./outlook.js";
import { card, heading, note, reportLink } from "./parts.js";
import { pathCard } from "./path.js";
import { explanations, standingTiles, titleOf } from "./standing.js";

const MOST_INCIDENTS = 20;

/** A target's series. @param {Ask} ask @param {string} target */
async function describe(ask, target) {
  const naming = ifRefused((reason) => Promise.reject(new Refusal(`“${target}”: ${reason}`)));
  return (await ask("target", { target }, SECOND).catch(naming)).series;
}

/** @param {Answers["incidents"]} found */
function incidentsTold({ incidents, total }) {
  if (!total) return [note("None on record.")];
  const more = total > MOST_INCIDENTS && note(`These are the newest ${MOST_INCIDENTS} of ${total}.`);
  return [incidentList(incidents, MOST_INCIDENTS), more];
}

/** @returns {View} */
export function targetView() {
  const chart = chartCard();
  const [title, report, told, tiles] = [el("div"), el("div"), el("div"), el("dl", { class: "tiles" })];
  const [maps, tables, growth] = Array.from({ length: 3 }, () => el("div", { class: "columns" }));
  const [troubles, way] = [card(), el("div", { hidden: true })];

  /** @param {Ask} ask @param {Health} health */
  async function refresh(ask, health) {
    const [names, running] = [chosenTargets(), health.daemon === "running"];
    chart.prepare();
    const targets = await Promise.all(names.map((target) => describe(ask, target)));
    const [own, series] = [targets[0], targets.flat()];
    patch(title, ...titleOf(own));
    patch(told, ...explanations(own, running));
    patch(tiles, ...(running ? standingTiles(own) : []));

    const { since, end, asked, charts, incidents, maxAge, complete } = await chart.refresh(ask, series, running);
    patch(report, reportLink(asked));
    const host = own.find((one) => !one.direction);
    const [forecasts, figures, traced] = await Promise.all([
      Promise.all(series.map((one) => forecastsOf(ask, one, running))),
      figuresOf(ask, series, asked, Math.max(maxAge, 2 * SECOND)),
      host && ask("path", { target: host.target }, 5 * SECOND),
    ]);
    complete(forecasts, figures);

    const [range, whose] = [formatRange(since, end), names.length > 1 ? names[0] : ""];
    const coming = card(heading("Forecast", whose), ...forecastTable(own, forecasts));
    const quality = card(heading("How good the forecasts have been", whose), ...qualityTable(own, forecasts, charts));
    patch(tables, ...figuresCards(figures, range), coming, quality);
    patch(way, traced?.path && pathCard(traced.path));
    way.hidden = !traced?.path;
    patch(troubles, heading("Incidents", range), ...incidentsTold(incidents), unrecordedNote(figures));
    await Promise.all([drawHeatmapCards(maps, ask, own, since, end, chart.show), drawGrowthCards(growth, ask, own)]);
    return running ? clamp(maxAge, SECOND, 5 * SECOND) : 5 * SECOND;
  }
  const top = el("div", { class: "bar top" }, title, report);
  const parts = [top, told, tiles, chart.element, way, maps, tables, growth, troubles];
  return { title: chosenTargets()[0], parts, refresh };
}

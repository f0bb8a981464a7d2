// Draws the charts of the HTML report, from the data in it. report.py joins this to the modules that it imports.

import { setZone } from "./draw/clock.js";
import { drawHeatmap } from "./draw/heatmap.js";
import { drawTimeline } from "./draw/timeline.js";

const drawings = JSON.parse(document.getElementById("drawings")?.textContent ?? "");
setZone(drawings.zone);

function drawReport() {
  document.querySelectorAll(".target").forEach((section, place) => {
    const { series, incidents, heatmaps } = drawings.sections[place];
    const [timeline, ...maps] = /** @type {NodeListOf<HTMLElement>} */ (section.querySelectorAll(".drawing"));
    drawTimeline(timeline, { series, incidents });
    for (const [which, element] of maps.entries()) drawHeatmap(element, heatmaps[which]);
  });
}

for (const part of document.querySelectorAll(".drawn")) part.removeAttribute("hidden");
drawReport();
addEventListener("resize", () => matchMedia("print").matches || drawReport());

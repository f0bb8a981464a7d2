// What every chart has: a plot, a readout under the pointer, and a legend.
// Plotly reads its labels as markup, so it is given only numbers and our own words. Names go in the readout and legend.

import { el } from "./dom.js";
import { clamp } from "./format.js";

/** @typedef {{ text: string, colour?: string, shape?: "line" | "dashes" | "area" | "dot" | "spike" }} Key */

/**
 * @typedef {object} Figure
 * @property {string} label For a reader who cannot see it.
 * @property {number} height
 * @property {Trace[]} traces
 * @property {Partial<Plotly.Layout>} layout
 * @property {Key[]} legend
 * @property {(across: number, down: number) => Key[]} readout The lines to show at a place, given in shares of the plot.
 * @property {(across: number, down: number) => void} [onClick]
 * @property {(since: number, until: number) => void} [onZoom] With it, a drag chooses a range.
 */

/** A colour of base.css, in the present theme. @param {string} name */
export function colour(name, opacity = 1) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return `rgba(${[1, 3, 5].map((place) => parseInt(hex.slice(place, place + 2), 16)).join()},${opacity})`;
}

/** The colour that a series has in a chart of its own target. @param {Direction} direction */
export const inkOf = (direction) => (direction === "out" ? "series-1" : "series-0");

/** @param {Element} element */
export const isNarrow = (element) => element.clientWidth < 600;

/** @param {Element} element */
const margins = (element) => ({ l: 76, r: isNarrow(element) ? 4 : 12, t: 22, b: 26 });

/** In pixels. @param {Element} element */
export const plotWidth = (element) => Math.max(element.clientWidth - margins(element).l - margins(element).r, 100);

/**
 * @param {number[]} range @param {Tick[]} ticks @param {Partial<Plotly.LayoutAxis>} more
 * @returns {Partial<Plotly.LayoutAxis>}
 */
export function axis(range, ticks, more = {}) {
  const labels = { tickvals: ticks.map((tick) => tick.at), ticktext: ticks.map((tick) => tick.text), tickangle: 0 };
  const lines = { gridcolor: colour("grid"), zeroline: false, ticklen: 5, tickcolor: "rgba(0,0,0,0)" };
  return { type: "linear", range, fixedrange: true, ticks: "outside", ...labels, ...lines, ...more };
}

/** @param {Key} key */
const keyElement = (key) =>
  el("span", {}, key.colour && el("i", { class: key.shape ?? "area", style: `color:${key.colour}` }), key.text);

/** Draw in an empty element, or bring its earlier drawing up to date. @param {HTMLElement} element @param {Figure} figure */
export async function drawFigure(element, figure) {
  // Plotly covers the page during a drag, which a new drawing would break off.
  if (document.querySelector(".dragcover") || !element.isConnected) return;
  if (!element.querySelector(".plot")) {
    element.classList.add("figure");
    const parts = [el("div", { class: "plot", role: "img" }), el("div", { class: "legend" })];
    element.replaceChildren(...parts, el("div", { class: "readout", hidden: true }));
  }
  const [plot, legend, readout] = /** @type {HTMLElement[]} */ ([...element.children]);
  const [margin, width, height] = [margins(element), element.clientWidth, figure.height];
  plot.ariaLabel = figure.label;
  legend.replaceChildren(...figure.legend.map(keyElement));

  /** @param {MouseEvent} event */
  function placeOf(event) {
    const box = plot.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const [across, down] = [(x - margin.l) / plotWidth(element), (y - margin.t) / (height - margin.t - margin.b)];
    return { x, y, across, down, inside: Math.min(across, down) >= 0 && Math.max(across, down) < 1 };
  }
  plot.onpointermove = plot.onpointerdown = (event) => {
    const { x, y, across, down, inside } = placeOf(event);
    const lines = inside ? figure.readout(across, down) : [];
    readout.replaceChildren(...lines.map(keyElement));
    readout.hidden = !lines.length;
    const left = x > width / 2 ? x - readout.offsetWidth - 14 : x + 14;
    readout.style.translate = `${clamp(left, 0, width - readout.offsetWidth)}px ${y + 14}px`;
  };
  plot.onpointerleave = (event) => (readout.hidden = event.pointerType !== "touch" || readout.hidden);
  plot.onclick = (event) => {
    const { across, down, inside } = placeOf(event);
    if (inside) figure.onClick?.(across, down);
  };
  plot.classList.toggle("clickable", Boolean(figure.onClick));

  // A finger scrolls the page, so only a mouse drags.
  const drags = Boolean(figure.onZoom) && !matchMedia("(pointer: coarse)").matches;
  const font = { family: getComputedStyle(element).fontFamily, size: 11, color: colour("muted") };
  const ground = { paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)" };
  const drawn = await Plotly.react(
    plot,
    figure.traces,
    { width, height, margin, font, ...ground, showlegend: false, hovermode: false, ...figure.layout },
    { staticPlot: !drags, displayModeBar: false, showTips: false, doubleClick: false, showAxisDragHandles: false },
  );
  drawn.removeAllListeners("plotly_relayout");
  drawn.on("plotly_relayout", (change) => {
    const [since, until] = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (since != null && until != null) figure.onZoom?.(since, until);
  });
  // With this the drawing shrinks to the width of the paper.
  for (const layer of plot.querySelectorAll(".main-svg")) layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
}

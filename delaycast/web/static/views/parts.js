// The pieces that several views are made of.

import { zoneName } from "../draw/clock.js";
import { el } from "../draw/dom.js";
import { DAY, formatCount, SECOND } from "../draw/format.js";
import { patch } from "../patch.js";
import { go, linkTo, linkWith, route } from "../route.js";
import { apiLink } from "../server.js";

/** @typedef {import("../draw/dom.js").Child} Child */

/** Each state's tone, which has a shape as well as a colour, and its meaning. @type {Record<string, string[]>} */
const STATES = {
  down: ["bad", "It gives no good answer."],
  flapping: ["bad", "Its outages keep coming."],
  fault: ["bad", "delaycast itself cannot measure, store or deliver."],
  problem: ["bad", "It cannot be probed."],
  lossy: ["warning", "It is losing over 5% of its probes."],
  slow: ["warning", "Its delay or jitter is well above what is usual at this hour."],
  threshold: ["warning", "It is over the threshold that you set, or is forecast to be."],
  departure: ["warning", "It keeps leaving its forecast interval."],
  stale: ["idle", "It has no recent sample."],
  waiting: ["idle", "It has no sample yet. The first is on its way."],
  warming: ["idle", "Its model has seen few samples so far, so its forecasts are rough."],
  imported: ["idle", "This history was imported, and no daemon watches it."],
  unwatched: ["idle", "No daemon watches it any more. Its history is kept."],
  ok: ["good", "Nothing is wrong."],
};

/** @param {string} state */
export const toneOf = (state) => STATES[state]?.[0] ?? "idle";

/** @param {string} state */
export const meaningOf = (state) => STATES[state]?.[1] ?? "";

/** @param {string} state */
export const badge = (state, text = state, tone = toneOf(state)) =>
  el("span", { class: `badge ${tone}`, title: meaningOf(state) || null }, text);

/** The server's sentences come without a capital or a full stop. @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

/** @param {string} tone @param {string} headline @param {Child[]} more */
export const notice = (tone, headline, ...more) =>
  el("p", { class: `notice ${tone}` }, el("strong", {}, headline), " ", ...more);

/** @param {Child[]} children */
export const note = (...children) => el("p", { class: "muted" }, ...children);

/** @param {Child[]} children */
export const card = (...children) => el("section", { class: "card" }, ...children);

/** @type {WeakMap<Element, { shows: object, look: string }>} */
const drawn = new WeakMap();

/**
 * Cards that each have a head and, if they have a `draw`, a chart of the document `shows`, drawn only when it changes.
 * @param {Element} parent @param {{ head: Child[], shows: object, draw: ((figure: HTMLElement) => unknown) | false }[]} cards
 */
export function figureCards(parent, cards) {
  // All must be in place before any chart takes its width.
  while (parent.children.length < cards.length) parent.append(card(el("div"), el("div")));
  for (const [place, { head, shows, draw }] of cards.entries()) {
    const [above, figure] = /** @type {HTMLElement[]} */ ([...parent.children[place].children]);
    patch(above, ...head);
    figure.hidden = !draw;
    const look = `${figure.clientWidth} ${document.documentElement.dataset.theme}`;
    const last = drawn.get(figure);
    if (draw && !(last?.shows === shows && last.look === look)) draw(figure);
    drawn.set(figure, { shows, look });
  }
}

/** @param {string} text @param {string} [aside] */
export const heading = (text, aside) => el("h2", {}, text, aside && el("small", {}, aside));

/** @param {{ target: string, direction: Direction }} series @param {import("../route.js").Values} values */
export const targetLink = ({ target, direction }, values = {}) =>
  el(
    "a",
    { href: linkTo("target", { name: target, ...values }), "data-key": `${target} ${direction}` },
    target,
    direction && el("small", {}, ` ${direction}`),
  );

/** @param {import("../route.js").Values} values */
export const reportLink = (values) =>
  el(
    "a",
    { class: "button", href: apiLink("report", { ...values, timezone: zoneName() }), download: true },
    "Download report",
  );

/**
 * The parameters for so many days up to now or, where nothing has been stored for half as long, up to the last of it.
 * @param {number} days @param {Health} health
 */
export function lastDays(days, { now, history_end, daemon }) {
  const end = Date.parse(history_end ?? now);
  if (daemon === "running" || Date.parse(now) - end < (days * DAY) / 2) return { since: `${days}d` };
  return { since: new Date(end - days * DAY).toISOString(), until: new Date(end + SECOND).toISOString() };
}

/** A link that is one of a set, such as a range. @param {Child} text @param {string} href @param {boolean} chosen */
export const choice = (text, href, chosen) => el("a", { href, "aria-current": chosen && "true" }, text);

/**
 * @param {string[]} headings The first is of the rows' names.
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = el("tr", {}, ...headings.map((text, place) => el("th", { class: place > 0 && "number" }, text)));
  const body = rows.map(([name, ...cells]) =>
    el("tr", {}, el("th", { scope: "row" }, name), ...cells.map((cell) => el("td", { class: "number" }, cell))),
  );
  const whole = el("table", {}, headings.some(Boolean) && el("thead", {}, head), el("tbody", {}, ...body));
  return el("div", { class: "scrolls" }, whole);
}

/** A figure with a second line under it. @param {Child} main @param {Child} below */
export const stacked = (main, below) => el("span", { class: "stacked" }, main, below && el("small", {}, below));

/** @param {string} name @param {Child} value @param {Child} [below] */
export const tile = (name, value, below) => el("div", {}, el("dt", {}, name), el("dd", {}, stacked(value, below)));

/** The box that sets `q` in the address. `follow` takes the address's text, unless the reader is typing. */
export function searchBox() {
  const hints = { placeholder: "Search names and labels", "aria-label": "Search", "aria-keyshortcuts": "/" };
  const input = el("input", { type: "search", autocomplete: "off", spellcheck: "false", ...hints });
  let timer = 0;
  let taken = "";
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      taken = input.value.trim();
      if (input.isConnected) go({ q: taken, page: null }, true);
    }, 150);
  };
  function follow() {
    const wanted = route().query.get("q") ?? "";
    if (wanted !== taken) input.value = taken = wanted;
    return wanted;
  }
  return { input, follow };
}

const PAGE = 100;

/** The page of these that the address names, and links to its neighbours. @template T @param {T[]} items */
export function paged(items) {
  const last = Math.max(Math.ceil(items.length / PAGE), 1);
  const page = Math.min(Math.max(parseInt(route().query.get("page") ?? "") || 1, 1), last);
  const [from, to] = [(page - 1) * PAGE, Math.min(page * PAGE, items.length)];
  /** @param {string} text @param {number} wanted @param {string} key */
  const turn = (text, wanted, key) =>
    el(
      "a",
      { class: "button", href: wanted > 0 && wanted <= last && linkWith({ page: wanted }), "aria-keyshortcuts": key },
      text,
    );
  const where = el(
    "span",
    { class: "muted" },
    `${formatCount(from + 1)} to ${formatCount(to)} of ${formatCount(items.length)}`,
  );
  const turns = [turn("Previous", page - 1, "ArrowLeft"), where, turn("Next", page + 1, "ArrowRight")];
  return {
    items: items.slice(from, to),
    pager: last > 1 && el("nav", { class: "pager", "aria-label": "Pages" }, ...turns),
  };
}

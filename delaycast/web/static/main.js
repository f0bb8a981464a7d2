// Shows the view that the address names, and keeps it up to date while someone can see it.

import { formatClock, formatMoment, zoneName } from "./draw/clock.js";
import { el } from "./draw/dom.js";
import { SECOND } from "./draw/format.js";
import { patch } from "./patch.js";
import { route } from "./route.js";
import { asking, Refusal, serverNow, Silence } from "./server.js";
import { followTheme } from "./theme.js";
import { capacityView } from "./views/capacity.js";
import { daemonNotices, healthView } from "./views/health.js";
import { incidentsView } from "./views/incidents.js";
import { overviewView } from "./views/overview.js";
import { note, notice, sentence } from "./views/parts.js";
import { targetView } from "./views/target.js";

const VIEWS = new Map([
  ["", overviewView],
  ["target", targetView],
  ["incidents", incidentsView],
  ["capacity", capacityView],
  ["health", healthView],
]);
const RETRY = 3 * SECOND;

const find = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const [main, notices, pulse] = ["main", "#notices", "#pulse"].map(find);
const loading = note("Loading…");

/** @type {View} */
let view;
let [shown, page] = ["", ""];
let round = new AbortController();
let timer = 0;
let updated = 0;
let failed = false;

/** @param {unknown} error */
function tellOf(error) {
  if (error instanceof Refusal) {
    patch(notices, notice("bad", sentence(error.message)));
    patch(pulse, "");
  } else if (error instanceof Silence) {
    const age = updated ? `What you see is from ${formatMoment(updated, true)}. ` : "";
    patch(notices, notice("bad", "The server does not answer.", `${age}The page goes on trying.`));
    patch(pulse, "Not connected");
    document.body.dataset.daemon = "lost";
  } else {
    throw error;
  }
  failed = true;
}

/** One round of questions, which ends any that is under way and plans the next. */
async function refresh() {
  clearTimeout(timer);
  round.abort();
  const { signal } = (round = new AbortController());
  const [ask, began] = [asking(signal), performance.now()];
  let pause = RETRY;
  try {
    const health = await ask("health", {}, SECOND);
    document.body.dataset.daemon = health.daemon;
    if (!failed) patch(notices, ...daemonNotices(health));
    // A busy server is asked less often.
    pause = Math.max(await view.refresh(ask, health), 2 * (performance.now() - began));
    if (signal.aborted) return;
    [updated, failed] = [serverNow(), false];
    patch(notices, ...daemonNotices(health));
    patch(pulse, health.daemon === "running" ? `Live, ${formatClock(updated, true)}` : "Not measuring");
  } catch (error) {
    if (!signal.aborted) tellOf(error);
  } finally {
    if (!signal.aborted) {
      main.ariaBusy = "false";
      loading.remove();
      if (!document.hidden) timer = setTimeout(refresh, pause);
    }
  }
}

function navigate() {
  const { query } = route();
  const name = route().view === "target" && !query.get("name") ? "" : route().view;
  const wanted = `${name}?${query.get("name")}`;
  if (wanted !== shown) {
    for (const plot of main.querySelectorAll(".js-plotly-plot")) Plotly.purge(/** @type {HTMLElement} */ (plot));
    view = (VIEWS.get(name) ?? overviewView)();
    document.title = `${view.title} · delaycast`;
    main.replaceChildren(...view.parts, loading);
    for (const link of document.querySelectorAll("header nav a")) {
      link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
    }
    if (shown) main.focus({ preventScroll: true });
  }
  if (wanted !== shown || page !== query.getAll("page").join()) scrollTo(0, 0);
  [shown, page] = [wanted, query.getAll("page").join()];
  main.ariaBusy = "true";
  refresh();
}

/** A control is worked by the key that its `aria-keyshortcuts` names. @param {KeyboardEvent} event */
function press(event) {
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key === "+" ? "Plus" : event.key;
  const control = main.querySelector(`[aria-keyshortcuts~="${CSS.escape(key)}"]`);
  if (!(control instanceof HTMLElement)) return;
  event.preventDefault();
  if (control instanceof HTMLInputElement) control.focus();
  else control.click();
}

let width = innerWidth;
let resizing = 0;
addEventListener("resize", () => {
  if (width === innerWidth) return;
  width = innerWidth;
  clearTimeout(resizing);
  resizing = setTimeout(refresh, 150);
});
addEventListener("hashchange", navigate);
addEventListener("keydown", press);
document.addEventListener("visibilitychange", () => (document.hidden ? clearTimeout(timer) : refresh()));
followTheme(/** @type {HTMLSelectElement} */ (find("#theme")), refresh);
find("footer").append(el("small", {}, `Times are local: ${zoneName()}.`));
navigate();

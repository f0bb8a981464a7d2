// Choosing the other targets of a chart, which the address lists under `with`.

import { el } from "../draw/dom.js";
import { patch } from "../patch.js";
import { go, linkWith, route } from "../route.js";
import { asking, leaveToNextRound } from "../server.js";

const MOST_OTHERS = 7;
const MOST_OFFERED = 20;

/** The view's own target, and then the others. */
export function chosenTargets() {
  const { query } = route();
  return [...new Set([query.get("name") ?? "", ...query.getAll("with")])].slice(0, 1 + MOST_OTHERS);
}

export function compareControls() {
  const hints = { placeholder: "Compare with…", "aria-label": "Compare with", "aria-keyshortcuts": "/" };
  const input = el("input", { type: "search", list: "offered", autocomplete: "off", ...hints });
  const [offered, chosen] = [el("datalist", { id: "offered" }), el("div", { class: "chips" })];
  let round = new AbortController();

  /** The targets that match what is typed, an exact match first. */
  async function offer() {
    round.abort();
    round = new AbortController();
    const typed = input.value.trim();
    const { series } = await asking(round.signal)("overview", { pattern: typed }, 10_000);
    const names = [...new Set(series.target)].filter((name) => !chosenTargets().includes(name));
    patch(offered, ...names.slice(0, MOST_OFFERED).map((value) => el("option", { value })));
    return names.includes(typed) ? [typed] : names;
  }

  async function add() {
    const [name] = await offer();
    input.setCustomValidity(name ? "" : "No other target matches.");
    if (!input.reportValidity()) return;
    input.value = "";
    go({ with: [...chosenTargets().slice(1), name] });
  }

  input.onfocus = () => offer().catch(leaveToNextRound);
  input.oninput = (event) => {
    input.setCustomValidity("");
    const picked = !(event instanceof InputEvent) || event.inputType === "insertReplacementText";
    (picked && input.value ? add() : offer()).catch(leaveToNextRound);
  };
  input.onkeydown = (event) => {
    if (event.key === "Enter" && input.value.trim()) add().catch(leaveToNextRound);
  };

  function follow() {
    const others = chosenTargets().slice(1);
    const without = (/** @type {string} */ name) => linkWith({ with: others.filter((other) => other !== name) });
    patch(
      chosen,
      ...others.map((name) => el("a", { href: without(name), "aria-label": `Remove ${name}` }, `${name} ×`)),
    );
    input.disabled = others.length >= MOST_OTHERS;
  }
  return { parts: [chosen, input, offered], follow };
}

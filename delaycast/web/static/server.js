// Asking the server.

import { SECOND } from "./draw/format.js";
import { queryOf } from "./route.js";

const PATIENCE = 20 * SECOND;

/** The server answered, and said why it would not help. */
export class Refusal extends Error {}
/** It did not answer. */
export class Silence extends Error {}

/** @type {Map<string, { answer: unknown, at: number }>} */
const answers = new Map();
let clockOffset = 0;

/** By the server's clock, since that is the one which stamps the samples. */
export const serverNow = () => Date.now() + clockOffset;

/** @param {string} path @param {import("./route.js").Values} values */
export const apiLink = (path, values) => `api/${path}${queryOf(values)}`;

/** The parameters that name a series. @param {Described} series */
export const named = ({ target, direction }) => ({ target, direction });

/** @param {string} link @param {AbortSignal} signal @returns {Promise<unknown>} */
async function fetchAnswer(link, signal) {
  // The page's own address may hold a password, which fetch refuses.
  const url = new URL(link, location.origin + location.pathname);
  let response, answer;
  try {
    response = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]) });
    answer = await response.json();
  } catch {
    throw new Silence();
  }
  if (response.status === 429) {
    await new Promise((resolve) => setTimeout(resolve, (Number(response.headers.get("Retry-After")) || 1) * SECOND));
    return fetchAnswer(link, signal);
  }
  if (!response.ok) throw answer.error ? new Refusal(answer.error) : new Silence();
  if (answer.now) clockOffset = Date.parse(answer.now) - Date.now();
  return answer;
}

/**
 * A way to ask that never returns once `signal` is aborted, so that a slow answer cannot overwrite a newer one.
 * @param {AbortSignal} signal @returns {Ask}
 */
export const asking = (signal) =>
  async function ask(path, values = {}, maxAge = 0) {
    const link = apiLink(path, values);
    let kept = answers.get(link);
    if (!kept || performance.now() - kept.at >= maxAge) {
      kept = { answer: await fetchAnswer(link, signal), at: performance.now() };
      answers.delete(link);
      if (maxAge) answers.set(link, kept);
      if (answers.size > 60) answers.delete([...answers.keys()][0]);
    }
    signal.throwIfAborted();
    return /** @type {Answers[typeof path]} */ (kept.answer);
  };

/** For `catch`, where a refusal has an answer of its own. @template T @param {(reason: string) => T} answer */
export const ifRefused = (answer) => (/** @type {unknown} */ error) => {
  if (error instanceof Refusal) return answer(error.message);
  throw error;
};

/** For `catch`, in work on the side: the next round tells of a server that fails. @param {unknown} error */
export function leaveToNextRound(error) {
  if (!(error instanceof Refusal || error instanceof Silence || error instanceof DOMException)) throw error;
}

/** @type {Promise<unknown> | undefined} */
let plotly;

/** It is large, so only views with a chart load it. */
export function loadPlotly() {
  // As it loads, plotly appends the styles of its maps, which we do not use and the content security policy refuses.
  document.head.appendChild = (node) => node;
  return (plotly ??= new Promise((onload, reject) => {
    const onerror = () => {
      plotly = undefined;
      reject(new Silence());
    };
    document.head.append(
      Object.assign(document.createElement("script"), { src: "static/plotly.min.js", onload, onerror }),
    );
  }));
}

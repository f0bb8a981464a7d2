// All that is on screen is named in the address, after the #, so that it can be shared and works under any path.

/** @typedef {Record<string, string | number | string[] | null | undefined>} Values A list repeats its name. */

/** @param {Values} values Those that are empty are left out. */
export function queryOf(values, query = new URLSearchParams()) {
  for (const [name, value] of Object.entries(values)) {
    query.delete(name);
    for (const one of [value].flat()) if (one != null && one !== "") query.append(name, String(one));
  }
  const text = query.toString().replaceAll("%3A", ":").replaceAll("%2F", "/");
  return text && `?${text}`;
}

export function route() {
  const [, view, query] = /^#?\/?([^?]*)(.*)/.exec(location.hash) ?? ["", "", ""];
  return { view, query: new URLSearchParams(query) };
}

/** @param {string} view @param {Values} values */
export const linkTo = (view, values = {}) => `#/${view}${queryOf(values)}`;

/** This view, with some values changed. @param {Values} changes */
export const linkWith = (changes) => `#/${route().view}${queryOf(changes, route().query)}`;

/** @param {Values} changes @param {boolean} replace Whether Back should pass over the present address. */
export function go(changes, replace = false) {
  if (replace) location.replace(linkWith(changes));
  else location.assign(linkWith(changes));
}

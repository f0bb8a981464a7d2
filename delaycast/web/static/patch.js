// Live updates change only what differs, so focus, selection, scrolling and open menus stay as they are.

/** @param {Node} old @param {Node} wanted */
function patchNode(old, wanted) {
  if (old.isEqualNode(wanted)) return;
  if (old.nodeName !== wanted.nodeName || !(old instanceof Element && wanted instanceof Element)) {
    old.parentNode?.replaceChild(wanted, old);
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, [...wanted.childNodes]);
}

/** @param {Element} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  const present = [...parent.childNodes];
  wanted.forEach((node, place) => (present[place] ? patchNode(present[place], node) : parent.append(node)));
  for (const extra of present.slice(wanted.length)) extra.remove();
}

/**
 * Make `parent` hold these. Listeners and inline styles are not carried over, so what is patched acts through links.
 * @param {Element} parent @param {import("./draw/dom.js").Child[]} children
 */
export function patch(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  const wanted = children.flatMap((child) => (typeof child === "string" ? [new Text(child)] : child ? [child] : []));
  patchChildren(parent, wanted);
  // The focus follows its link when the rows change order.
  const moved = focused && parent.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  if (moved instanceof HTMLElement) moved.focus({ preventScroll: true });
}

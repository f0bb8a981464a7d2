// Light or dark: the system's choice, unless the reader has made another in this browser.

const KEY = "delaycast-theme";

/** @param {HTMLSelectElement} menu @param {() => void} redraw */
export function followTheme(menu, redraw) {
  const systemDark = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => (document.documentElement.dataset.theme = menu.value || (systemDark.matches ? "dark" : "light"));
  try {
    menu.value = localStorage.getItem(KEY) ?? "";
    menu.addEventListener("change", () => localStorage.setItem(KEY, menu.value));
  } catch {
    // Storage is turned off, so a choice lasts until the page is closed.
  }
  apply();
  menu.onchange = systemDark.onchange = () => {
    apply();
    redraw();
  };
}

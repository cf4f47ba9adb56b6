// Every page works without this: it adds the theme switch, two keys, and word of new results.
const root = document.documentElement;
const main = document.querySelector("main[data-watch]");

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  // Going back to the system's own theme is following the system again.
  const seconds = root.dataset.theme === system ? 0 : 365 * 86400;
  document.cookie = `flakeproof_theme=${root.dataset.theme}; path=/; max-age=${seconds}; samesite=lax`;
}

function onKey(event) {
  const isTyping = event.target.matches("input, select");
  if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    document.getElementById("find")?.focus();
  } else if (event.key === "Escape") {
    const open = document.querySelector(".switcher[open]");
    open?.removeAttribute("open");
    open?.querySelector("summary").focus();
  }
}

// The page is never reloaded unasked: a reviewer must decide on what they have read.
async function watch() {
  const answer = document.hidden ? null : await fetch(main.dataset.watch, { redirect: "manual" }).catch(() => null);
  if (answer?.ok && (await answer.text()) !== main.dataset.changes) {
    document.getElementById("news").hidden = false;
  } else {
    setTimeout(watch, 4000);
  }
}

if (main) {
  const button = document.getElementById("theme");
  button.hidden = false;
  button.addEventListener("click", switchTheme);
  document.addEventListener("keydown", onKey);
  setTimeout(watch, 2000);
}

// What every page gains from script: "/" to search, copy buttons, and times as distances from now.

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("shell-search");
  if (!search || event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
  search.select();
});

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.parentElement.querySelector("code").textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

function distance(moment) {
  const seconds = (Date.parse(moment) - Date.now()) / 1000;
  const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (!unit) return seconds > 5 ? "within a minute" : "just now";
  return relative.format(Math.trunc(seconds / size), unit);
}

function refresh() {
  for (const button of document.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;
  for (const time of document.querySelectorAll("[data-ago] time")) {
    time.title ||= time.textContent;
    const text = distance(time.dateTime);
    if (time.textContent !== text) time.textContent = text; // an idle write would wake the observer for ever
  }
}

refresh();
setInterval(refresh, 20_000);
new MutationObserver(refresh).observe(document.body, { childList: true, subtree: true });
document.querySelector(".shell-nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });

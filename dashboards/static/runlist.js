// Keeps the first page of runs up to date. It holds still while someone points at a link in it, selects text or has focus there.

const pollEvery = 2000;
const live = document.getElementById("runlist-live");
const state = document.getElementById("runlist-state");
let shown = "";

const results = () => document.getElementById("runlist");

function inUse() {
  const pointedAt = matchMedia("(hover: hover)").matches && results().querySelector("a:hover");
  return pointedAt || results().contains(document.activeElement) || getSelection().containsNode(results(), true) && !getSelection().isCollapsed;
}

function say(text) {
  if (state.textContent !== text) state.textContent = text;
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("runlist");
  for (const row of fresh.querySelectorAll("tbody tr")) {
    if (!document.getElementById(row.id)) row.classList.add("runlist-new");
  }
  results().replaceWith(fresh);
  shown = html;
}

async function update() {
  if (!live.checked || document.hidden) return say("");
  const reply = await fetch(live.dataset.from, { signal: AbortSignal.timeout(15_000) });
  if (reply.redirected) return say("(signed out)");
  if (!reply.ok) throw new Error(reply.statusText);
  const html = await reply.text();
  if (inUse()) return say("(paused while in use)");
  if (live.checked && html !== shown) show(html);
  say("");
}

async function poll() {
  await update().catch(() => say("(reconnecting)"));
  setTimeout(poll, pollEvery);
}

if (live) {
  live.parentElement.hidden = false;
  setTimeout(poll, pollEvery);
}

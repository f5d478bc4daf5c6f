// Keeps a ui.Live region up to date from the page's own address, and says so when it cannot.

const pollEvery = 5000;
const staleAfter = 15_000;
const region = document.querySelector(".live");
const warning = region.querySelector(".live-warning");
const bodyOf = (root) => root.querySelector(".live-body");

// served is the body as the server last sent it. The one on show has what scripts and the reader have changed besides.
let served = bodyOf(document).cloneNode(true);
let checkedAt = Date.now();
let trouble = "";

// patch replaces only what the server has changed, so focus and selection survive elsewhere.
function patch(shown, old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const alike = old.cloneNode().isEqualNode(fresh.cloneNode()) && [old, shown].every((node) => node.childNodes.length === fresh.childNodes.length);
  if (!alike) return shown.replaceWith(fresh.cloneNode(true));
  [...shown.childNodes].forEach((child, i) => patch(child, old.childNodes[i], fresh.childNodes[i]));
}

function tell() {
  const stale = trouble !== "" || Date.now() - checkedAt > staleAfter;
  region.classList.toggle("stale", stale);
  const text = stale ? `This page is out of date. It was last updated at ${new Date(checkedAt).toLocaleString()}. ${trouble || "Waiting for the server."}` : "";
  if (warning.textContent !== text) warning.textContent = text;
}

// update gives what went wrong, if anything.
async function update() {
  const askedAt = Date.now();
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(2 * staleAfter) });
  if (reply.redirected) return "You are signed out: reload to sign in.";
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const fresh = bodyOf(page);
  if (!reply.ok || !fresh) return `The server answered ${reply.status}. Trying again.`;
  const toggled = [...served.querySelectorAll("details[id]")].filter((sent) => document.getElementById(sent.id).open !== sent.open);
  patch(bodyOf(document), served, fresh);
  for (const sent of toggled) document.getElementById(sent.id)?.toggleAttribute("open", !sent.open);
  region.querySelector(".live-time").replaceWith(page.querySelector(".live-time"));
  [served, checkedAt] = [fresh, askedAt];
  return "";
}

let busy = false;

async function poll() {
  tell();
  if (busy || document.hidden) return;
  busy = true;
  trouble = await update().catch(() => "The server does not answer. Trying again.");
  busy = false;
  tell();
}

setInterval(poll, pollEvery);
document.addEventListener("visibilitychange", poll);

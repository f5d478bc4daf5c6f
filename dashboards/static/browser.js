// Offers the tools that the person picks to their browser's agent, until access ends.

const part = (name) => document.getElementById(`browser-${name}`);
const dialog = part("confirmation");
const supported = typeof document.modelContext?.registerTool === "function";

const RENEW_EVERY = 5000;
// A click that was meant for something else must not land on a confirmation that has just appeared.
const ARM_AFTER = 600;

// One period of access. Every callback belongs to one, so none outlives it or wakes in a later one.
let current = null;

const refusal = (text) => ({ content: [{ type: "text", text }], isError: true });

function show(status) {
  part("status").textContent = status;
  part("choice").disabled = part("start").hidden = current !== null;
  part("on").hidden = part("stop").hidden = current === null;
  part("off").hidden = current !== null;
}

function post(action, fields, options) {
  return fetch(`/browser-access/${action}`, { method: "POST", body: new URLSearchParams(fields), cache: "no-store", redirect: "manual", ...options });
}

// ask ends the period unless the server answers under it.
async function ask(period, action, fields, signal = period.signal) {
  try {
    const response = await post(action, fields, { signal });
    if (response.ok) return await response.json();
    if (response.type === "opaqueredirect") end(period, "You are signed out.");
    else end(period, response.status === 403 ? "The server has ended this access." : `The server answered ${response.status}.`);
  } catch {
    if (!signal.aborted) end(period, "The server could not be reached.");
  }
  return null;
}

// If the server is never told, the access lapses there for want of renewal.
function tellServer(period) {
  if (!navigator.onLine) addEventListener("online", () => tellServer(period), { once: true });
  else if (period.access) post("stop", { access: period.access }, { keepalive: true }).catch(() => {});
}

function end(period, why) {
  if (!period || period !== current) return;
  current = null;
  period.controller.abort();
  clearInterval(period.renewal);
  tellServer(period);
  show(why);
}

// freeze gives the one text that is both shown and sent. Characters that would hide or reorder others are spelt out.
function freeze(input) {
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(input ?? {}, null, 2).replace(/(?![\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu, (hidden) => hidden.split("").map(escape).join(""));
}

function confirmed(tool, input, signal) {
  const { promise, resolve } = Promise.withResolvers();
  const asked = new AbortController();
  const options = { signal: asked.signal };
  const arming = setTimeout(() => (part("confirm").disabled = false), ARM_AFTER);
  const answer = (yes) => {
    asked.abort();
    clearTimeout(arming);
    dialog.close();
    part("input").textContent = "";
    resolve(yes);
  };
  part("tool").textContent = tool.name;
  part("input").textContent = input;
  part("confirm").disabled = true;
  part("confirm").addEventListener("click", (event) => event.isTrusted && answer(true), options);
  part("decline").addEventListener("click", () => answer(false), options);
  dialog.addEventListener("close", () => dialog.open || answer(false), options);
  signal.addEventListener("abort", () => answer(false), options);
  dialog.showModal();
  return promise;
}

async function call(period, tool, given, cancelled) {
  const input = freeze(given);
  const signal = cancelled ? AbortSignal.any([period.signal, cancelled]) : period.signal;
  const ended = "Browser access has ended, or the call was cancelled.";
  if (signal.aborted) return refusal(ended);
  const fields = { access: period.access, tool: tool.name, input };
  if (!tool.annotations.readOnlyHint) {
    if (dialog.open) return refusal("Another call is waiting for the person's confirmation. Try again after it.");
    fields.confirmed = await confirmed(tool, input, signal);
    if (signal.aborted) return refusal(ended);
  }
  const result = await ask(period, "call", fields, signal);
  if (!result || signal.aborted) return refusal(fields.confirmed ? `${ended} The write may have been made.` : ended);
  listCalls(period);
  return result;
}

async function listCalls(period) {
  const turn = ++period.listings;
  try {
    const response = await fetch("/browser-access/calls", { signal: period.signal, redirect: "manual" });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok && turn === period.listings) part("calls").replaceChildren(...fresh.body.childNodes);
  } catch {
    // The list catches up at the next call or page load.
  }
}

async function start() {
  const chosen = [...new FormData(part("form"))];
  if (chosen.length === 0) return show("Pick at least one tool.");
  if (!navigator.onLine) return show("The browser is offline.");
  const controller = new AbortController();
  const period = (current = { controller, signal: controller.signal, listings: 0 });
  show("Switching on…");
  const granted = await ask(period, "start", chosen);
  if (!granted) return;
  period.access = granted.access;
  if (period.signal.aborted) return tellServer(period);
  period.renewal = setInterval(() => ask(period, "renew", { access: period.access }), RENEW_EVERY);
  try {
    for (const tool of granted.tools) {
      const execute = (input, options) => call(period, tool, input, options?.signal);
      // Results quote agents and outside systems.
      const annotations = { readOnlyHint: tool.annotations.readOnlyHint, consequentialHint: !tool.annotations.readOnlyHint, untrustedContentHint: true };
      await document.modelContext.registerTool({ ...tool, annotations, execute }, { signal: period.signal });
    }
    if (period === current) show(`This tab offers ${granted.tools.length} of your tools.`);
  } catch (error) {
    end(period, `The browser did not take the tools: ${error.message}`);
  }
}

if (supported) {
  part("start").disabled = false;
  // "Switch on" and "Switch off" take each other's place, so the second click of a double click must press neither.
  part("start").addEventListener("click", (event) => event.isTrusted && event.detail < 2 && !current && start());
  part("stop").addEventListener("click", (event) => event.detail < 2 && end(current, "You switched it off."));
  part("stop-now").addEventListener("click", () => end(current, "You switched it off."));
  document.querySelector(".shell-account").addEventListener("submit", () => end(current, "You are signed out."));
  addEventListener("offline", () => end(current, "The browser went offline."));
  addEventListener("pagehide", () => end(current, "You left the page."));
  document.addEventListener("freeze", () => end(current, "The browser put the page to sleep."));
  show("This browser has WebMCP. Pick tools, then switch on.");
} else {
  part("status").textContent = isSecureContext
    ? "This browser does not have WebMCP (document.modelContext), so there is nothing to switch on."
    : "Browsers offer WebMCP only over https or on localhost.";
}

// Sends a review or a label only after a few seconds in which it can be undone, and shows the answer in place.

const undoSeconds = 5;
// waiting has, for each unit that is counting down, the function that undoes it. The newest is last.
const waiting = new Map();

// A unit is what an answer replaces. On a run's page it is everything, so a form never stands beside an older verdict than its own.
const unitOf = (node) => node.closest(".queue-item, main");
const anchorOf = (unit) => unit.querySelector("#review") ?? unit;
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const tell = (unit) => unit.dispatchEvent(new CustomEvent("review-news", { bubbles: true }));

function say(unit, tone, ...parts) {
  const line = element("p", { className: tone });
  line.append(...parts);
  unit.querySelector(".review-status").replaceChildren(...(parts.length ? [line] : []));
  tell(unit);
}

function lock(form, locked) {
  for (const control of form.querySelectorAll("button, textarea")) control.disabled = locked;
}

async function load(address, options) {
  const reply = await fetch(address, { ...options, signal: AbortSignal.timeout(60_000) });
  const signedOut = reply.status === 401 || new URL(reply.url).pathname === "/sign-in";
  return { signedOut, page: new DOMParser().parseFromString(await reply.text(), "text/html") };
}

// replace puts a page's copy of the unit in its place, and reports whether the page has one.
function replace(unit, page) {
  const fresh = page.getElementById(unit.id);
  if (!fresh?.querySelector(".review-status") || page.querySelector(".review-unsent")) return false;
  const focused = unit.contains(document.activeElement);
  unit.replaceWith(fresh);
  if (focused) anchorOf(fresh).focus({ preventScroll: fresh.matches(".queue-item") });
  fresh.dispatchEvent(new CustomEvent("review-answer", { bubbles: true, detail: page }));
  tell(fresh);
  if (fresh.dataset.again) follow(fresh);
  return true;
}

// follow asks after a run that is being read again, until that has ended.
function follow(unit) {
  setTimeout(async () => {
    const answer = document.hidden ? null : await load(unit.dataset.again).catch(() => null);
    if (!answer || answer.page.getElementById(unit.id)?.dataset.again || !replace(unit, answer.page)) follow(unit);
  }, 3000);
}

async function send(form, body) {
  const unit = unitOf(form);
  say(unit, "info", "Sending…");
  const answer = await load(form.getAttribute("action"), { method: "POST", body }).catch(() => null);
  if (answer && replace(unit, answer.page)) return;
  lock(form, false);
  if (answer?.signedOut) {
    const link = element("a", { href: "/sign-in", target: "_blank", textContent: "Sign in in a new tab" });
    say(unit, "bad", "This was not kept: your session has ended. ", link, " and send it again.");
  } else {
    const cause = answer?.page.querySelector("[data-refusal], .shell-problem h1 + p")?.textContent;
    say(unit, "bad", cause ?? "The server did not answer, so it is not known whether this was kept. Sending it again is safe.");
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-review]")) return;
  event.preventDefault();
  const unit = unitOf(form);
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const count = element("span", { ariaHidden: "true" });
  const undo = element("button", { type: "button", textContent: "Undo" });
  let left = undoSeconds;
  let timer;
  const end = () => {
    clearTimeout(timer);
    waiting.delete(unit);
    if (document.activeElement === undo) anchorOf(unit).focus({ preventScroll: true });
  };
  const tick = () => {
    count.textContent = `${left} s`;
    if (left-- > 0) return (timer = setTimeout(tick, 1000));
    end();
    send(form, body);
  };
  undo.onclick = () => {
    end();
    lock(form, false);
    say(unit, "neutral", "Undone. Nothing was sent.");
  };
  waiting.set(unit, undo.onclick);
  tick();
  say(unit, "warn", `About to send “${event.submitter.textContent}”. `, count, undo);
  undo.focus();
  lock(form, true);
});

// Whoever goes on typing did not mean to sign. In the queue, j and k move on and leave the count running.
document.addEventListener("keydown", (event) => {
  const unit = unitOf(event.target);
  const typed = event.key.length === 1 && !event.ctrlKey && !event.metaKey && !(unit?.matches(".queue-item") && "jk".includes(event.key));
  const undo = event.key === "Escape" && !event.target.matches("textarea") ? waiting.get(unit) ?? [...waiting.values()].at(-1) : typed && waiting.get(unit);
  if (undo) {
    event.preventDefault();
    event.stopImmediatePropagation();
    undo();
  } else if (event.target.matches("[data-review] button, .review-status button")) {
    if (event.repeat && event.key !== "Tab") event.preventDefault();
    // The next space of a sentence would press the button.
    else if (typed && event.key !== " ") anchorOf(unit).focus({ preventScroll: true });
  }
}, { capture: true });

// Leaving drops what is still counting down, which the reviewer takes for done.
addEventListener("beforeunload", (event) => waiting.size > 0 && event.preventDefault());

for (const unit of document.querySelectorAll('[data-again]:not([data-again=""])')) follow(unit);

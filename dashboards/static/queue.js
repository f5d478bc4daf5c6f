// The review queue by keyboard. A letter only picks an action on the item that has focus. Sending it takes Ctrl+Enter, which no typed text holds.

const picks = { c: "confirm", o: "overturn", r: "reread", y: "true", w: "false" };
const news = document.querySelector(".queue-news");
const items = () => [...document.querySelectorAll(".queue-item")];
const picked = () => document.querySelector("[data-picked]");

function hint(item, text) {
  const status = item.querySelector(".review-status");
  status.querySelector("[data-hint]")?.remove();
  if (!text) return;
  const line = Object.assign(document.createElement("p"), { className: "neutral", textContent: text });
  line.dataset.hint = "";
  status.append(line);
  item.scrollIntoView({ block: "nearest" });
}

function unpick() {
  for (const line of document.querySelectorAll("[data-hint]")) line.remove();
  picked()?.removeAttribute("data-picked");
}

function pick(item, action) {
  unpick();
  const button = item.querySelector(`button[value="${action}"]:enabled`);
  // What follows an "o" is a reason, and must reach the note even where there is nothing to overturn.
  if (action === "overturn") item.querySelector("textarea")?.focus();
  if (!button) return hint(item, item.querySelector("form")?.getAttribute(`data-no-${action}`));
  button.dataset.picked = "";
  hint(item, `${action === "overturn" ? "Type why. " : ""}Ctrl+Enter sends “${button.textContent}”.`);
}

function onItem(event, item) {
  if (event.key === "Enter") {
    if (event.target !== item) return;
    if (!picked()) item.querySelector("a").click();
  } else if (event.key === "n") item.querySelector("textarea")?.focus();
  else if (Object.hasOwn(picks, event.key)) pick(item, picks[event.key]);
  else return event.key.length === 1 || event.key === "Escape" ? unpick() : undefined;
  event.preventDefault();
}

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.isComposing || event.target.closest("input, select")) return;
  const item = event.target.closest(".queue-item");
  if (event.ctrlKey || event.metaKey) {
    if (event.key !== "Enter" || !item || event.target.matches("a")) return;
    event.preventDefault();
    if (event.repeat) return;
    if (picked()) picked().click();
    else if (item.querySelector("button[name]:enabled")) hint(item, "Nothing is picked. Outside the note, press an action's letter first.");
  } else if (event.target.matches("textarea")) {
    if (event.key === "Escape") item.focus();
  } else if (event.key === "j" || event.key === "k") {
    const all = items();
    const ahead = !item ? all : event.key === "j" ? all.slice(all.indexOf(item) + 1) : all.slice(0, all.indexOf(item)).reverse();
    ahead.find((next) => !next.matches(".queue-done"))?.focus();
  } else if (item && !event.repeat) onItem(event, item);
});

document.addEventListener("focusout", (event) => {
  if (!event.target.closest(".queue-item")?.contains(event.relatedTarget)) unpick();
});
document.addEventListener("submit", unpick, { capture: true });

// An item's status is repeated at the foot of the window while the item is out of sight. Bad news stays until it has been seen.
const unseen = new Set();
const sight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting && target.isConnected) unseen.add(target);
    else if (unseen.delete(target) || !target.querySelector("button")) sight.unobserve(target);
  }
  const bad = [...unseen].filter((status) => status.isConnected && status.querySelector(".bad"));
  const shown = bad.at(-1) ?? [...unseen].findLast((status) => status.isConnected);
  news.hidden = !shown;
  if (!shown) return;
  const item = shown.closest(".queue-item");
  const link = Object.assign(document.createElement("a"), { href: `#${item.id}`, textContent: item.querySelector("a").textContent });
  const words = shown.querySelector("button") ? `${shown.firstChild.firstChild.textContent} Esc undoes it.` : shown.firstChild?.textContent;
  news.replaceChildren(link, `: ${words}`);
  news.classList.toggle("bad", bad.length > 0);
}, { rootMargin: "-80px 0px 0px" });

document.addEventListener("review-news", (event) => {
  const status = event.target.querySelector(".review-status");
  unseen.delete(status);
  sight.unobserve(status);
  sight.observe(status);
  if (event.target.contains(document.activeElement)) event.target.scrollIntoView({ block: "nearest" });
});

document.addEventListener("review-answer", ({ detail: page }) => {
  document.querySelector(".queue-totals").replaceWith(page.querySelector(".queue-totals"));
  for (const count of document.querySelectorAll("[data-waiting]")) {
    count.textContent = page.getElementById(count.closest("[data-pile]").id)?.querySelector("[data-waiting]").textContent ?? "0 waiting";
  }
});

// "Show more" adds to its pile, so notes and the place in the queue are kept.
document.addEventListener("click", async (event) => {
  const link = event.target.closest(".queue-more a");
  if (!link) return;
  event.preventDefault();
  const pile = link.closest("[data-pile]");
  const text = await fetch(link.href).then((reply) => reply.text(), () => "");
  const page = new DOMParser().parseFromString(text, "text/html");
  if (!page.querySelector(".queue-totals")) return (link.textContent = "That failed. Try again");
  const fresh = page.getElementById(pile.id);
  const added = [...(fresh?.querySelector("[data-entries]").children ?? [])].filter((entry) => !document.getElementById(entry.id));
  pile.querySelector("[data-entries]").append(...added);
  link.parentElement.replaceWith(fresh?.querySelector(".queue-more") ?? "");
  items().find((item) => added[0]?.contains(item))?.focus();
});

document.querySelector(".queue-keys").hidden = items().length === 0;

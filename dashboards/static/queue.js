// The review queue by keyboard. Keys act on the item that has focus, and on nothing else.

const items = [...document.querySelectorAll(".queue-item")];
const buttonValues = { c: "confirm", r: "reread", y: "true", w: "false" };
const placeKey = "review-place";
// The button that Enter presses from the note.
let armed = null;

const button = (item, value) => item.querySelector(`button[value="${value}"]`);

function inNote(event, item) {
  if (event.key === "Escape") item.focus();
  else if (event.key === "Enter" && !event.shiftKey && armed) armed.click();
  else return;
  event.preventDefault();
}

function act(event, item) {
  if (event.key === "Enter" && event.target === item) item.querySelector("a").click();
  else if (event.key === "n") item.querySelector("textarea")?.focus();
  else if (event.key === "o" && button(item, "overturn")) {
    item.querySelector("textarea").focus();
    armed = button(item, "overturn");
  } else if (event.key in buttonValues) button(item, buttonValues[event.key])?.click();
  else return;
  event.preventDefault();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target.closest("input, select")) return;
  const item = event.target.closest(".queue-item");
  if (event.target.matches("textarea")) return inNote(event, item);
  const step = { j: 1, k: -1 }[event.key];
  if (step) items[item ? items.indexOf(item) + step : 0]?.focus();
  // A key that is held down must not review one run after another.
  else if (item && !event.repeat) act(event, item);
});

document.addEventListener("focusout", () => (armed = null));

document.addEventListener("submit", (event) => {
  const place = items.indexOf(event.target.closest(".queue-item"));
  if (place >= 0) sessionStorage.setItem(placeKey, place);
});

const place = sessionStorage.getItem(placeKey);
sessionStorage.removeItem(placeKey);
if (place !== null && document.querySelector(".notice")) items[Math.min(place, items.length - 1)]?.focus();
document.querySelector(".queue-keys").hidden = items.length === 0;

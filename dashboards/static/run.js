// A run that waits for a verdict shows it as soon as it comes.

const headline = (page) => page.querySelector(".run-headline");
const shown = headline(document);

async function look(pause) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  // A reload would throw away a note that is being written.
  const writing = [...document.querySelectorAll("main [name=note]")].some((note) => note.value);
  if (!document.hidden && !writing) {
    const page = await fetch(location.pathname).then((reply) => reply.text(), () => "");
    const now = headline(new DOMParser().parseFromString(page, "text/html"));
    if (now && now.dataset.stage !== shown.dataset.stage) return location.reload();
  }
  look(Math.min(pause * 1.3, 10_000));
}

if ("awaits" in shown.dataset) look(1000);

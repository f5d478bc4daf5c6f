// A run that waits for a verdict shows it as soon as it comes.

const headline = (page) => page.querySelector(".run-headline");

async function look(shown, pause) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  if (!shown.isConnected) return;
  // A reload would throw away a note that is being written.
  const writing = [...document.querySelectorAll("main [name=note]")].some((note) => note.value);
  if (!document.hidden && !writing) {
    const page = await fetch(location.pathname).then((reply) => reply.text(), () => "");
    const now = headline(new DOMParser().parseFromString(page, "text/html"));
    if (now && now.dataset.stage !== shown.dataset.stage) return location.reload();
  }
  look(shown, Math.min(pause * 1.3, 10_000));
}

function watch() {
  if ("awaits" in headline(document).dataset) look(headline(document), 1000);
}

watch();
document.addEventListener("review-answer", watch);

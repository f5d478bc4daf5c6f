// Runs the page's clock forward, so that what its timers would bring is seen now.

// A page may be open for this long anyway, so a timer within it does nothing that could not have happened.
const HORIZON = 30000;
// Go has heard of a request that is this old.
const NOTICE = 50;
// A loop is run for this long when looking ahead.
const FUTURE = 600000;

let skew = 0, sealed = false, hurried = false;
// eligible is the time at which Go last had the chance to see a request that only it can see, such as a script's.
let eligible = -Infinity, loopTime = 0;

wrap(Performance.prototype, 'now', (_, run) => run() + skew);
wrap(Date, 'now', (_, run) => run() + Math.round(skew));
window.Date = Date.prototype.constructor = new Proxy(Date, {construct: (inner, args, as) => Reflect.construct(inner, args.length ? args : [inner.now()], as)});
// A late timer may not take the page away, as one that reloads it or signs its user out would. destinations holds where it would go.
const destinations = new Set();
window.navigation?.addEventListener('navigate', event => {
  if (!sealed && !hurried || !event.cancelable || event.destination.sameDocument) return;
  event.preventDefault();
  leavingSince = -Infinity;
  destinations.add(event.destination.url);
});

// A timer that asks the site for something waits for the site, whose clock is the real one.
const canHurry = timer => timer.kind === 'timer' && timer.delay <= HORIZON && !polls.has(timer.code);
const isAhead = timer => canHurry(timer) && (!timer.recurs || timer.due <= timer.since + HORIZON);
const isTooNew = timer => !!timer && !timer.recurs && timer.made > eligible;
const earliest = fits => [...timers.values()].filter(fits).reduce((a, b) => a && a.due <= b.due ? a : b, undefined);

async function fire(timer) {
  skew += Math.max(timer.due - clock(), 0);
  if (!timer.repeats) timer.clear();
  hurried = timer.delay > PATIENCE;
  try { timer.fire(); } catch (error) { sealed || reportError(error); }
  await turn();
  hurried = false;
}

// hurry brings forward what the page would do next, and says whether there was anything.
async function hurry() {
  const began = now(), running = document.getAnimations().filter(a => a.playState === 'running' && a.playbackRate && a.effect?.getComputedTiming().endTime < Infinity);
  if (running.length && loopTime < STILL) {
    for (const animation of running) animation.finish();
    await painted();
    loopTime += now() - began;
    return true;
  }
  const timer = earliest(isAhead), frames = [...timers.values()].find(t => t.kind === 'frame' && t.recurs && clock() < t.since + HORIZON);
  if (!timer && frames) skew += frames.since + HORIZON - clock();
  if (!timer) return !!frames;
  if (isTooNew(timer)) return true;
  // A loop that takes long to run is run only once more, at the end of its time.
  if (timer.recurs && loopTime > STILL) timer.due = timer.since + HORIZON;
  await fire(timer);
  if (timer.recurs) loopTime += now() - began;
  return true;
}

// foresee runs the timers that are left, however far off, with the page cut off from its site and its login. It gives
// the addresses that they would fetch, and says whether they add rows. The page is of no use afterwards.
async function foresee(plan) {
  const size = () => plan.items ? find(plan.items, document, exists).length : 0, had = size(), stored = {...localStorage};
  const ran = new Set(), began = now(), until = clock() + FUTURE;
  const isLeft = t => t.kind === 'timer' && (!ran.has(t.loop) && t.depth < 20 || t.due < until && now() - began < STILL / 4);
  sealed = true;
  Object.defineProperty(document, 'cookie', {value: document.cookie, writable: true});
  for (const animation of document.getAnimations()) animation.cancel();
  let grows = false;
  for (let timer; !grows && (timer = earliest(isLeft));) {
    const before = stirs;
    ran.add(timer.loop);
    await fire(timer);
    grows = stirs !== before && size() > had;
  }
  localStorage.clear();
  Object.assign(localStorage, stored);
  return {grows, asks: [...foreseen].map(([address, news]) => ({address, news}))};
}

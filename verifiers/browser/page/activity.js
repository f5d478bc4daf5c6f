// Follows what a document still has to do: timers, bodies being read, messages and frames.
// This file and those beside it share one scope, and run before the page's own scripts.

// A timer further off than this is never waited for in real time.
const PATIENCE = 5000;
// Work with no visible end, such as a clock or a socket, counts as over once the list has been still for this long.
const STILL = 1000;

const later = setTimeout.bind(window), cancel = clearTimeout.bind(window), nextFrame = requestAnimationFrame.bind(window);
const post = MessagePort.prototype.postMessage;
const now = performance.now.bind(performance), clock = () => now() + skew;
// loops holds how often some code has run on some delay, and since when. polls holds the code of timers that made requests.
const timers = new Map(), loops = new Map(), polls = new Set(), streams = [], openSockets = [];
// firing is the timer whose work is under way.
let firing, hasWorker = false;
let stirs = 0, reads = 0, restless = false, watchesLayout = false, tainted = false, retired = false, leavingSince = -Infinity, failure = '';

function wrap(owner, name, around) {
  if (typeof owner?.[name] !== 'function') return;
  owner[name] = new Proxy(owner[name], {apply: (inner, self, args) => around(args, (changed = args) => Reflect.apply(inner, self, changed), self)});
}

function followTimers(start, stop, kind, repeats) {
  const clear = window[stop].bind(window);
  wrap(window, start, ([callback, ...rest], run) => {
    if (retired) return 0;
    const delay = kind === 'timer' ? Number(rest[0]) || 0 : 0;
    const act = typeof callback === 'function' ? callback : () => (0, eval)(callback);
    // The same code on the same delay, over and over, is a loop however it is scheduled. So is a long chain of timers.
    const code = String(callback), loop = delay + code, past = loops.get(loop) ?? {runs: 0, since: clock()};
    const fire = function (...args) {
      if (repeats) timer.due = clock() + Math.max(delay, 4); else timers.delete(kind + id);
      past.runs++;
      loops.set(loop, past);
      if (kind === 'timer') firing = timer, turn().then(() => firing === timer && (firing = undefined));
      return act.apply(this, kind === 'frame' ? [args[0] + skew] : args);
    };
    const id = run([fire, ...rest]), depth = firing ? firing.depth + 1 : 0, recurs = repeats || past.runs >= 3 || depth >= 10;
    const timer = {
      kind, code, loop, delay, repeats, recurs, depth, since: firing && recurs ? firing.since : past.since, made: now(),
      due: clock() + Math.max(delay, recurs ? 4 : 0), fire: () => fire.apply(window, rest.slice(1)), clear: () => clear(id),
    };
    timers.set(kind + id, timer);
    return id;
  });
  wrap(window, stop, ([id], run) => (timers.delete(kind + id), run()));
}
followTimers('setTimeout', 'clearTimeout', 'timer', false);
followTimers('setInterval', 'clearInterval', 'timer', true);
followTimers('requestAnimationFrame', 'cancelAnimationFrame', 'frame', false);
followTimers('requestIdleCallback', 'cancelIdleCallback', 'idle', false);

const followPromise = (_, run) => (reads++, run().finally(() => (reads--, stirs++)));
for (const name of ['text', 'arrayBuffer', 'blob', 'bytes', 'formData']) wrap(Response.prototype, name, followPromise);
wrap(Response.prototype, 'json', (args, run, response) => followPromise(args, run).catch(error => {
  if (error.name === 'SyntaxError' && response.status === 200) failure ||= `the page expected JSON from ${response.url.split('?')[0]}, and got something else`;
  throw error;
}));
// replies holds the JSON objects that the page has read, until Go takes them.
const replies = [], askedFor = new WeakMap(), toJSON = JSON.stringify;
const asking = body => ({sent: typeof body === 'string' ? body : '', at: performance.timeOrigin + now()});
function hear(address, asked, body) {
  const text = typeof body === 'string' ? body : body?.constructor === Object ? toJSON(body) : '';
  if (asked?.isJSON && typeof body === 'string' && /^\s*[[{]/.test(text) && !/[\]}]\s*$/.test(text)) failure ||= `the JSON from ${address.split('?')[0]} breaks off`;
  if (asked && /^\s*\{/.test(text)) replies.push({address, ...asked, text});
  return body;
}
// fetched holds the addresses that the page has asked for, and foreseen those that it would ask for later.
const fetched = new Set(), foreseen = new Map(), opened = new WeakMap();
// mayAsk notes a request, and says whether it is to be sent.
function mayAsk(address) {
  const unstamped = absolute(address).replace(/\d[\d.]{9,}/g, '');
  if (firing) polls.add(firing.code);
  if (!sealed) fetched.add(unstamped);
  else if (!fetched.has(unstamped)) foreseen.set(unstamped, !!firing?.recurs && ![...fetched].some(known => known.split('?')[0] === unstamped.split('?')[0]));
  return !sealed;
}
wrap(XMLHttpRequest.prototype, 'open', ([, address], run, request) => (opened.set(request, address), run()));
wrap(WebSocket.prototype, 'send', (_, run) => sealed ? undefined : run());
wrap(Worker.prototype, 'postMessage', (_, run) => sealed ? undefined : run());
wrap(window, 'fetch', (args, run) => {
  if (!mayAsk(args[0]?.url ?? args[0])) return new Promise(() => {});
  const asked = asking(args[1]?.body);
  return followPromise(args, run).then(response => (response.ok && askedFor.set(response, {...asked, isJSON: /json/.test(response.headers.get('content-type'))}), response));
});
wrap(Response.prototype, 'clone', (_, run, response) => {
  const copy = run();
  askedFor.set(copy, askedFor.get(response));
  return copy;
});
for (const name of ['json', 'text']) wrap(Response.prototype, name, (_, run, response) => run().then(body => hear(response.url, askedFor.get(response), body)));
wrap(window.Scheduler?.prototype, 'postTask', followPromise);
wrap(window.Scheduler?.prototype, 'yield', followPromise);
wrap(XMLHttpRequest.prototype, 'send', ([body], run, request) => {
  if (!mayAsk(opened.get(request))) return;
  const asked = asking(body);
  request.addEventListener('load', () => request.status === 200 && hear(request.responseURL, {...asked, isJSON: /json/.test(request.getResponseHeader('content-type'))}, request.response), {once: true});
  let open = true;
  const end = () => { if (open) reads--, stirs++, open = false; };
  request.addEventListener('loadend', end, {once: true});
  reads++;
  try { return run(); } catch (error) { end(); throw error; }
});
for (const owner of [MessagePort.prototype, ReadableStreamDefaultReader.prototype]) {
  for (const name of ['postMessage', 'read']) wrap(owner, name, (_, run) => (stirs++, run()));
}
addEventListener('message', () => stirs++);
for (const observer of [IntersectionObserver, ResizeObserver]) wrap(observer.prototype, 'observe', (_, run) => (watchesLayout = true, run()));

// These work out of sight, and leave state that only a new browser context is sure to be rid of.
const outOfSight = (_, run) => (restless = tainted = true, run());
wrap(IDBFactory.prototype, 'open', outOfSight);
wrap(window.CacheStorage?.prototype, 'open', outOfSight);
wrap(window.StorageManager?.prototype, 'getDirectory', outOfSight);
wrap(window.StorageBucketManager?.prototype, 'open', outOfSight);

new MutationObserver(() => stirs++).observe(document, {subtree: true, childList: true, characterData: true});
window.navigation?.addEventListener('navigate', event => { if (!event.destination.sameDocument) leavingSince = now(); });

const turn = () => new Promise(resolve => {
  const {port1, port2} = new MessageChannel();
  port1.onmessage = () => (port1.close(), resolve());
  post.call(port2, 0);
});
// A frame that is out of view is not painted, so the wait needs an end of its own.
const painted = () => new Promise(resolve => (nextFrame(() => nextFrame(resolve)), later(resolve, STILL)));

// work is told whether timers will be brought forward.
function work(hurries) {
  if (document.readyState !== 'complete') return 'it is still loading';
  if (now() - leavingSince < STILL) return 'it is going to another page';
  if (parseFloat(document.querySelector('meta[http-equiv=refresh i]')?.content) * 1000 <= PATIENCE) return 'it is about to reload';
  if (reads > 0) return 'it is still reading data';
  for (const timer of timers.values()) if (!timer.recurs && timer.delay <= PATIENCE && !(hurries && canHurry(timer))) return 'a timer is still to fire';
  return '';
}

// stillFor is how long the list must go unchanged before endless work can be discounted.
function stillFor(hurries) {
  // An open stream of events may bring rows as late as a timer could.
  let wait = streams.some(stream => stream.readyState !== stream.CLOSED) ? PATIENCE : restless ? STILL : 0;
  for (const timer of timers.values()) if (timer.recurs && timer.delay <= PATIENCE && !(hurries && canHurry(timer))) wait = Math.max(wait, STILL, 1.5 * timer.delay);
  return wait;
}

// Keeps a document from the few ways out that are not HTTP requests, which the guard in Go cannot see.

const blocked = [], sockets = [];
const absolute = address => URL.parse(address, document.baseURI)?.href ?? String(address);

function intercept(name, construct) {
  if (!window[name]) return;
  const inner = window[name];
  window[name] = inner.prototype.constructor = new Proxy(inner, {construct: (_, args, as) => construct(args, (changed = args) => Reflect.construct(inner, changed, as))});
}

intercept('WebSocket', ([address], open) => {
  const url = new URL(absolute(address).replace(/^http/, 'ws'));
  if (origins.includes(url.origin) && !sealed) return openSockets[openSockets.push(outOfSight([], open)) - 1];
  sockets.push(url.href);
  return Object.assign(new EventTarget(), {url: url.href, readyState: WebSocket.CLOSED, send() {}, close() {}});
});
intercept('EventSource', (args, open) => {
  const stream = outOfSight(args, open);
  streams.push(stream);
  return stream;
});
intercept('BroadcastChannel', (_, open) => (tainted = true, open()));
// A worker made from a blob has no response to carry the policy on sockets, and takes the document's.
intercept('Worker', (args, start) => {
  const meta = Object.assign(document.createElement('meta'), {httpEquiv: 'Content-Security-Policy', content: policy});
  (document.head ?? document.documentElement.appendChild(document.createElement('head'))).append(meta);
  hasWorker = true;
  return outOfSight(args, start);
});
for (const name of ['WebSocketStream', 'WebTransport', 'RTCPeerConnection', 'webkitRTCPeerConnection']) {
  intercept(name, () => {
    blocked.push(name);
    throw new DOMException(`${name} is blocked`, 'NotAllowedError');
  });
}

wrap(window, 'open', ([address]) => (blocked.push(`pop-up ${absolute(address ?? '')}`), null));
wrap(window.ServiceWorkerContainer?.prototype, 'register', ([address]) => (blocked.push(`service worker ${absolute(address)}`), new Promise(() => {})));

// refuses says whether a link or a form would open a window or save a file.
function refuses(element) {
  const kind = element?.hasAttribute('download') ? 'download' : element?.getAttribute('target') === '_blank' ? 'pop-up' : '';
  if (kind) blocked.push(`${kind} ${absolute(element.getAttribute('href') ?? element.getAttribute('action') ?? '')}`);
  return kind !== '';
}
addEventListener('click', event => refuses(event.target.closest?.('a[href]')) && event.preventDefault(), true);
addEventListener('submit', event => refuses(event.target) && event.preventDefault(), true);
wrap(HTMLElement.prototype, 'click', (_, run, element) => element instanceof HTMLAnchorElement && refuses(element) ? undefined : run());

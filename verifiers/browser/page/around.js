// Gathers what stands around a list, for Go to weigh.

const PATTERNS = Object.fromEntries(Object.entries(signs.patterns).map(([name, source]) => [name, new RegExp(source, 'i')]));
const isWorded = e => [...e.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());

// notes finds the shown elements with words of their own whose short text fits a pattern.
function notes(pattern) {
  return select(document, 'body,body :not(script,style,option)').filter(e => {
    const text = isWorded(e) ? tidy(e.textContent) : '';
    return text.length <= signs.maxNote && pattern.test(text) && isShown(e);
  });
}

const clickable = new WeakSet(), wheeled = new WeakSet(), PRESSES = new Set(['click', 'dblclick', 'mousedown', 'mouseup', 'pointerdown', 'pointerup']);
// delegates holds the listeners for presses, which also hear those on the elements below their own.
const delegates = new Set();
wrap(EventTarget.prototype, 'addEventListener', ([type, listener], run, target) => {
  if (PRESSES.has(type) && typeof listener === 'function' && delegates.size < 1000) delegates.add(listener);
  if (target instanceof Element) (PRESSES.has(type) ? clickable : type === 'wheel' ? wheeled : null)?.add(target);
  return run();
});

// Rows that were in view when the contract did something, such as filter or turn the page, are not kept from it.
const witnessed = new WeakSet(), unseen = new Set();
let inView = [], choseTab = false;
for (const type of ['click', 'input', 'keydown', 'submit', 'scroll']) {
  addEventListener(type, event => {
    for (const row of inView) witnessed.add(row);
    choseTab ||= type === 'click' && event.isTrusted && !!event.target.closest?.('[role=tab]');
  }, true);
}

// hiddenRows counts the rows that hold something and have never been shown.
function hiddenRows(plan) {
  const holds = row => plan.fields.some(({target, attr}) => {
    const e = isBlank(target) ? row : find(target, row, exists)[0];
    return e && (attr ? e.getAttribute(attr) : e.textContent.trim() || e.value);
  });
  for (const row of find(plan.items, document, e => !isShown(e))) {
    if (!witnessed.has(row) && holds(row) && !(choseTab && row.closest('[role=tabpanel]'))) unseen.add(row);
  }
  for (const row of unseen) if (row.isConnected ? isShown(row) : !plan.marks.next) unseen.delete(row);
  return unseen.size;
}

const lineOf = e => e ? [e, ...lineOf(parentOf(e))] : [];

// blockAbove gives what stands just before the first row.
function blockAbove(first) {
  const block = new Set();
  for (const e of lineOf(first)) {
    for (let before = e.previousElementSibling; before; before = before.previousElementSibling) {
      if (!isShown(before)) continue;
      block.add(before);
      if (!before.matches(`${signs.caption},${signs.control}`) && (before.firstElementChild || before.textContent.trim())) return block;
    }
  }
  return block;
}

function isInert(e, place) {
  const fold = e.matches('summary') && e.parentElement, note = fold ? tidy(fold.textContent.replace(e.textContent, '')) : '';
  const anchor = e.matches('a[href^="#"]') && !clickable.has(e) && !e.onclick && document.getElementById(e.getAttribute('href').slice(1));
  return !!(e.closest(signs.inert) || choseTab && e.matches('[role=tab]') || anchor && isShown(anchor) ||
    place !== 'below' && e.form?.querySelector(signs.query) || note.length >= signs.minNote && !PATTERNS.loading.test(note) && !fold.querySelector(signs.holder));
}

function describe(e, place, named) {
  const line = lineOf(e), isLink = e.matches('a[href]') && typeof e.href === 'string' && !e.matches(signs.scripted) && !/^#(?![/!])/.test(e.getAttribute('href'));
  const words = e.ariaLabel || (e.matches('select') ? e.name : tidy(textOf(e))) || e.title || e.getAttribute('alt') || e.querySelector('[alt]')?.getAttribute('alt');
  return {
    label: tidy(words || e.localName + (e.id ? `#${e.id}` : e.classList[0] ? `.${e.classList[0]}` : '')).slice(0, signs.maxLabel),
    link: isLink ? e.href : '', place, group: line.slice(1).map(a => a.localName).join(' '),
    options: e.matches('select') ? [...e.selectedOptions, ...e.options].map(option => option.label) : null,
    inert: isInert(e, place), named: named.some(n => n.contains(e) || e.contains(n)), disabled: isDisabled(e), next: !!e.relList?.contains('next'),
    current: e.matches(signs.current) || !!e.parentElement?.matches(signs.current),
    inPager: line.some(a => PATTERNS.pager.test(`${a.getAttribute('class')} ${a.ariaLabel}`)),
  };
}

// delegation gives a test of whether a listener further up picks an element out: by quoting its id, a class or a data attribute, or by a selector given to jQuery.
function delegation(holders) {
  const code = [...delegates, window.onclick, document.onclick, ...holders.map(e => e.onclick)].filter(f => f && /\.(target|srcElement)\b/.test(f)).join('\n');
  const quoted = new Set((code.match(/(['"`])[^'"`\n]*\1/g) ?? []).flatMap(text => text.match(/[\w-]+/g) ?? []));
  const selectors = [document, ...holders].flatMap(e => window.jQuery?._data?.(e, 'events')?.click ?? []).map(handler => handler.selector).filter(Boolean);
  return e => [e.id, ...e.classList, ...e.getAttributeNames().filter(name => name.startsWith('data-'))].some(name => quoted.has(name)) ||
    Object.keys(e.dataset ?? {}).some(key => code.includes(`dataset.${key}`)) || selectors.some(selector => window.jQuery(e).is(selector));
}

// controlsAround leaves out what is inside a row, which belongs to that row. With no rows, anchors stand in for them.
function controlsAround(anchors, named) {
  const rows = new Set(anchors), holders = new Set(anchors.flatMap(row => lineOf(parentOf(row)))), above = blockAbove(anchors[0]);
  const main = [...holders].find(e => e.matches(signs.main)), own = [...holders].findLast(e => e.matches(`${signs.main},section,article`)), controls = [];
  const isDelegated = delegation([...holders]);
  let passed = false;
  const visit = (e, outer) => {
    if (rows.has(e)) return void (passed = true);
    const style = getComputedStyle(e), holds = holders.has(e);
    if (style.display === 'none') return;
    const at = {
      pointer: style.cursor === 'pointer', above: outer.above || above.has(e), inMain: outer.inMain || e === main, inOwn: outer.inOwn || e === own,
      apart: outer.apart || !holds && e.matches(signs.apart), foot: outer.foot || !holds && !outer.inOwn && e.matches(signs.foot),
    };
    const place = at.apart ? '' : passed ? (at.foot || !at.inMain ? 'foot' : 'below') : at.above || e.matches('[role=tab]') ? 'above' : '';
    if (holds && (wheeled.has(e) || e.onwheel) && /hidden|clip/.test(style.overflowY)) controls.push({label: 'wheel', place: 'below'});
    const answers = clickable.has(e) || e.onmousedown || e.onclick || at.pointer && !outer.pointer || place && isDelegated(e) ||
      place === 'below' && isWorded(e) && e.textContent.length <= signs.maxNote && PATTERNS.rest.test(tidy(e.textContent));
    const isControl = e.matches(signs.control) || named.includes(e) || answers && !e.matches('label,input,textarea') && !e.querySelector('input,textarea');
    if (!holds && isControl && isShown(e) && !e.querySelector(signs.control)) return void controls.push(describe(e, place, named));
    for (const child of childrenOf(e)) if (child.nodeType === Node.ELEMENT_NODE) visit(child, at);
  };
  if (document.body) visit(document.body, {inMain: !main});
  return controls;
}

function surroundings(rows, anchors, named) {
  const items = new Set(rows), outside = e => isShown(e) && !lineOf(e).some(a => items.has(a));
  const controls = controlsAround(anchors, named);
  if (document.querySelector('link[rel~=next]')) controls.push({label: 'rel=next', next: true});
  const refresh = document.querySelector('meta[http-equiv=refresh i]')?.content.match(/url\s*=\s*['"]?([^'"]+)/i);
  for (const link of [...destinations, ...refresh ? [absolute(refresh[1])] : []]) controls.push({label: 'redirect', link, place: 'above'});
  const words = rows.length ? select(rows.at(-1), signs.control).filter(isShown).map(e => tidy(e.textContent)).find(text => PATTERNS.rest.test(text)) : '';
  if (words) controls.push({label: signs.inRow + words, place: 'below'});
  // These may bring rows at any time.
  if (streams.some(stream => stream.readyState !== stream.CLOSED)) controls.push({label: 'stream', place: 'below'});
  if (openSockets.some(socket => socket.readyState < socket.CLOSING)) controls.push({label: 'socket', place: 'below'});
  if (hasWorker) controls.push({label: 'worker', place: 'below'});
  return {
    address: location.href, controls,
    ranges: notes(PATTERNS.range).filter(outside).map(e => tidy(e.textContent)),
    alerts: select(document, signs.alert).filter(outside).map(e => ({text: tidy(textOf(e)), class: e.getAttribute('class') ?? ''})),
  };
}

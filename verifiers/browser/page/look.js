// What Go calls in a document.

// One look waits this long at most, so that Go keeps the say over time-outs.
const LOOK = 250;
const OUTLINE_LINES = 5000;

function busyMarker(plan) {
  const drawn = e => e.checkVisibility({opacityProperty: true}) && e.getBoundingClientRect().height > 0;
  // A list that grows as it is scrolled may keep such words at its foot, for when they come into view.
  const waiting = e => plan.scrolls && scrollers(e).some(hasBelow);
  const marker = select(document, signs.busy).find(e => isShown(e) && (e.ariaBusy === 'true' || drawn(e)))
    ?? select(document, signs.status).find(e => PATTERNS.loadingStatus.test(tidy(textOf(e))));
  if (marker) return marker.cloneNode().outerHTML.slice(0, signs.maxNote);
  return tidy(notes(PATTERNS.loading).find(e => drawn(e) && !waiting(e))?.textContent ?? '');
}

// scrollers lists the boxes that can move an element, innermost first.
function scrollers(element) {
  const boxes = [];
  for (let box = element && parentOf(element); box && box !== document.documentElement; box = parentOf(box)) {
    if (box.scrollHeight > box.clientHeight && /auto|scroll/.test(getComputedStyle(box).overflowY)) boxes.push(box);
  }
  return element && document.scrollingElement ? [...boxes, document.scrollingElement] : boxes;
}
const hasBelow = box => box.scrollHeight - box.scrollTop - box.clientHeight > 1;

function statedCount(rows) {
  if (rows[0]?.hasAttribute('aria-setsize')) return parseInt(rows[0].ariaSetSize);
  const grid = rows[0]?.closest('[aria-rowcount]');
  if (!grid) return null;
  // The count takes in headers, and whatever other rows are not items.
  const count = parseInt(grid.ariaRowCount), items = new Set(rows.map(row => row.closest('tr,[role=row]')));
  const others = find({role: 'row'}, grid).filter(row => !items.has(row) && tidy(row.textContent) !== '').length;
  return count < 0 ? -1 : count === rows.length ? count : count - others;
}

function readList(plan, rows) {
  const top = row => row.getBoundingClientRect().top;
  // A list that reuses its elements may hold them in any order.
  if (plan.scrolls) rows.sort((a, b) => top(a) - top(b));
  const boxes = scrollers(rows[0]), places = rows.map(row => parseInt(row.ariaRowIndex ?? row.ariaPosInSet));
  const read = (row, field, i) => {
    const found = isBlank(field.target) ? [row] : find(field.target, row);
    if (found.length > 1) throw new Error(`in row ${i + 1}, the field ${field.name} is ambiguous: it matches ${found.length} elements`);
    return found.length ? valueOf(found[0], field.attr) : null;
  };
  return {
    rows: rows.map((row, i) => plan.fields.map(field => read(row, field, i))),
    places: plan.scrolls && !places.some(isNaN) && new Set(places).size === places.length ? places : [],
    top: rows.length ? Math.round(top(rows[0]) + boxes.reduce((sum, box) => sum + box.scrollTop, 0)) : 0,
    stated: statedCount(rows),
    below: boxes.some(hasBelow),
    hidden: hiddenRows(plan), document: performance.timeOrigin,
    framed: /^h[23]/.test(performance.getEntriesByType('navigation')[0]?.nextHopProtocol),
    encoding: document.characterSet, declared: !!document.querySelector('meta[charset],meta[content*=charset i]'),
  };
}

function see(plan) {
  const sight = {busy: busyMarker(plan), password: select(document, 'input[type=password]:not([autocomplete=new-password])').some(isShown), marks: {}};
  try {
    const rows = plan.items ? find(plan.items) : [], found = {};
    inView = plan.rows ? find(plan.rows) : rows;
    if (plan.items) sight.list = readList(plan, rows);
    for (const [name, field] of Object.entries(plan.marks)) {
      found[name] = find(field.target);
      sight.marks[name] = found[name].map(e => ({text: valueOf(e, field.attr), disabled: isDisabled(e), link: e.matches('a[href]:not([href^="#"])') ? e.href : ''}));
    }
    const anchors = () => rows.length ? rows : plan.items && found.empty || select(document, 'iframe,frame');
    // What is around the list matters only once it is at rest.
    if (plan.around) sight.around = () => [surroundings(rows, anchors(), [...found.next ?? [], ...found.more ?? []])];
  } catch (error) {
    sight.problem = error.message;
  }
  return sight;
}

let lastSeen = '', seenSince = 0, scrolled = false;

async function look(plan) {
  const end = now() + LOOK;
  eligible = Math.max(eligible, now() - NOTICE);
  for (;;) {
    let working = work(plan.hurries), sight = {}, yields = false;
    if (!working) {
      const before = stirs;
      if (watchesLayout || scrolled) await painted();
      scrolled = false;
      await turn();
      await turn();
      working = work(plan.hurries);
      if (!working) {
        sight = see(plan);
        const seen = JSON.stringify(sight), wait = stillFor(plan.hurries);
        if (seen !== lastSeen) lastSeen = seen, seenSince = now();
        if (now() - seenSince < (wait || stirs !== before && STILL)) working = 'it keeps changing';
        // Work that is out of sight gets its time first, or its time-out would be brought forward.
        const waits = working && (restless || !wait), until = now() + STILL;
        while (plan.hurries && !waits && !yields && now() < until && !work(true) && await hurry()) {
          working = 'a timer is still to fire';
          yields = isTooNew(earliest(isAhead));
        }
        if (plan.hurries && earliest(isAhead)) working ||= 'a timer is still to fire';
      }
    }
    if (!working || yields || now() > end) {
      eligible = now();
      const timed = [...timers.values()].some(timer => timer.kind === 'timer');
      return {...sight, around: working ? null : sight.around?.(), timed, working, failure, blocked: blocked.splice(0), sockets: sockets.splice(0), replies: replies.splice(0)};
    }
    await new Promise(resolve => later(resolve, sight.marks && stillFor(plan.hurries) ? LOOK / 5 : 2));
  }
}

// scroll goes to the end or, to read every row, only as far as keeps the last row in sight.
function scroll(plan) {
  const rows = find(plan.items), box = scrollers(rows[0]).find(hasBelow);
  if (!box) return false;
  const from = box.scrollTop, edge = box === document.scrollingElement ? 0 : box.getBoundingClientRect().top;
  const lowest = rows.reduce((y, row) => Math.max(y, row.getBoundingClientRect().top), -Infinity) - edge;
  box.scrollBy({top: Math.max(lowest - box.clientHeight / 4, plan.scrolls ? box.clientHeight / 4 : box.clientHeight), behavior: 'instant'});
  scrolled = true;
  lastSeen = '';
  return box.scrollTop !== from;
}
// Whatever is done to a page starts its stillness afresh.
for (const type of ['click', 'input', 'keydown', 'submit']) addEventListener(type, () => (lastSeen = '', loopTime = 0, loops.clear(), polls.clear()), true);

function outline() {
  const lines = [];
  const visit = (node, indent) => {
    if (lines.length >= OUTLINE_LINES) return;
    if (node.nodeType === Node.TEXT_NODE && tidy(node.data)) lines.push(`${indent}- text: ${JSON.stringify(tidy(node.data))}`);
    if (node.nodeType !== Node.ELEMENT_NODE || node.ariaHidden === 'true' || !isShown(node)) return;
    const role = roleOf(node), named = role && node.matches('input,select,textarea,img,[aria-label],[aria-labelledby]');
    const states = ['busy', 'checked', 'selected', 'expanded'].filter(state => node.getAttribute(`aria-${state}`) === 'true' || node[state] === true);
    if (role) lines.push(`${indent}- ${role}${named ? ` ${JSON.stringify(node.computedName ?? '')}` : ''}${states.map(state => ` [${state}]`).join('')}${node.disabled ? ' [disabled]' : ''}`);
    for (const child of childrenOf(node)) visit(child, role ? `${indent}  ` : indent);
  };
  if (document.body) visit(document.body, '');
  return lines.join('\n') + (lines.length >= OUTLINE_LINES ? '\n# cut short' : '');
}

// retire leaves the document with no timers, listeners or frames, so that it cannot touch the state of the next read.
async function retire() {
  const unfinished = reads > 0 || frames.length > 0 && [...document.querySelectorAll('iframe,frame')].some(frame => frame.contentWindow.__readback?.isTainted() ?? true);
  const origin = {origin: location.origin, localStorage: Object.keys(localStorage).map(name => ({name, value: localStorage.getItem(name)}))};
  retired = true;
  for (const timer of timers.values()) timer.clear();
  document.open();
  document.close();
  // At another address, the next visit is no reload, which would bring back form values and scroll positions.
  History.prototype.replaceState.call(history, null, '', `${location.origin}/.readback-idle`);
  return {origin, tainted: tainted || unfinished};
}

function seed(items) {
  window.name = '';
  sessionStorage.clear();
  localStorage.clear();
  for (const {name, value} of items) localStorage.setItem(name, value);
  return true;
}

const functions = {look, scroll, foresee, outline, retire, seed}, stringify = JSON.stringify;
Object.defineProperty(window, '__readback', {value: Object.freeze({
  find, submit, isTainted: () => tainted, call: async (name, argument) => stringify(await functions[name](argument)),
})});

// Finds the visible elements that a target names, and reads them.

const IMPLICIT = new Map(signs.roles.map(role => [role.name, role.selector])), ROLED = [...IMPLICIT.values()].join();

const tidy = text => text.replace(/\s+/g, ' ').trim();
const parentOf = element => element.assignedSlot ?? element.parentElement ?? element.getRootNode().host;

let hasShadows = false;
wrap(Element.prototype, 'attachShadow', (_, run) => (hasShadows = true, run()));

// select also looks inside open shadow roots.
function select(root, selector) {
  const found = [...root.querySelectorAll(selector)];
  if (!hasShadows) return found;
  return found.concat(...[root, ...root.querySelectorAll('*')].filter(host => host.shadowRoot).map(host => select(host.shadowRoot, selector)));
}

function isShown(element) {
  if (element.checkVisibility({visibilityProperty: true})) return true;
  const boxless = element.matches('option') || getComputedStyle(element).display === 'contents';
  return boxless && isShown(parentOf(element));
}

const statedRole = element => element.getAttribute('role')?.trim().split(/\s+/)[0];

function hasRole(element, role) {
  const stated = statedRole(element);
  return stated ? stated === role : IMPLICIT.has(role) && element.matches(IMPLICIT.get(role));
}

const roleOf = element => statedRole(element) || element.matches(ROLED) && [...IMPLICIT.keys()].find(role => hasRole(element, role)) || '';

function nameOf(element) {
  if (element.computedName === undefined) throw new Error('this Chromium does not give accessible names; use a css target');
  return tidy(element.computedName || (signs.namedByContent.some(role => hasRole(element, role)) ? element.innerText ?? '' : ''));
}

// textOf gives the words that are shown, as the page wrote them: innerText would apply text-transform.
// Only a field has ticks, the states of checkboxes and radio buttons, and seams, which tell where markup splits its text.
function textOf(node, ticks = false) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.nodeType !== Node.ELEMENT_NODE || !isShown(node)) return '';
  if (node.matches('select')) return [...node.selectedOptions].map(option => option.label).join(', ');
  if (node.matches('input[type=checkbox],input[type=radio]')) return ticks ? ` ${node.checked ? signs.ticked : signs.unticked} ` : '';
  if (node.matches('input,textarea')) return node.type === 'password' ? '' : node.value;
  const seam = child => ticks && child.nodeType === Node.ELEMENT_NODE && !child.matches(signs.unsplit) ? signs.seam : '';
  const text = childrenOf(node).map(child => seam(child) + textOf(child, ticks) + seam(child)).join('');
  return node.matches('br') || !/^(inline|contents)/.test(getComputedStyle(node).display) ? ` ${text} ` : text;
}

const childrenOf = node => node.assignedNodes?.().length ? node.assignedNodes() : [...(node.shadowRoot ?? node).childNodes];

const exists = () => true;
// isBlank says whether a field's target stands for the row itself.
const isBlank = ({role, label, text, css}) => !(role || label || text || css);

// An element that is not shown has no accessible name, so any of the target's role will do.
function find(target, root = document, fits = isShown) {
  if (target.css) return select(root, target.css).filter(fits);
  if (target.role) {
    const candidates = select(root, [`[role~="${CSS.escape(target.role)}"]`, IMPLICIT.get(target.role) ?? []].flat().join());
    const heard = e => !isShown(e) || !e.closest('[aria-hidden=true]') && (!target.name || nameOf(e) === tidy(target.name));
    return candidates.filter(e => fits(e) && hasRole(e, target.role) && heard(e));
  }
  if (target.label) {
    const labelled = select(root, 'input,select,textarea,output,meter,progress,[aria-label],[aria-labelledby]');
    return labelled.filter(e => fits(e) && (isShown(e) ? nameOf(e) : e.ariaLabel) === tidy(target.label));
  }
  const text = tidy(target.text), start = text.split(' ')[0][0];
  const matches = select(root, root === document ? 'body,body *' : '*').filter(e => e.textContent.includes(start) && fits(e) && tidy(isShown(e) ? textOf(e) : e.textContent) === text);
  return matches.filter(outer => !matches.some(inner => inner !== outer && outer.contains(inner)));
}

// A form control's state is in its properties: the attribute holds only what it started with.
function valueOf(element, attr) {
  if (!attr) return tidy(textOf(element, true));
  if (attr === 'value' && element.matches('input,select,textarea')) return element.type === 'password' ? null : element.value;
  if (attr === 'checked' && element.matches('input')) return element.checked ? '' : null;
  return element.getAttribute(attr);
}

const isDisabled = element => !!element.closest(':disabled,[disabled]:not([disabled=false]),[aria-disabled=true],.disabled');

function submit(element) {
  const form = element.form ?? element.closest('form');
  if (!form) throw new Error('it is not in a form');
  if (!HTMLFormElement.prototype.checkValidity.call(form)) throw new Error('the form is not filled in as it demands');
  HTMLFormElement.prototype.requestSubmit.call(form, element.type === 'submit' ? element : undefined);
}

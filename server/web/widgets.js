// Small parts that many views use.
import { fill, h } from './dom.js';
import { ago, sentence } from './format.js';
import { go, reload } from './route.js';

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Partial<HTMLButtonElement>} [properties]
 */
export function button(label, action, properties = {}) {
  return h('button', { type: 'button', onclick: () => attempt(action), ...properties }, label);
}

/**
 * @param {string} meaning
 * @param {() => unknown} action
 */
export function closeButton(meaning, action) {
  return button('×', action, { className: 'quiet close', ariaLabel: meaning, title: meaning });
}

/** @param {string} label */
export function submitButton(label) {
  return h('button', 'primary', label);
}

/**
 * Runs something that the user asked for, and says so if it fails.
 * @param {() => unknown} action
 */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    toast(sentence(/** @type {Error} */ (error).message), 'bad');
  }
}

export const toasts = h('div', { className: 'toasts', role: 'status' });

/**
 * A passing message.
 * @param {Child} message
 * @param {'' | 'warning' | 'bad'} [tone]
 */
export function toast(message, tone = '') {
  const element = toasts.appendChild(h('div', `toast ${tone}`, message));

  setTimeout(() => element.remove(), tone ? 10000 : 4000);
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export function emptyState(title, ...advice) {
  return h(
    'div',
    'empty',
    h('h2', {}, title),
    advice.map((line) => h('p', {}, line)),
  );
}

/** @param {string} noun */
export function nothingMatches(noun) {
  return emptyState(`No ${noun} matches`, 'Widen the filter or the time.');
}

/**
 * A failure. Unless the request itself was at fault, it may be tried again.
 * @param {Error & {status?: number}} error
 */
export function errorState({ message, status = 500 }) {
  return h(
    'div',
    { className: 'notice bad', role: 'alert' },
    h('span', {}, sentence(message)),
    status >= 500 && button('Try again', reload),
  );
}

/**
 * A place that shows a spinner, and then the content or why there is none.
 * @param {Promise<Child>} content
 * @param {string} [className]
 */
export function pending(content, className = '') {
  const place = h('div', { className, ariaBusy: 'true' }, h('div', 'spinner'));

  content
    .catch((error) => error.name !== 'AbortError' && errorState(error))
    .then((result) => {
      fill(place, result);
      place.ariaBusy = null;
    });
  return place;
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function card(title, ...content) {
  return h('section', 'card', h('h2', {}, title), content);
}

/**
 * Names and values, less those that have no value.
 * @param {[Child, Child][]} pairs
 */
export function facts(pairs) {
  return h(
    'dl',
    'facts',
    pairs.map(([name, value]) => value && [h('dt', {}, name), h('dd', {}, value)]),
  );
}

/** @param {string} state */
export function badge(state) {
  return h('span', `badge ${state}`, state);
}

/** @param {string} time in RFC 3339 */
export function timeAgo(time) {
  return h('time', { dateTime: time, title: time }, ago(time));
}

/**
 * A bar beside a figure.
 * @param {number} fraction
 */
export function bar(fraction) {
  const element = h('div', 'bar');

  element.style.width = `${100 * fraction}%`;
  return element;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [className]
 */
export function labelled(label, control, className = '') {
  return h('label', `field ${className}`, h('span', {}, label), control);
}

/**
 * @param {string} name
 * @param {Params} params
 * @param {Partial<HTMLInputElement>} [properties]
 */
export function textInput(name, params, properties = {}) {
  return h('input', { name, value: params[name] ?? '', autocomplete: 'off', spellcheck: false, ...properties });
}

/**
 * @param {string} name
 * @param {string} label
 * @param {boolean} [checked]
 */
export function checkbox(name, label, checked = false) {
  return h('label', 'check', h('input', { name, type: 'checkbox', checked }), label);
}

/**
 * A choice that takes effect at once.
 * @param {string} name
 * @param {Params} params
 * @param {Record<string, string>} titles by value
 */
export function choice(name, params, titles) {
  const options = Object.entries(titles).map(
    ([value, title]) => new Option(title, value, false, value === params[name]),
  );
  const select = h('select', { name }, options);

  select.onchange = () => select.form?.requestSubmit();
  return select;
}

/**
 * @param {(values: Params) => unknown} submit
 * @param {string} className
 * @param {Child[]} controls
 */
export function form(submit, className, ...controls) {
  const element = h('form', className, controls);
  const problem = h('div', { className: 'notice bad', role: 'alert' });

  element.onsubmit = async (event) => {
    event.preventDefault();
    problem.remove();
    try {
      await submit(Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value).trim()])));
    } catch (error) {
      fill(element.appendChild(problem), sentence(/** @type {Error} */ (error).message));
    }
  };
  return element;
}

/**
 * In a toolbar: a parameter that is dropped when the others change.
 * @param {string} name
 */
export function forgets(name) {
  return h('input', { type: 'hidden', name });
}

/**
 * A row of controls whose values are the view's parameters.
 * @param {Child[]} controls
 */
export function toolbar(...controls) {
  return form(go, 'toolbar', controls);
}

/**
 * Shows a modal dialog, which is gone once it closes.
 * @param {string} title
 * @param {Child[]} content
 */
export function openDialog(title, ...content) {
  const dialog = h('dialog', { ariaLabel: title }, h('h2', {}, title), content);

  dialog.append(closeButton('Close', () => dialog.close()));
  dialog.onclose = () => dialog.remove();
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/**
 * A button that opens a list of actions.
 * @param {string} label
 * @param {Child[]} items
 */
export function menu(label, ...items) {
  const list = h('div', 'items', items);
  const element = h('details', 'menu', h('summary', {}, label), list);

  list.onclick = () => element.removeAttribute('open');
  element.addEventListener('focusout', ({ relatedTarget }) => {
    element.open &&= element.contains(/** @type {Node | null} */ (relatedTarget));
  });
  element.onkeydown = ({ key }) => {
    element.open &&= key !== 'Escape';
  };
  return element;
}

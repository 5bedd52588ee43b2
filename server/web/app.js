// The page's frame: it draws the view that the address names.
import { fill, h } from './dom.js';
import { fleetView } from './fleet.js';
import { bindCommonKeys, showKeys } from './keys.js';
import { currentRoute, link } from './route.js';
import { savedToken, signOut } from './session.js';
import { signInView } from './sign-in.js';
import { sqlView } from './sql.js';
import { applyTheme, switchTheme } from './theme.js';
import { traceView } from './trace.js';
import { traceListView } from './trace-list.js';
import { acceptDrops, uploads } from './upload.js';
import { button, emptyState, errorState, toasts } from './widgets.js';

/** @type {Map<string, {title: string, view: (visit: Visit) => Child | Promise<Child>}>} */
const SECTIONS = new Map([
  ['traces', { title: 'Traces', view: (visit) => (visit.path[1] ? traceView(visit) : traceListView(visit)) }],
  ['sql', { title: 'SQL', view: sqlView }],
  ['fleet', { title: 'Fleet', view: fleetView }],
]);

const header = h('header', 'top');
const main = h('main');
let leaving = new AbortController();

/** @param {string} current */
function navigation(current) {
  const links = [...SECTIONS].map(([name, { title }]) =>
    h('a', { href: link([name]), ariaCurrent: name === current ? 'page' : null }, title),
  );

  return [
    h('a', { className: 'brand', href: link([]) }, h('img', { src: 'assets/icon.svg', alt: '' }), 'Tracewell'),
    h('nav', {}, savedToken() && links),
    button('Keys', showKeys, { className: 'quiet' }),
    button('Theme', switchTheme, { className: 'quiet', title: 'Switch light and dark' }),
    savedToken() && button('Sign out', signOut, { className: 'quiet' }),
  ];
}

/**
 * @param {Element | null} element
 * @returns {element is HTMLInputElement}
 */
function takesText(element) {
  return /** @type {HTMLInputElement | null} */ (element)?.selectionStart != null;
}

function unknownView() {
  return emptyState('There is no such page', h('a', { href: link([]) }, 'Go to the traces'));
}

/**
 * Keeps the focus in the control of the same name, so that one can go on typing.
 * @param {Child} content
 */
function present(content) {
  const old = document.activeElement,
    name = old?.getAttribute('name');

  fill(main, content);
  main.ariaBusy = null;
  const control = main.querySelector(name ? `[name="${name}"]` : '[autofocus]');

  if (control instanceof HTMLElement) control.focus();
  if (takesText(control) && takesText(old)) control.setSelectionRange(old.selectionStart, old.selectionEnd);
}

async function show() {
  leaving.abort();
  leaving = new AbortController();
  const visit = { ...currentRoute(), signal: leaving.signal };
  const name = visit.path[0] ?? 'traces',
    section = SECTIONS.get(name);
  const view = savedToken() ? (section?.view ?? unknownView) : signInView;

  document.title = section ? `${section.title} · Tracewell` : 'Tracewell';
  fill(header, navigation(name));
  main.ariaBusy = 'true';
  const content = await Promise.resolve(visit).then(view).catch(errorState);

  if (!visit.signal.aborted) present(content);
}

applyTheme();
bindCommonKeys();
acceptDrops();
toasts.append(uploads);
document.body.append(header, main, toasts);
addEventListener('hashchange', show);
show();

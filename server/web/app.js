// The page's frame: it draws the view that the address names.
import { fill, h } from './dom.js';
import { bindCommonKeys, showKeys } from './keys.js';
import { currentRoute, link } from './route.js';
import { savedToken, signOut } from './session.js';
import { signInView } from './sign-in.js';
import { applyTheme, switchTheme } from './theme.js';
import { traceView } from './trace.js';
import { acceptDrops, uploads } from './upload.js';
import { button, emptyState, errorState, toasts } from './widgets.js';

/**
 * A view's code is fetched when it is first shown.
 * @type {Map<string, {title: string, load: () => Promise<(visit: Visit) => Child>}>}
 */
const SECTIONS = new Map([
  ['traces', { title: 'Traces', load: async () => (await import('./trace-list.js')).traceListView }],
  ['compare', { title: 'Compare', load: async () => (await import('./compare.js')).compareView }],
  ['sql', { title: 'SQL', load: async () => (await import('./sql.js')).sqlView }],
  ['fleet', { title: 'Fleet', load: async () => (await import('./fleet.js')).fleetView }],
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

/**
 * @param {Visit} visit
 * @returns {Promise<Child>}
 */
async function viewOf(visit) {
  const [name = 'traces', id] = visit.path;
  const section = SECTIONS.get(name);

  if (!savedToken()) return signInView();
  if (!section) return emptyState('There is no such page', h('a', { href: link([]) }, 'Go to the traces'));
  document.title = `${section.title} · Tracewell`;
  return name === 'traces' && id ? traceView(visit) : (await section.load())(visit);
}

/**
 * Keeps the focus in the control of the same name, so that one can go on typing.
 * @param {Child} content
 */
function present(content) {
  const old = document.activeElement;
  const name = old?.getAttribute('name');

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

  document.title = 'Tracewell';
  fill(header, navigation(visit.path[0] ?? 'traces'));
  main.ariaBusy = 'true';
  const content = await viewOf(visit).catch(errorState);

  if (!visit.signal.aborted) present(content);
}

applyTheme();
bindCommonKeys();
acceptDrops();
toasts.append(uploads);
document.body.append(header, main, toasts);
addEventListener('hashchange', show);
show();

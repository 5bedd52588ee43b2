// Saving a trace, or the chosen part of it, as a file.
import { chunksOf, lossInHeaders, request } from './api.js';
import { causesOf } from './caveats.js';
import { h } from './dom.js';
import { byteSize } from './format.js';
import { currentScope } from './route.js';
import { traceName } from './trace-facts.js';
import { button, closeButton, menu, toast, toasts } from './widgets.js';

/** @typedef {{title: string, route: string, format: string, suffix: string, only?: string}} Form */

/** @type {Form[]} */
const WHOLE = [
  { title: 'Original capture', route: 'export', format: 'original', suffix: '' },
  { title: 'Text', route: 'export', format: 'text', suffix: '.txt', only: 'ftrace' },
];
/** @type {Form[]} */
const CHOSEN = [
  { title: 'Perfetto', route: 'export', format: 'perfetto', suffix: '.pftrace' },
  { title: 'trace.dat', route: 'export', format: 'dat', suffix: '.cut.dat', only: 'ftrace' },
  { title: 'pprof', route: 'export', format: 'pprof', suffix: '.pb.gz' },
  { title: 'Folded stacks', route: 'export', format: 'folded', suffix: '.folded' },
  { title: 'Flame graph as SVG', route: 'export', format: 'svg', suffix: '.svg' },
  { title: 'CSV', route: 'events', format: 'csv', suffix: '.csv' },
  { title: 'JSON lines', route: 'events', format: 'ndjson', suffix: '.ndjson' },
];

/**
 * Fetches a file, showing how far it is. A link cannot do that: it would not carry the token.
 * @param {string} name
 * @param {string} path
 * @param {Params} params
 * @returns {Promise<Blob | null>} null if cancelled
 */
export async function fetchFile(name, path, params) {
  const cancel = new AbortController();
  const status = h('span', {}, 'Preparing');
  const close = closeButton('Cancel', () => cancel.abort());
  const item = toasts.appendChild(
    h('div', 'toast', h('strong', {}, name), h('div', 'muted', h('progress'), status), close),
  );
  const pieces = [];
  let size = 0;

  try {
    const response = await request('GET', path, { params, signal: cancel.signal });
    const loss = lossInHeaders(response);

    for await (const chunk of chunksOf(response)) {
      pieces.push(new Blob([chunk])); // which the browser may keep on disk
      status.textContent = byteSize((size += chunk.length));
    }
    if (loss.length) toast(`${name} is incomplete: ${causesOf(loss)}.`, 'warning');
    return new Blob(pieces, { type: 'application/octet-stream' });
  } catch (error) {
    if (cancel.signal.aborted) return null;
    throw error;
  } finally {
    item.remove();
  }
}

/**
 * @param {string} name
 * @param {Blob} content
 */
export function save(name, content) {
  const href = URL.createObjectURL(content);

  h('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/**
 * The server keeps an upload without its outer compression.
 * @param {Trace} trace
 * @param {Form} form
 */
function fileName(trace, { suffix }) {
  const name = traceName(trace)
    .replace(/\.(gz|zst)$/, '')
    .replace(/\.tgz$/, '.tar');
  const native = { ftrace: '.dat', perf: '.data', ctf: '.tar', ltt: '.tar' }[trace.format ?? ''] ?? '';

  return name + (suffix || (name.includes('.') ? '' : native));
}

/**
 * @param {Trace} trace
 * @param {Form} form
 * @param {Params} scope
 */
async function download(trace, form, scope) {
  const name = fileName(trace, form);
  const content = await fetchFile(name, `traces/${trace.id}/${form.route}`, { ...scope, format: form.format });

  if (content) save(name, content);
}

/** @param {Trace} trace */
export function downloadMenu(trace) {
  /**
   * @param {Form[]} forms
   * @param {() => Params} scope
   */
  const items = (forms, scope) =>
    forms
      .filter(({ only }) => !only || only === trace.format)
      .map((form) => button(form.title, () => download(trace, form, scope())));

  return menu(
    'Download',
    h('h3', {}, 'The whole trace'),
    items(WHOLE, () => ({})),
    trace.state !== 'failed' && [h('h3', {}, 'The chosen events'), items(CHOSEN, currentScope)],
  );
}

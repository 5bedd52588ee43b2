// Uploading captures, chosen or dropped anywhere on the page. They go on while the user looks around.
import { ApiError, UNREACHABLE, apiUrl, parseExactly } from './api.js';
import { describeLoss } from './caveats.js';
import { fill, h } from './dom.js';
import { byteSize, counted, sentence } from './format.js';
import { link } from './route.js';
import { savedToken } from './session.js';
import { button, closeButton } from './widgets.js';

export const uploads = h('div', 'uploads');
let queue = Promise.resolve();

/**
 * fetch() cannot tell how much of a body has gone.
 * @param {File} file
 * @param {AbortSignal} signal
 * @param {(bytes: number) => void} onProgress
 * @returns {Promise<Trace>} once it is indexed
 */
function send(file, signal, onProgress) {
  const call = new XMLHttpRequest();

  return new Promise((resolve, reject) => {
    call.open('POST', apiUrl('traces', { name: file.name, wait: '1' }));
    call.setRequestHeader('Authorization', `Bearer ${savedToken()}`);
    call.upload.onprogress = ({ loaded }) => onProgress(loaded);
    call.onerror = call.onabort = () => reject(new Error(`the file cannot be read, or ${UNREACHABLE}`));
    call.onload = () =>
      call.status < 300
        ? resolve(parseExactly(call.responseText))
        : reject(new ApiError(call.status, call.responseText));
    signal.onabort = () => call.abort();
    call.send(file);
  });
}

/**
 * @param {File} file
 * @param {AbortSignal} signal
 * @param {HTMLElement} status
 */
async function upload(file, signal, status) {
  try {
    const trace = await send(file, signal, (sent) =>
      fill(
        status,
        sent < file.size
          ? [h('progress', { max: file.size, value: sent }), `${byteSize(sent)} of ${byteSize(file.size)}`]
          : [h('progress'), 'Indexing'],
      ),
    );

    fill(
      status,
      h('a', { href: link(['traces', trace.id]), onclick: () => status.parentElement?.remove() }, 'Open'),
      ` · ${counted(trace.events, 'event')}`,
      trace.loss.length > 0 && h('div', 'warning', describeLoss(trace.loss)),
    );
  } catch (error) {
    fill(status, h('span', 'bad', sentence(/** @type {Error} */ (error).message)));
  }
  dispatchEvent(new Event('uploaded'));
}

/**
 * One at a time: a browser has few connections to a server, and the page needs some.
 * @param {File} file
 * @param {boolean} [isFolder]
 */
function enqueue(file, isFolder) {
  const cancel = new AbortController();
  const status = h('div', 'muted', 'Waiting');
  const close = closeButton('Cancel or dismiss', () => cancel.abort());
  const item = uploads.appendChild(h('div', 'toast', h('strong', {}, file.name), status, close));

  cancel.signal.addEventListener('abort', () => item.remove());
  if (isFolder) fill(status, h('span', 'bad', 'This is a folder. Drop a tar archive of it, or use tracewell upload.'));
  else queue = queue.then(() => (cancel.signal.aborted ? undefined : upload(file, cancel.signal, status)));
}

export function uploadButton() {
  const picker = h('input', { type: 'file', multiple: true, hidden: true });

  picker.onchange = () => {
    for (const file of picker.files ?? []) enqueue(file);
    picker.value = '';
  };
  return [picker, button('Upload', () => picker.click(), { className: 'primary', title: 'Or drop files on the page' })];
}

export function acceptDrops() {
  /** @param {DragEvent} event */
  const highlight = (event) => {
    const hasFiles = Boolean(savedToken() && event.dataTransfer?.types.includes('Files'));

    if (hasFiles) event.preventDefault();
    document.body.classList.toggle('dropping', hasFiles && event.type === 'dragover');
    return hasFiles;
  };

  addEventListener('dragover', highlight);
  addEventListener('dragleave', highlight);
  addEventListener('drop', (event) => {
    for (const item of (highlight(event) && event.dataTransfer?.items) || []) {
      const file = item.getAsFile();

      if (file) enqueue(file, item.webkitGetAsEntry()?.isDirectory);
    }
  });
  addEventListener('beforeunload', (event) => uploads.querySelector('progress') && event.preventDefault());
}

// "Open in Perfetto". The trace goes from this tab to Perfetto's by postMessage(), and so stays in the browser.
import { fetchFile } from './download.js';
import { currentScope } from './route.js';
import { traceName } from './trace-facts.js';

const PERFETTO = 'https://ui.perfetto.dev';
const PING_MS = 100;
const PATIENCE_MS = 60000;

/**
 * A message is lost unless Perfetto is listening, which it shows by answering PING with PONG.
 * @param {Window} tab
 * @returns {Promise<void>}
 */
async function untilListening(tab) {
  const done = new AbortController();
  const deadline = Date.now() + PATIENCE_MS;

  addEventListener('message', ({ source, data }) => source === tab && data === 'PONG' && done.abort(), done);
  while (!done.signal.aborted) {
    if (tab.closed || Date.now() > deadline) {
      done.abort();
      throw new Error(`${PERFETTO} did not answer. Download the trace for Perfetto, and open it there`);
    }
    tab.postMessage('PING', '*'); // it says nothing, and the tab may still be blank
    await new Promise((resolve) => setTimeout(resolve, PING_MS));
  }
}

/**
 * The tab is opened first: a browser allows that only just after a click.
 * @param {Trace} trace
 */
export async function openInPerfetto(trace) {
  const tab = open(PERFETTO);
  const title = traceName(trace);
  const fileName = `${title}.pftrace`;

  if (!tab) throw new Error('the browser would not open a tab for Perfetto: allow pop-ups for this page');
  const content = await fetchFile(fileName, `traces/${trace.id}/export`, {
    ...currentScope(),
    format: 'perfetto',
  }).catch((error) => {
    tab.close();
    throw error;
  });

  if (!content) return tab.close();
  const buffer = await content.arrayBuffer();

  await untilListening(tab);
  tab.postMessage({ perfetto: { buffer, title, fileName } }, PERFETTO, [buffer]);
}

// Following a live trace. Only the newest events are parsed, so the page keeps up with a busy one.
import { chunksOf, lossInHeaders, parseExactly, request } from './api.js';

const PAUSE_MS = 100;

/**
 * Yields, a few times a second, the last `most` of the events that have come since the last time, with the loss and
 * the number of events so far.
 * @param {string} id
 * @param {Params} scope
 * @param {number} most
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<{events: TraceEvent[], loss: Loss[], total: number}>}
 */
export async function* tail(id, scope, most, signal) {
  const response = await request('GET', `traces/${id}/events`, { params: { ...scope, follow: '1' }, signal });
  const loss = lossInHeaders(response);
  const decoder = new TextDecoder();
  /** @type {string[]} */
  let fresh = [];
  let total = 0;
  let hasEnded = false;

  async function readAll() {
    let partial = '';

    for await (const chunk of chunksOf(response)) {
      const lines = (partial + decoder.decode(chunk, { stream: true })).split('\n');

      partial = lines.pop() ?? '';
      for (const line of lines) {
        if (line.startsWith('{"loss"')) {
          loss.push(...parseExactly(line).loss);
        } else {
          fresh.push(line);
          total++;
        }
      }
      fresh = fresh.slice(-most);
    }
    hasEnded = true;
  }

  const reading = readAll();

  for (let lossShown = 0; !hasEnded || fresh.length;) {
    await Promise.race([reading, new Promise((resolve) => setTimeout(resolve, PAUSE_MS))]);
    if (fresh.length || loss.length > lossShown) yield { events: fresh.splice(0).map(parseExactly), loss, total };
    lossShown = loss.length;
  }
}

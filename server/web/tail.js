// Following a live trace. Only the newest events are parsed, so the page keeps up with a busy one.
import { ApiError, chunksOf, parseExactly, request } from './api.js';

const PAUSE_MS = 100;
const RETRY_MS = 500;
const PATIENCE_MS = 30000;

/**
 * The lines of a follow, some at a time. After a break it asks again from the last event's time, and passes over the
 * events that it has had of that instant. Loss in an answer's headers is given as a line too.
 * @param {string} id
 * @param {Params} scope
 * @param {AbortSignal} signal
 */
async function* followLines(id, scope, signal) {
  const params = { ...scope, follow: '1' };
  /** @type {string | undefined} */
  let lastTs;
  let countAtLastTs = 0;
  let toSkip = 0;

  /** @param {string} line */
  function isNew(line) {
    const ts = /^{"ts":(-?\d+)/.exec(line)?.[1];

    if (!ts) return true;
    if (ts !== lastTs) [lastTs, countAtLastTs, toSkip] = [ts, 0, 0];
    if (toSkip-- > 0) return false;
    countAtLastTs++;
    return true;
  }

  for (let failingSince = 0; ; toSkip = countAtLastTs) {
    try {
      const rest = lastTs ? { ...params, from: lastTs } : params;
      const response = await request('GET', `traces/${id}/events`, { params: rest, signal });
      const decoder = new TextDecoder();
      let partial = '';

      failingSince = 0;
      yield [`{"loss":${response.headers.get('Tracewell-Loss') ?? '[]'}}`];
      for await (const chunk of chunksOf(response)) {
        const lines = (partial + decoder.decode(chunk, { stream: true })).split('\n');

        partial = lines.pop() ?? '';
        yield lines.filter(isNew);
      }
      return;
    } catch (error) {
      const mayPass = !signal.aborted && (!(error instanceof ApiError) || error.status > 500);

      failingSince ||= Date.now();
      if (!mayPass || Date.now() - failingSince > PATIENCE_MS) throw error;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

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
  /** @type {Loss[]} */
  const loss = [];
  const known = new Set();
  /** @type {string[]} */
  let fresh = [];
  let total = 0;
  let hasEnded = false;

  /** @param {Loss} entry which a later connection may tell of again */
  function addLoss(entry) {
    const key = `${entry.cause} ${entry.stream} ${entry.from} ${entry.to} ${entry.count}`;

    if (!known.has(key)) loss.push(entry);
    known.add(key);
  }

  async function readAll() {
    for await (const lines of followLines(id, scope, signal)) {
      for (const line of lines) {
        if (line.startsWith('{"loss"')) {
          parseExactly(line).loss.forEach(addLoss);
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

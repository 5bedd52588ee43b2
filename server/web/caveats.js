// What is missing from an answer. Every view shows it, so that none looks more complete than it is.
import { h } from './dom.js';
import { counted, grouped, seconds } from './format.js';
import { link } from './route.js';
import { table } from './table.js';

const ENTRIES_SHOWN = 200;

/** @type {Column<Loss>[]} */
const COLUMNS = [
  { title: 'Cause', cell: ({ cause, detail }) => (detail ? `${cause}: ${detail}` : cause) },
  { title: 'Stream', cell: ({ stream }) => stream ?? 'all' },
  { title: 'From', cell: ({ from }) => (from == null ? 'the start' : seconds(from)), className: 'number' },
  { title: 'To', cell: ({ to }) => (to == null ? 'the end' : seconds(to)), className: 'number' },
  { title: 'Events', cell: ({ count }) => (count == null ? 'unknown' : grouped(count)), className: 'number' },
];

/** @param {Loss[]} loss */
export function causesOf(loss) {
  return [...new Set(loss.map(({ cause }) => cause))].join(', ');
}

/**
 * "At least 401 events are missing (ring overrun)"
 * @param {Loss[]} loss
 */
export function describeLoss(loss) {
  const known = loss.reduce((sum, { count }) => sum + BigInt(count ?? 0), 0n);
  const isExact = loss.every(({ count }) => count != null);
  const amount = known ? `${isExact ? '' : 'At least '}${grouped(known)} ` : 'Some ';

  return `${amount}${known === 1n ? 'event is' : 'events are'} missing (${causesOf(loss)})`;
}

/**
 * @param {string} summary
 * @param {Child[]} details
 */
export function warning(summary, ...details) {
  return h('details', 'notice warning', h('summary', {}, summary), h('div', 'scroll', details));
}

/**
 * @param {Caveats} answer
 * @returns {Child}
 */
export function caveats({ loss = [], skipped = [] }) {
  const rest = loss.length - ENTRIES_SHOWN;

  return [
    loss.length > 0 &&
      warning(
        describeLoss(loss),
        table(COLUMNS, loss.slice(0, ENTRIES_SHOWN)),
        rest > 0 && h('p', {}, `And ${counted(rest, 'more gap')}.`),
      ),
    skipped.length > 0 &&
      warning(
        `${counted(skipped.length, 'trace')} could not be used`,
        skipped.map(({ trace, reason }) => h('p', {}, h('a', { href: link(['traces', trace]) }, trace), `: ${reason}`)),
      ),
  ];
}

// All of one event. Each value leads to the events that share it.
import { h } from './dom.js';
import { later, plain, seconds } from './format.js';
import { currentScope, link, linkHere } from './route.js';
import { facts } from './widgets.js';

const SURROUNDINGS_NS = 1e6;

/**
 * @param {Trace} trace
 * @param {Integer} ts
 */
function timelineLink(trace, ts) {
  const params = { from: later(ts, -SURROUNDINGS_NS), to: later(ts, SURROUNDINGS_NS), at: String(ts) };

  return h(
    'a',
    { href: link(['traces', trace.id, 'timeline'], params), title: 'Show all around it on the timeline' },
    seconds(ts),
  );
}

/**
 * A value in the filter language, if it has a form there.
 * @param {Json} value
 */
export function literal(value) {
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  return typeof value === 'string' ? `"${value.replace(/["\\]/g, '\\$&')}"` : undefined;
}

/**
 * @param {string} column
 * @param {Json} value
 */
function filterLink(column, value) {
  const { where } = currentScope();
  const term = `${column} == ${literal(value)}`;

  if (!literal(value) || !/^[\w.]+$/.test(column)) return plain(value);
  const narrowed = where ? `${where.includes('||') ? `(${where})` : where} && ${term}` : term;

  return h('a', { href: linkHere({ where: narrowed, at: '' }), title: `Filter on ${term}` }, plain(value) || '""');
}

/**
 * @param {string} path
 * @param {Record<string, Json>} members
 * @returns {[string, Child][]}
 */
function leaves(path, members) {
  return Object.entries(members).flatMap(([name, value]) =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? leaves(`${path}.${name}`, value).map(
          ([inner, shown]) => /** @type {[string, Child]} */ ([`${name}.${inner}`, shown]),
        )
      : [[name, filterLink(`${path}.${name}`, value)]],
  );
}

/** @param {NonNullable<TraceEvent['stack']>} stack */
function frames(stack) {
  return h(
    'ol',
    'frames',
    stack.map(({ addr = '', symbol, module }) =>
      h('li', { title: addr }, symbol ?? addr, ' ', h('span', 'muted', module?.split('/').pop())),
    ),
  );
}

/**
 * @param {Trace} trace
 * @param {TraceEvent} event
 */
export function eventDetails(trace, event) {
  const { ts, time, type, cpu, stack } = event;
  const parts = /** @type {const} */ (['task', 'fields', 'symbolic', 'context']).map((part) => {
    const pairs = leaves(part, event[part] ?? {});

    return pairs.length > 0 && [h('h3', {}, part), facts(pairs)];
  });

  return [
    h('h2', {}, h('a', { href: linkHere({ type, at: '' }), title: 'List only this type' }, type)),
    facts([
      ['ts', ts != null && timelineLink(trace, ts)],
      ['time', time],
      ['cpu', cpu != null && filterLink('cpu', cpu)],
    ]),
    parts,
    stack && [h('h3', {}, 'stack'), frames(stack)],
  ];
}

// The summary tab: what a trace is, what it holds, and what recorded it.
import { get, request } from './api.js';
import { caveats } from './caveats.js';
import { h } from './dom.js';
import { grouped, plain, seconds } from './format.js';
import { link, reload } from './route.js';
import { table } from './table.js';
import { traceLength, traceName } from './trace-facts.js';
import { bar, button, card, facts, openDialog, pending } from './widgets.js';

/** @param {Trace} trace */
function overview(trace) {
  return facts([
    ['Id', h('code', {}, trace.id)],
    ['Host', trace.host],
    ['Format', trace.format],
    ['Error', trace.error],
    [
      'Machine',
      trace.byte_order && `${trace.word_size ? `${8 * trace.word_size}-bit, ` : ''}${trace.byte_order}-endian`,
    ],
    ['Clock', trace.clock],
    ['Events', grouped(trace.events)],
    ['First', trace.start != null && seconds(trace.start)],
    ['Last', trace.end != null && seconds(trace.end)],
    ['Length', traceLength(trace)],
    ['Recorded', trace.start_time],
    ['Added', trace.created],
    ['Loss', !trace.loss.length && trace.state === 'ready' && 'none'],
  ]);
}

/** @param {EventType} type */
function showFormat({ name, columns, format }) {
  openDialog(name, facts(Object.entries(columns)), format && h('code', 'block', format));
}

/** @param {TraceVisit} visit */
async function typeTable({ trace, signal }) {
  /** @type {{types: EventType[]}} */
  const { types } = await get(`traces/${trace.id}/types`, {}, signal);
  /** @type {Column<EventType>[]} */
  const columns = [
    { title: 'Type', cell: ({ name }) => h('a', { href: link(['traces', trace.id, 'events'], { type: name }) }, name) },
    { title: 'Events', cell: ({ count }) => grouped(count), className: 'number' },
    { title: '', cell: ({ count }) => bar(count / types[0].count), className: 'wide' },
    { title: '', cell: (type) => button('Format', () => showFormat(type), { className: 'quiet' }) },
  ];

  return table(
    columns,
    types.sort((one, other) => other.count - one.count),
  );
}

/** @param {Trace} trace */
function actions(trace) {
  const path = `traces/${trace.id}`;
  const pin = () => request('PATCH', path, { body: { pinned: !trace.pinned } }).then(reload);
  const remove = async () => {
    if (!confirm(`Delete ${traceName(trace)} for good?`)) return;
    await request('DELETE', path);
    location.replace(link(['traces']));
  };

  return h(
    'div',
    'actions',
    button(trace.pinned ? 'Unpin' : 'Pin', pin),
    button('Delete', remove, { className: 'bad' }),
  );
}

/** @param {TraceVisit} visit */
export function summaryTab(visit) {
  const { trace } = visit;
  const recorder = Object.entries(trace.recorder);

  return [
    caveats(trace),
    h(
      'div',
      'columns',
      h(
        'div',
        'stack',
        card('Trace', overview(trace), actions(trace)),
        recorder.length > 0 && card('Recorder', facts(recorder.map(([key, value]) => [key, plain(value)]))),
      ),
      trace.events > 0 && card('Event types', pending(typeTable(visit))),
    ),
  ];
}

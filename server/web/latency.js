// The latency tab: a histogram that leads to the worst cases, and from those to the timeline.
import { h } from './dom.js';
import { duration, later } from './format.js';
import { histogram } from './histogram.js';
import { reportCard, reportCaveats, rowsOf, runReport, tableOf, tiles, whatToRecord } from './report.js';
import { go, link, linkHere } from './route.js';
import { filterField, rangeChip, taskField } from './scope-bar.js';
import { card, choice, emptyState, forgets, labelled, nothingMatches, pending, textInput, toolbar } from './widgets.js';

const ROWS = 50;

export const LATENCIES = { wakeup: 'Run-queue waits', syscalls: 'System calls', irq: 'Interrupts', block: 'Block I/O' };

/**
 * Shows the pair on the timeline, with some of what led up to it.
 * @param {ReportRow} pair
 */
function openPair({ trace, ts, duration: ns }) {
  const margin = Math.max(Number(ns) / 2, 1000);
  const end = later(ts, Number(ns));
  const params = { from: later(ts, -margin), to: later(BigInt(end), margin), at: String(ts), mark: `${ts}..${end}` };

  location.assign(link(['traces', trace, 'timeline'], params));
}

/**
 * @param {ReportAnswer} answer
 * @param {number | undefined} upTo
 */
function results(answer, upTo) {
  const buckets = rowsOf(tableOf(answer, 'histogram')).map(({ from, to, count }) => ({
    from: Number(from),
    to: Number(to),
    count,
  }));
  const title = `The longest${upTo == null ? '' : ` under ${duration(upTo + 1)}`}`;
  const linkTo = (/** @type {{to: number}} */ { to }) => linkHere({ up_to: to === upTo ? '' : String(to) });

  if (!buckets.length) return [reportCaveats(answer), nothingMatches('pair of events')];
  return [
    reportCaveats(answer),
    tiles(tableOf(answer, 'total')),
    card(
      'Distribution',
      histogram(buckets, linkTo, upTo),
      h('p', 'edge', 'Choose a bar for its longest cases, and a case to see it on the timeline.'),
    ),
    reportCard({ ...tableOf(answer, 'worst'), title }, { omit: ['trace', 'time'], open: openPair }),
    reportCard(tableOf(answer, 'groups'), {
      open: tableOf(answer, 'groups').columns[0].name === 'comm' ? chooseTask : undefined,
    }),
  ];
}

/** @param {ReportRow} group */
function chooseTask({ comm }) {
  go({ task: comm, up_to: '' });
}

/** @param {Params} params */
function spanFields(params) {
  return [
    labelled('Begins with', textInput('begin', params, { placeholder: 'a type' }), 'code'),
    labelled('Ends with', textInput('end', params, { placeholder: 'a type' }), 'code'),
    labelled('Paired by', textInput('key', params, { placeholder: 'task.tid', size: 10 }), 'code'),
  ];
}

/** @param {TraceVisit} visit */
export function latencyTab({ trace, params, signal }) {
  const { from, to, where, task, begin, end, key } = params;
  const report = params.report ?? 'wakeup';
  const isSpan = report === 'span';
  const upTo = params.up_to ? Number(params.up_to) : undefined;
  const options = {
    traces: trace.id,
    from,
    to,
    where,
    task,
    limit: ROWS,
    worst_up_to: upTo,
    ...(isSpan && { begin, end, key }),
  };

  return [
    toolbar(
      labelled('Latency of', choice('report', params, { ...LATENCIES, span: 'Any two events' })),
      isSpan && spanFields(params),
      taskField(params),
      filterField(params),
      forgets('up_to'),
      h('button', {}, 'Apply'),
      rangeChip(signal),
    ),
    isSpan && !(begin && end)
      ? emptyState('Name two types', 'The time from each event of the first to the next of the second is measured.')
      : pending(
          runReport(encodeURIComponent(report), options, signal).then((answer) => results(answer, upTo), whatToRecord),
          'stack',
        ),
  ];
}

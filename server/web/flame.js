// The flame graph tab.
import { h } from './dom.js';
import { FlameGraph } from './flame-graph.js';
import { reportCard, reportCaveats, rowsOf, runReport, tableOf, whatToRecord } from './report.js';
import { filterField, rangeChip, taskField, typeField } from './scope-bar.js';
import { choice, labelled, nothingMatches, pending, toolbar } from './widgets.js';

const FUNCTIONS_SHOWN = 30;

export const FLAME_MODES = { '': 'Stacks on the CPU', 'off-cpu': 'Stacks off the CPU' };

/**
 * @param {ReportAnswer} answer
 * @param {FlameGraph} graph
 */
function functionCard(answer, graph) {
  const functions = tableOf(answer, 'functions');
  const isTime = rowsOf(tableOf(answer, 'total'))[0].unit === 'nanoseconds';
  const columns = functions.columns.map((column) =>
    isTime && column.type === 'count' ? { ...column, type: 'duration' } : column,
  );

  return reportCard(
    { ...functions, columns, rows: functions.rows.slice(0, FUNCTIONS_SHOWN) },
    {
      open: (row) => {
        graph.find(row.function);
        graph.element.scrollIntoView();
      },
    },
  );
}

/**
 * @param {Visit} visit
 * @param {ReportAnswer} answer
 */
function results(visit, answer) {
  if (!tableOf(answer, 'stacks').rows.length) {
    return [reportCaveats(answer), nothingMatches('stack')];
  }
  const graph = new FlameGraph(visit, answer);

  return [reportCaveats(answer), graph.element, functionCard(answer, graph)];
}

/** @param {TraceVisit} visit */
export function flameTab(visit) {
  const { trace, params, signal } = visit;
  const { from, to, where, task, mode } = params;
  const answer = runReport(
    'flame',
    { traces: trace.id, from, to, where, task, mode, type: !mode && params.type },
    signal,
  );

  return [
    toolbar(
      labelled('Show', choice('mode', params, FLAME_MODES)),
      !mode && typeField(visit, 'the main samples'),
      taskField(params),
      filterField(params),
      h('button', {}, 'Apply'),
      rangeChip(signal),
    ),
    pending(
      answer.then((profile) => results(visit, profile), whatToRecord),
      'stack',
    ),
  ];
}

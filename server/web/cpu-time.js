// The CPU time tab: which tasks ran, and how busy each CPU was.
import { h } from './dom.js';
import { reportCard, reportCaveats, runReport, tableOf, tiles, whatToRecord } from './report.js';
import { rangeChip, taskField } from './scope-bar.js';
import { choice, labelled, pending, toolbar } from './widgets.js';

const ROWS = 100;

/** @param {ReportAnswer} answer */
function results(answer) {
  return [
    reportCaveats(answer),
    tiles(tableOf(answer, 'total')),
    h('div', 'columns', reportCard(tableOf(answer, 'groups')), reportCard(tableOf(answer, 'cpus'))),
  ];
}

/** @param {TraceVisit} visit */
export function cpuTimeTab({ trace, params, signal }) {
  const { from, to, task, by } = params;
  const answer = runReport('cpu', { traces: trace.id, from, to, task, by, limit: ROWS }, signal);

  return [
    toolbar(
      taskField(params),
      labelled('Group by', choice('by', params, { '': 'Task name', 'comm,tid': 'Thread', 'comm,cpu': 'Name and CPU' })),
      h('button', {}, 'Apply'),
      rangeChip(signal),
    ),
    pending(answer.then(results, whatToRecord), 'stack'),
  ];
}

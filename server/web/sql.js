// The SQL console, over a selection of traces or as a tab of one.
import { post } from './api.js';
import { caveats } from './caveats.js';
import { h } from './dom.js';
import { counted, duration, plain } from './format.js';
import { go } from './route.js';
import { rangeChip } from './scope-bar.js';
import { table } from './table.js';
import { button, emptyState, facts, form, labelled, openDialog, pending, submitButton, textInput } from './widgets.js';

const MOST_ROWS = 1000;
const EXAMPLE = 'SELECT type, count(*) AS events\nFROM events\nGROUP BY type\nORDER BY events DESC';

/** @typedef {Caveats & {columns: string[], rows: Json[][], stats: {limited?: boolean}}} Answer */

/**
 * @param {Answer} answer
 * @returns {Column<Json[]>[]}
 */
function columnsOf({ columns, rows }) {
  return columns.map((title, index) => ({
    title,
    cell: (row) => (row[index] == null ? h('span', 'muted', 'null') : plain(row[index])),
    className: rows.some((row) => typeof row[index] === 'string') ? 'text' : 'number',
  }));
}

/**
 * @param {object} request
 * @param {AbortSignal} signal
 */
async function results(request, signal) {
  const start = performance.now();
  /** @type {Answer} */
  const answer = await post('sql', { ...request, limit: MOST_ROWS }, signal);
  const count = counted(answer.rows.length, 'row');
  const time = duration((performance.now() - start) * 1e6);

  return [
    caveats(answer),
    answer.stats.limited
      ? h('p', 'notice warning', `These are only the first ${count}. The tracewell sql command gives all.`)
      : h('p', 'muted', `${count} in ${time}`),
    h('div', 'card flush answer', table(columnsOf(answer), answer.rows)),
  ];
}

/**
 * @param {string | undefined} traces
 * @param {AbortSignal} signal
 */
async function tableList(traces, signal) {
  const sql = "SELECT table_name, group_concat(name, ', ') FROM columns GROUP BY 1 ORDER BY 1";
  /** @type {Answer} */
  const { rows } = await post('sql', { sql, traces }, signal);

  return [
    h('p', 'muted', 'There are events, traces, and a table for each type, whose system may be left out.'),
    rows.map(([name, columns]) =>
      h('details', {}, h('summary', {}, plain(name)), facts([['columns', plain(columns)]])),
    ),
  ];
}

/** @param {Visit & {trace?: Trace}} visit */
export function sqlView({ trace, params, signal }) {
  const { sql, from, to } = params;
  const selector = textInput('traces', params, { placeholder: 'all, or as in service=db,last=5' });
  const editor = h('textarea', { name: 'sql', value: sql ?? EXAMPLE, rows: 6, spellcheck: false, ariaLabel: 'SQL' });
  const showTables = () => openDialog('Tables', pending(tableList(trace?.id ?? selector.value, signal), 'stack'));

  editor.onkeydown = ({ key, ctrlKey, metaKey }) => {
    if (key === 'Enter' && (ctrlKey || metaKey)) editor.form?.requestSubmit();
  };
  return [
    form(
      go,
      'stack',
      editor,
      h(
        'div',
        'toolbar',
        !trace && labelled('Traces', selector, 'code grow'),
        submitButton('Run'),
        button('Tables', showTables),
        rangeChip(signal),
      ),
    ),
    sql
      ? pending(results({ sql, traces: trace?.id ?? params.traces, from, to }, signal), 'stack')
      : emptyState('Ask anything of the events', [
          "The dialect is SQLite's. ",
          h('kbd', {}, 'Ctrl'),
          h('kbd', {}, 'Enter'),
          'runs the statement.',
        ]),
  ];
}

// Running the server's reports, and showing the tables that they answer with.
import { post } from './api.js';
import { caveats } from './caveats.js';
import { h } from './dom.js';
import { byteSize, counted, duration, grouped, plain, seconds, sentence } from './format.js';
import { table } from './table.js';
import { emptyState } from './widgets.js';

/**
 * How each type of figure reads.
 * @type {Record<string, (value: any) => string>}
 */
const FIGURES = {
  id: plain,
  count: grouped,
  bytes: byteSize,
  duration,
  percent: (value) => `${value.toFixed(1)}%`,
  rate: (value) => `${grouped(Math.round(value))}/s`,
  ts: seconds,
};

/**
 * @param {string} type
 * @param {Json} value
 */
export function cellText(type, value) {
  return value == null ? '' : (FIGURES[type] ?? plain)(value);
}

/**
 * Empty options are left out.
 * @param {string} name
 * @param {Record<string, unknown>} options
 * @param {AbortSignal} signal
 * @returns {Promise<ReportAnswer>}
 */
export function runReport(name, options, signal) {
  return post(`reports/${name}`, Object.fromEntries(Object.entries(options).filter(([, value]) => value)), signal);
}

/**
 * A trace that lacks a report's events is no fault of the user's. The message says what to record.
 * @param {Error & {status?: number}} error
 */
export function whatToRecord(error) {
  if (error.status !== 422 || !/record/i.test(error.message)) throw error;
  return emptyState('This was not recorded', sentence(error.message));
}

/**
 * @param {ReportAnswer} answer
 * @param {string} name
 */
export function tableOf({ tables }, name) {
  return /** @type {ReportTable} */ (tables.find((each) => each.name === name));
}

/**
 * @param {ReportTable} source
 * @returns {ReportRow[]}
 */
export function rowsOf({ columns, rows }) {
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, index) => [name, row[index]])));
}

/** @param {ReportAnswer} answer */
export function reportCaveats(answer) {
  const { dropped } = answer.stats;

  return [
    caveats(answer),
    dropped > 0 && h('div', 'notice warning', `Left out, since they span missing events: ${counted(dropped, 'pair')}`),
  ];
}

/**
 * The figures of a table's one row, side by side.
 * @param {ReportTable} source
 */
export function tiles({ columns, rows: [row = []] }) {
  return h(
    'dl',
    'tiles',
    columns.map(({ name, type }, index) =>
      h('div', 'card', h('dt', {}, name), h('dd', {}, cellText(type, row[index]) || '–')),
    ),
  );
}

/**
 * Columns that hold nothing, and those named, are left out.
 * @param {ReportTable} source
 * @param {{omit?: string[], open?: (row: ReportRow) => void}} [options]
 */
export function reportCard(source, options = {}) {
  const rows = rowsOf(source);
  const rest = source.row_count - rows.length;
  const columns = source.columns
    .filter(({ name }) => !options.omit?.includes(name) && rows.some((row) => row[name] != null))
    .map(({ name, type }) => ({
      title: name.replaceAll('_', ' '),
      cell: (/** @type {ReportRow} */ row) => cellText(type, row[name]),
      className: type in FIGURES ? 'number' : 'text',
    }));

  return h(
    'section',
    `card listing ${source.name}`,
    h('h2', {}, source.title),
    h('div', 'scroll', table(columns, rows, options.open)),
    !rows.length && h('p', 'edge', 'Nothing matches.'),
    rest > 0 && h('p', 'edge', `And ${grouped(rest)} more.`),
  );
}

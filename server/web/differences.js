// One table of two answers of a report, joined on its keys.
import { h } from './dom.js';
import { grouped } from './format.js';
import { cellText, rowsOf, tableOf } from './report.js';
import { table } from './table.js';

const ROWS_SHOWN = 50;
const NOTEWORTHY = 0.05;

/** These add up over traces, so each side's are divided by its number of traces. */
const SUMS = ['count', 'time', 'runs'];

/** @typedef {{key: ReportRow, base?: ReportRow, next?: ReportRow}} Pair */

/**
 * @param {ReportAnswer} base
 * @param {ReportAnswer} next
 * @param {string} name
 */
function join(base, next, name) {
  /** @type {Map<string, Pair>} */
  const pairs = new Map();
  const keys = tableOf(next, name).columns.filter(({ key }) => key);

  for (const [side, answer] of Object.entries({ base, next })) {
    for (const row of rowsOf(tableOf(answer, name))) {
      const id = JSON.stringify(keys.map((column) => String(row[column.name])));

      for (const sum of SUMS) row[sum] &&= Number(row[sum]) / answer.stats.traces;
      pairs.set(id, { key: row, ...pairs.get(id), [side]: row });
    }
  }
  return [...pairs.values()];
}

/**
 * @param {Integer | undefined} before
 * @param {Integer | undefined} after
 */
function change(before, after) {
  if (!before || !after) return h('span', 'muted', before ? 'gone' : after ? 'new' : '');
  const fraction = Number(after) / Number(before) - 1;
  const tone = Math.abs(fraction) < NOTEWORTHY ? 'muted' : fraction > 0 ? 'bad' : 'accent';

  return h('span', tone, fraction.toLocaleString('en', { style: 'percent', signDisplay: 'exceptZero' }));
}

/**
 * @param {ReportColumn} column
 * @returns {Column<Pair>[]}
 */
function figureColumns({ name, type }) {
  const title = name.replace('_percent', '');

  return [
    { title: `base ${title}`, cell: ({ base }) => cellText(type, base?.[name]), className: 'number muted opening' },
    { title: `new ${title}`, cell: ({ next }) => cellText(type, next?.[name]), className: 'number' },
    { title: 'change', cell: ({ base, next }) => change(base?.[name], next?.[name]), className: 'number' },
  ];
}

/**
 * Rows come by how much their first figure differs.
 * @param {ReportAnswer} base
 * @param {ReportAnswer} next
 * @param {string} name the table's
 * @param {string[]} figures
 */
export function differenceCard(base, next, name, figures) {
  const { title, columns } = tableOf(next, name);
  const [first] = figures;
  const distance = (/** @type {Pair} */ pair) =>
    Math.abs(Number(pair.next?.[first] ?? 0) - Number(pair.base?.[first] ?? 0));
  const pairs = join(base, next, name).sort((one, other) => distance(other) - distance(one));
  const rest = pairs.length - ROWS_SHOWN;
  /** @type {Column<Pair>[]} */
  const keys = columns
    .filter(({ key }) => key)
    .map((column) => ({
      title: column.name,
      cell: ({ key }) => cellText(column.type, key[column.name]),
      className: 'text',
    }));

  return h(
    'section',
    `card listing ${name}`,
    h('h2', {}, title),
    h(
      'div',
      'scroll',
      table(
        [...keys, ...columns.filter((column) => figures.includes(column.name)).flatMap(figureColumns)],
        pairs.slice(0, ROWS_SHOWN),
      ),
    ),
    rest > 0 && h('p', 'edge', `And ${grouped(rest)} more, which differ less.`),
  );
}

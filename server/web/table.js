// Tables of rows, which the arrow keys walk.
import { h } from './dom.js';

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row} row
 * @param {(row: Row, element: HTMLElement) => void} [open]
 */
export function tableRow(columns, row, open) {
  const element = h(
    'tr',
    {},
    columns.map(({ cell, className = '' }) => h('td', className, cell(row))),
  );

  if (open) {
    element.tabIndex = -1;
    element.onclick = ({ target }) => {
      if (!(/** @type {Element} */ (target).closest('a, button, input'))) open(row, element);
    };
  }
  return element;
}

/** @param {KeyboardEvent} event */
function walkRows(event) {
  const body = /** @type {HTMLElement} */ (event.currentTarget);
  const row = event.target instanceof HTMLTableRowElement ? event.target : null;
  const down = row ? row.nextElementSibling : body.firstElementChild;
  const up = row?.previousElementSibling;
  const next = { ArrowDown: down, j: down, ArrowUp: up, k: up }[event.key];

  if (event.key === 'Enter') row?.click();
  if (next instanceof HTMLElement) {
    event.preventDefault();
    next.focus();
  }
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row, element: HTMLElement) => void} [open] what a click or Enter does
 */
export function table(columns, rows, open) {
  const titles = columns.map(({ title, className = '' }) => h('th', { className, scope: 'col' }, title));

  return h(
    'table',
    {},
    h('thead', {}, h('tr', {}, titles)),
    h(
      'tbody',
      open ? { tabIndex: 0, onkeydown: walkRows } : {},
      rows.map((row) => tableRow(columns, row, open)),
    ),
  );
}

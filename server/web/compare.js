// Two selections of traces side by side: one report of each, and what differs.
import { get } from './api.js';
import { differenceCard } from './differences.js';
import { fill, h } from './dom.js';
import { FLAME_MODES } from './flame.js';
import { FlameGraph } from './flame-graph.js';
import { counted } from './format.js';
import { LATENCIES } from './latency.js';
import { reportCaveats, runReport, tableOf, whatToRecord } from './report.js';
import { go, link } from './route.js';
import { filterField } from './scope-bar.js';
import { traceName } from './trace-facts.js';
import { button, choice, emptyState, form, labelled, pending, submitButton, textInput } from './widgets.js';

/** @typedef {keyof SIDES} Side */

const SIDES = { base: 'Base', new: 'New' };
const NAMES_SHOWN = 6;

/**
 * What can be compared: the report, its options, and which columns of which of its tables.
 * @type {Record<string, {title: string, report: string, mode?: string, tables: string[], columns: string[]}>}
 */
const SUBJECTS = {
  '': { title: 'Event counts', report: 'summary', tables: ['types', 'tasks'], columns: ['count', 'rate'] },
  cpu: { title: 'CPU time', report: 'cpu', tables: ['total', 'groups'], columns: ['time', 'runs'] },
  ...Object.fromEntries(
    Object.entries(LATENCIES).map(([report, title]) => [
      report,
      { title, report, tables: ['total', 'groups'], columns: ['count', 'p50', 'p99'] },
    ]),
  ),
  ...Object.fromEntries(
    Object.entries(FLAME_MODES).map(([mode, title]) => [
      mode || 'on-cpu',
      { title, report: 'flame', mode, tables: ['functions'], columns: ['self_percent', 'total_percent'] },
    ]),
  ),
};

/** @param {Params} params */
function subjectOf({ of = '' }) {
  return SUBJECTS[of] ?? SUBJECTS[''];
}

/**
 * @param {Visit} visit
 * @param {Side} side
 */
function reportOn({ params, signal }, side) {
  const { report, mode } = subjectOf(params);
  const scope = { traces: params[side], from: params[`${side}_from`], to: params[`${side}_to`], where: params.where };

  return runReport(report, { ...scope, mode }, signal).catch((error) =>
    Promise.reject(Object.assign(error, { message: `${SIDES[side]}: ${error.message}` })),
  );
}

/**
 * Which traces a side has, and what they lack.
 * @param {Visit} visit
 * @param {Side} side
 * @param {ReportAnswer} answer
 */
async function describeSide({ params, signal }, side, answer) {
  /** @type {{traces: Trace[], next: string | null}} */
  const { traces, next } = await get('traces', { select: params[side], limit: String(NAMES_SHOWN) }, signal);
  const links = traces.map((trace) => [h('a', { href: link(['traces', trace.id]) }, traceName(trace)), ' ']);

  return h(
    'div',
    'stack',
    h('p', {}, h('span', 'muted', `${SIDES[side]}, ${counted(answer.stats.traces, 'trace')}: `), links, next && '…'),
    reportCaveats(answer),
  );
}

/** @param {Visit} visit */
async function results(visit) {
  const { report, tables, columns } = subjectOf(visit.params);
  const [base, next] = await Promise.all([reportOn(visit, 'base'), reportOn(visit, 'new')]);
  const hasStacks = report === 'flame' && tableOf(next, 'stacks').rows.length > 0;

  return [
    h('div', 'columns', await Promise.all([describeSide(visit, 'base', base), describeSide(visit, 'new', next)])),
    hasStacks && new FlameGraph(visit, next, base).element,
    tables.map((name) => differenceCard(base, next, name, columns)),
    h(
      'p',
      'muted',
      "Counts and times are those of each side's average trace. To tell a change from noise, use ",
      h('code', {}, 'tracewell compare'),
      '.',
    ),
  ];
}

/**
 * @param {Side} side
 * @param {Params} params
 */
function sideFields(side, params) {
  const selector = textInput(side, params, { placeholder: 'an id, or as in branch=main,last=5', required: true });

  selector.setAttribute('list', 'recent');
  return h(
    'div',
    'toolbar',
    labelled(SIDES[side], selector, 'code grow'),
    labelled('From', textInput(`${side}_from`, params, { placeholder: 'the start', size: 14 }), 'code'),
    labelled('To', textInput(`${side}_to`, params, { placeholder: 'the end', size: 14 }), 'code'),
  );
}

/** @param {Params} params */
function swap(params) {
  go(
    Object.fromEntries(
      ['', '_from', '_to'].flatMap((part) => [
        [`base${part}`, params[`new${part}`]],
        [`new${part}`, params[`base${part}`]],
      ]),
    ),
  );
}

/** @param {Visit} visit */
export function compareView(visit) {
  const { params, signal } = visit;
  const recent = h('datalist', { id: 'recent' });
  const titles = Object.fromEntries(Object.entries(SUBJECTS).map(([name, { title }]) => [name, title]));

  /** @param {{traces: Trace[]}} page */
  const suggest = ({ traces }) =>
    fill(
      recent,
      traces.map((trace) => new Option(traceName(trace), trace.id)),
    );

  get('traces', { limit: '30' }, signal).then(suggest, () => {});
  return [
    form(
      go,
      'stack',
      h('div', 'columns', sideFields('base', params), sideFields('new', params)),
      h(
        'div',
        'toolbar',
        labelled('Compare', choice('of', params, titles)),
        filterField(params),
        button('Swap', () => swap(params)),
        submitButton('Compare'),
        recent,
      ),
    ),
    params.base && params.new
      ? pending(results(visit).catch(whatToRecord), 'stack')
      : emptyState('Choose a base and something new', 'Each is one trace, or several runs that a selector picks.'),
  ];
}

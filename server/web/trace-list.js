// The list of traces, and its search.
import { get } from './api.js';
import { h } from './dom.js';
import { grouped } from './format.js';
import { refreshing } from './refreshing.js';
import { link } from './route.js';
import { table } from './table.js';
import { labelLinks, traceBadges, traceLength, traceName } from './trace-facts.js';
import { uploadButton } from './upload.js';
import { button, choice, emptyState, labelled, pending, textInput, timeAgo, toolbar } from './widgets.js';

const PAGE = 100;
const REFRESH_MS = 3000;
const STATES = {
  '': 'Any',
  live: 'Live',
  interrupted: 'Interrupted',
  indexing: 'Indexing',
  ready: 'Ready',
  failed: 'Failed',
};

/** @type {Column<Trace>[]} */
const COLUMNS = [
  { title: 'Name', cell: (trace) => h('a', { href: link(['traces', trace.id]) }, traceName(trace)), className: 'name' },
  { title: 'State', cell: traceBadges },
  { title: 'Host', cell: (trace) => trace.host },
  { title: 'Labels', cell: (trace) => labelLinks(trace.labels), className: 'wide' },
  { title: 'Format', cell: (trace) => trace.format },
  { title: 'Events', cell: (trace) => grouped(trace.events), className: 'number' },
  { title: 'Length', cell: traceLength, className: 'number' },
  { title: 'Added', cell: (trace) => timeAgo(trace.created), className: 'number' },
];

/**
 * A selector in which a bare word stands for part of a name.
 * @param {Params} params
 */
function selectorOf({ search = '', state }) {
  const terms = search
    .split(',')
    .map((term) => term.trim())
    .filter(Boolean)
    .map((term) => (/[=<>]|^[0-9a-f]{16}$/.test(term) ? term : `name=*${term}*`));

  return [...terms, ...(state ? [`state=${state}`] : [])].join(',');
}

/**
 * Selectors know nothing of loss, so pages are read until enough have passed that test.
 * @param {Visit} visit
 * @param {number} wanted
 */
async function findTraces({ params, signal }, wanted) {
  const select = selectorOf(params);
  const limit = params.loss ? '1000' : String(Math.min(wanted, 1000));
  /** @type {Trace[]} */
  const found = [];
  let cursor;

  do {
    /** @type {{traces: Trace[], next: string | null}} */
    const page = await get('traces', { select, limit, cursor }, signal);

    found.push(...page.traces.filter(({ loss }) => !params.loss || loss.length > 0 === (params.loss === 'some')));
    cursor = page.next ?? undefined;
  } while (cursor && found.length < wanted);
  return { traces: found.slice(0, wanted), hasMore: Boolean(cursor) || found.length > wanted };
}

/** @param {Params} params */
function nothingFound({ search, state, loss }) {
  return search || state || loss
    ? emptyState('No trace matches', h('a', { href: link(['traces']) }, 'Show all traces'))
    : emptyState(
        'No traces yet',
        'Drop a trace.dat, a perf.data or a tar archive of an LTTng trace on this page, or send one from a terminal:',
        h('code', 'block', `tracewell login ${location.origin}\nsudo tracewell record -e sched -- sleep 5`),
      );
}

/** @param {Visit} visit */
async function results(visit) {
  let wanted = PAGE;
  const { element, refresh } = await refreshing(REFRESH_MS, visit.signal, async () => {
    const { traces, hasMore } = await findTraces(visit, wanted);
    const list = table(COLUMNS, traces, (trace) => location.assign(link(['traces', trace.id])));

    return [
      traces.length ? h('div', 'card flush', list) : nothingFound(visit.params),
      hasMore && button('Show more', showMore, { className: 'more' }),
    ];
  });

  /** @returns {Promise<void>} */
  function showMore() {
    wanted += PAGE;
    return refresh();
  }

  addEventListener('uploaded', refresh, { signal: visit.signal });
  return element;
}

/** @param {Visit} visit */
export function traceListView(visit) {
  const { params } = visit;
  const placeholder = 'part of a name, or host=web-*, branch=main, age<1h';

  return [
    toolbar(
      labelled('Search', textInput('search', params, { type: 'search', placeholder }), 'grow'),
      labelled('State', choice('state', params, STATES)),
      labelled('Loss', choice('loss', params, { '': 'Any', some: 'With loss', none: 'Complete' })),
      h('button', {}, 'Search'),
      uploadButton(),
    ),
    pending(results(visit)),
  ];
}

// One trace: its heading, and its tabs.
import { get } from './api.js';
import { fill, h, repeat } from './dom.js';
import { downloadMenu } from './download.js';
import { counted, sentence } from './format.js';
import { openInPerfetto } from './perfetto.js';
import { currentScope, link, reload } from './route.js';
import { isGrowing, labelLinks, traceBadges, traceLength, traceName } from './trace-facts.js';
import { button, emptyState, toast } from './widgets.js';

const REFRESH_MS = 1000;

/**
 * The first is the default.
 * @type {{name: string, title: string, load: () => Promise<(visit: TraceVisit) => Child>}[]}
 */
const TABS = [
  { name: 'timeline', title: 'Timeline', load: async () => (await import('./timeline.js')).timelineTab },
  { name: 'events', title: 'Events', load: async () => (await import('./events.js')).eventsTab },
  { name: 'cpu', title: 'CPU time', load: async () => (await import('./cpu-time.js')).cpuTimeTab },
  { name: 'latency', title: 'Latency', load: async () => (await import('./latency.js')).latencyTab },
  { name: 'flame', title: 'Flame graph', load: async () => (await import('./flame.js')).flameTab },
  { name: 'sql', title: 'SQL', load: async () => (await import('./sql.js')).sqlView },
  { name: 'summary', title: 'Summary', load: async () => (await import('./summary.js')).summaryTab },
];

/** @param {Trace} trace */
function heading(trace) {
  const figures = [trace.host, trace.format, counted(trace.events, 'event'), traceLength(trace)];

  return [
    h('h1', {}, traceName(trace)),
    traceBadges(trace),
    h('span', 'muted', figures.filter(Boolean).join(' · ')),
    labelLinks(trace.labels),
  ];
}

/**
 * @param {Trace} trace
 * @param {string} current
 */
function tabLinks(trace, current) {
  return TABS.map(({ name, title }) =>
    h(
      'a',
      { href: link(['traces', trace.id, name], currentScope()), ariaCurrent: name === current ? 'page' : null },
      title,
    ),
  );
}

/** @param {Trace} trace */
function whyEmpty(trace) {
  if (trace.state === 'failed') {
    return emptyState('This capture could not be read', sentence(trace.error ?? ''), 'Its bytes can be downloaded.');
  }
  if (trace.state === 'ready') return emptyState('This trace has no events');
  return emptyState(
    isGrowing(trace) ? 'Waiting for the first events' : 'Indexing',
    'They will show here when they come.',
  );
}

/** @param {TraceVisit} visit */
async function keepCurrent({ trace, updates, signal }) {
  if (trace.state === 'ready' || trace.state === 'failed') return false;
  const { events, state } = trace;

  Object.assign(trace, await get(`traces/${trace.id}`, {}, signal));
  updates.dispatchEvent(new Event('change'));
  if (!events && (trace.events || trace.state !== state)) reload();
  return true;
}

/** @param {Trace} trace */
function compare(trace) {
  const { from, to } = currentScope();

  location.assign(link(['compare'], { new: trace.id, new_from: from, new_to: to }));
}

async function copyLink() {
  await navigator.clipboard.writeText(location.href);
  toast('The link to this view is copied.');
}

/** @param {Visit} route */
export async function traceView(route) {
  const { path, signal } = route;
  const [, id, tabName] = path;
  const tab = TABS.find(({ name }) => name === tabName) ?? TABS[0];
  const [trace, view] = await Promise.all([get(`traces/${encodeURIComponent(id)}`, {}, signal), tab.load()]);
  /** @type {TraceVisit} */
  const visit = { ...route, trace, updates: new EventTarget() };
  const title = h('div', 'title', heading(trace));
  const tabs = h('nav', 'tabs', tabLinks(trace, tab.name));

  document.title = `${traceName(trace)} · ${tab.title} · Tracewell`;
  visit.updates.addEventListener('change', () => fill(title, heading(trace)));
  addEventListener('routenoted', () => fill(tabs, tabLinks(trace, tab.name)), { signal });
  repeat(REFRESH_MS, signal, () => keepCurrent(visit));
  return [
    h(
      'div',
      'heading',
      title,
      h(
        'div',
        'actions',
        button('Copy link', copyLink),
        trace.events > 0 && [
          button('Compare', () => compare(trace)),
          button('Open in Perfetto', () => openInPerfetto(trace)),
        ],
        downloadMenu(trace),
      ),
    ),
    tabs,
    trace.events || tab.name === 'summary' ? view(visit) : whyEmpty(trace),
  ];
}

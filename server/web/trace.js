// One trace: its heading, and its tabs.
import { get } from './api.js';
import { cpuTimeTab } from './cpu-time.js';
import { fill, h, repeat } from './dom.js';
import { downloadMenu } from './download.js';
import { eventsTab } from './events.js';
import { flameTab } from './flame.js';
import { counted, sentence } from './format.js';
import { latencyTab } from './latency.js';
import { openInPerfetto } from './perfetto.js';
import { currentScope, link, reload } from './route.js';
import { sqlView } from './sql.js';
import { summaryTab } from './summary.js';
import { timelineTab } from './timeline.js';
import { isGrowing, labelLinks, traceBadges, traceLength, traceName } from './trace-facts.js';
import { button, emptyState, toast } from './widgets.js';

const REFRESH_MS = 1000;

/**
 * The first is the default.
 * @type {{name: string, title: string, view: (visit: TraceVisit) => Child}[]}
 */
const TABS = [
  { name: 'timeline', title: 'Timeline', view: timelineTab },
  { name: 'events', title: 'Events', view: eventsTab },
  { name: 'cpu', title: 'CPU time', view: cpuTimeTab },
  { name: 'latency', title: 'Latency', view: latencyTab },
  { name: 'flame', title: 'Flame graph', view: flameTab },
  { name: 'sql', title: 'SQL', view: sqlView },
  { name: 'summary', title: 'Summary', view: summaryTab },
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
  const wasEmpty = !trace.events;

  Object.assign(trace, await get(`traces/${trace.id}`, {}, signal));
  updates.dispatchEvent(new Event('change'));
  if (wasEmpty && (trace.events || !isGrowing(trace))) reload();
  return true;
}

async function copyLink() {
  await navigator.clipboard.writeText(location.href);
  toast('The link to this view is copied.');
}

/** @param {Visit} route */
export async function traceView(route) {
  const {
    path: [, id, tabName],
    signal,
  } = route;
  /** @type {TraceVisit} */
  const visit = {
    ...route,
    trace: await get(`traces/${encodeURIComponent(id)}`, {}, signal),
    updates: new EventTarget(),
  };
  const { trace } = visit,
    tab = TABS.find(({ name }) => name === tabName) ?? TABS[0];
  const title = h('div', 'title', heading(trace)),
    tabs = h('nav', 'tabs', tabLinks(trace, tab.name));

  document.title = `${traceName(trace)} · ${tab.title} · Tracewell`;
  visit.updates.addEventListener('change', () => fill(title, heading(trace)));
  addEventListener('routenoted', () => fill(tabs, tabLinks(trace, tab.name)), { signal });
  repeat(REFRESH_MS, signal, () => keepCurrent(visit));
  return [
    h(
      'div',
      'heading',
      title,
      button('Copy link', copyLink),
      trace.events > 0 && button('Open in Perfetto', () => openInPerfetto(trace)),
      downloadMenu(trace),
    ),
    tabs,
    trace.events || tab.view === summaryTab ? tab.view(visit) : whyEmpty(trace),
  ];
}

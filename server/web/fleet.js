// The fleet: each agent's health, and the orders that they work on.
import { get, request } from './api.js';
import { h } from './dom.js';
import { askToRecord, askToSnapshot } from './fleet-orders.js';
import { byteSize, duration, grouped } from './format.js';
import { refreshing } from './refreshing.js';
import { link, reload } from './route.js';
import { table } from './table.js';
import { labelLinks } from './trace-facts.js';
import { badge, button, emptyState, labelled, pending, textInput, timeAgo, toolbar } from './widgets.js';

const REFRESH_MS = 2000;
const RECENT_ORDERS = 8;
const LAGGING_NS = 10e9;
const FULL_SPOOL = 0.8;

/** @param {Agent} agent */
function healthOf({ state, lag_ns: lag, spool_bytes: spool, spool_max_bytes: room }) {
  return state === 'online' && (lag > LAGGING_NS || spool > FULL_SPOOL * room) ? 'behind' : state;
}

/** @param {Agent} agent */
function clockOffset({ clock_offset_ns: offset, clock_error_ns: error }) {
  return offset != null && [duration(offset), h('span', 'muted', ` ± ${duration(error ?? 0)}`)];
}

/** @type {Column<Agent>[]} */
const AGENT_COLUMNS = [
  {
    title: 'Agent',
    cell: ({ name }) => h('a', { href: link(['traces'], { search: `host=${name}` }) }, name),
    className: 'name',
  },
  { title: 'Health', cell: (agent) => badge(healthOf(agent)) },
  { title: 'Labels', cell: ({ labels }) => labelLinks(labels, 'fleet'), className: 'wide' },
  { title: 'Kernel', cell: ({ kernel }) => kernel },
  { title: 'Events/s', cell: (agent) => grouped(agent.events_per_s ?? 0), className: 'number' },
  { title: 'Lag', cell: (agent) => duration(agent.lag_ns ?? 0), className: 'number' },
  { title: 'Spool', cell: (agent) => byteSize(agent.spool_bytes ?? 0), className: 'number' },
  { title: 'Clock offset', cell: clockOffset, className: 'number' },
  { title: 'Last seen', cell: (agent) => agent.last_seen && timeAgo(agent.last_seen), className: 'number' },
];

/**
 * "3 recording", "1 refused", and each different complaint.
 * @param {Order} order
 */
function progress({ agents }) {
  const states = agents.map(({ state }) => state);
  const errors = new Set(agents.map(({ error }) => error));

  return [
    [...new Set(states)].map((state) => {
      const names = agents.filter((agent) => agent.state === state).map(({ name }) => name);

      return h('span', { className: `badge ${state}`, title: names.join(', ') }, `${names.length} ${state}`);
    }),
    [...errors].slice(0, 4).map((error) => error && h('div', 'bad', error)),
  ];
}

/** @param {Order} order */
function subject({ presets = [], events = [], perf, duration: length, keep, reason }) {
  const names = [
    ...presets,
    ...events.map((event) => (typeof event === 'string' ? event : event.event)),
    perf && 'perf',
  ];

  return reason ?? [names.filter(Boolean).join(', '), length && ` for ${length}`, keep && `, the last ${keep}`];
}

/** @param {Order} order */
function stopButton({ id, state }) {
  return (
    state === 'active' &&
    button('Stop', () => request('DELETE', `fleet/orders/${id}`).then(reload), { className: 'quiet' })
  );
}

/** @type {Column<Order>[]} */
const ORDER_COLUMNS = [
  {
    title: 'Order',
    cell: (order) => h('a', { href: link(['traces'], { search: order.traces }) }, order.name ?? order.id),
    className: 'name',
  },
  { title: 'State', cell: ({ state }) => badge(state) },
  { title: 'Kind', cell: ({ kind }) => kind },
  { title: 'What', cell: subject, className: 'text' },
  { title: 'Machines', cell: ({ select }) => select || 'all' },
  { title: 'Agents', cell: progress, className: 'wide' },
  { title: 'Placed', cell: ({ created }) => timeAgo(created), className: 'number' },
  { title: '', cell: stopButton },
];

/** @param {string | undefined} search */
function noAgents(search) {
  return search
    ? emptyState('No agent matches', h('a', { href: link(['fleet']) }, 'Show all agents'))
    : emptyState(
        'No agents yet',
        'On each machine, with a token:',
        h('code', 'block', `tracewell login ${location.origin}\nsudo tracewell agent --label service=db`),
      );
}

/** @param {Visit} visit */
async function status({ params: { search }, signal }) {
  /** @type {[{agents: Agent[]}, {orders: Order[]}]} */
  const [{ agents }, { orders }] = await Promise.all([
    get('fleet/agents', { select: search }, signal),
    get('fleet/orders', {}, signal),
  ]);
  const online = agents.filter(({ state }) => state === 'online').length;
  const shown = orders.filter(({ state }, index) => state === 'active' || index < RECENT_ORDERS);

  return [
    shown.length > 0 && [h('h2', {}, 'Orders'), h('div', 'card flush orders', table(ORDER_COLUMNS, shown))],
    agents.length
      ? [
          h('h2', {}, `Agents: ${grouped(online)} of ${grouped(agents.length)} online`),
          h('div', 'card flush agents', table(AGENT_COLUMNS, agents)),
        ]
      : noAgents(search),
  ];
}

/** @param {Visit} visit */
export function fleetView(visit) {
  const search = textInput('search', visit.params, {
    type: 'search',
    placeholder: 'all, or as in service=db,host!=db-7',
  });

  return [
    toolbar(
      labelled('Machines', search, 'grow'),
      h('button', {}, 'Search'),
      button('Snapshot', () => askToSnapshot(search.value)),
      button('Record', () => askToRecord(search.value), { className: 'primary' }),
    ),
    pending(refreshing(REFRESH_MS, visit.signal, () => status(visit)).then(({ element }) => element)),
  ];
}

// A trace's events as a table that reads on as it is scrolled, or follows a live trace.
import { get } from './api.js';
import { caveats } from './caveats.js';
import { fill, h, whenNear } from './dom.js';
import { eventDetails } from './event-details.js';
import { counted, later, plain, seconds } from './format.js';
import { currentRoute, currentScope, note } from './route.js';
import { timestampOf } from './scope-bar.js';
import { table, tableRow } from './table.js';
import { tail } from './tail.js';
import { button, closeButton, errorState, nothingMatches } from './widgets.js';

const PAGE = 100;
const TAIL_ROWS = 300;
const TAIL_BACK_NS = 1e9;

/** @type {Column<TraceEvent>[]} */
const COLUMNS = [
  { title: 'Time', cell: ({ ts }) => ts != null && seconds(ts), className: 'number' },
  { title: 'CPU', cell: ({ cpu }) => plain(cpu), className: 'number' },
  { title: 'Task', cell: ({ task }) => task && [task.comm, ' ', h('span', 'muted', plain(task.tid))] },
  { title: 'Type', cell: ({ type }) => type },
  { title: 'Fields', cell: payload, className: 'wide clipped' },
];

/**
 * The fields, by their names for people where they have such.
 * @param {TraceEvent} event
 */
function payload({ fields, symbolic }) {
  return Object.entries({ ...fields, ...symbolic }).map(([name, value]) => [
    h('span', 'muted', `${name}=`),
    `${plain(value)} `,
  ]);
}

export class EventTable {
  /** @param {TraceVisit} visit */
  constructor(visit) {
    this.visit = visit;
    this.reading = new AbortController();
    this.table = table(COLUMNS, [], () => {});
    this.rows = this.table.tBodies[0];
    this.notices = h('div');
    this.problem = h('div');
    this.start = h('div', 'edge');
    this.end = h('div', 'edge', h('div', 'spinner'));
    this.scroller = h('div', 'card flush scroll', this.start, this.table, this.end);
    this.details = h('aside', { className: 'card details', hidden: true, ariaLabel: 'The chosen event' });
    this.element = h('div', 'events', this.problem, this.notices, h('div', 'split', this.scroller, this.details));
    this.element.onkeydown = ({ key }) => {
      if (key === 'Escape') this.closeDetails();
    };
    this.rows.addEventListener('keyup', ({ key, target }) => {
      if (!this.details.hidden && /^(Arrow(Up|Down)|j|k)$/.test(key)) /** @type {HTMLElement} */ (target).click();
    });
    visit.signal.addEventListener('abort', () => this.reading.abort());
  }

  /**
   * Stops what was being read, and shows what goes wrong with the next.
   * @param {(signal: AbortSignal) => Promise<void>} task
   */
  async read(task) {
    this.reading.abort();
    const { signal } = (this.reading = new AbortController());

    this.element.ariaBusy = 'true';
    fill(this.problem);
    await task(signal).catch((error) => {
      if (signal.aborted) return;
      fill(this.problem, errorState(error));
      fill(this.end);
    });
    if (!signal.aborted) this.element.ariaBusy = null;
  }

  /** @param {TraceEvent[]} events */
  append(events) {
    for (const event of events) {
      const row = this.rows.appendChild(tableRow(COLUMNS, event, this.choose.bind(this)));

      row.dataset.ts = plain(event.ts);
    }
  }

  /**
   * @param {TraceEvent} event
   * @param {HTMLElement} row
   */
  choose(event, row) {
    this.closeDetails();
    row.classList.add('chosen');
    this.details.hidden = false;
    fill(
      this.details,
      eventDetails(this.visit.trace, event),
      closeButton('Close the details', () => this.closeDetails()),
    );
    note({ at: plain(event.ts) });
  }

  closeDetails() {
    this.rows.querySelector('.chosen')?.classList.remove('chosen');
    this.details.hidden = true;
  }

  /** The timestamp of the top row on the screen. */
  firstInSight() {
    return [...this.rows.rows].find((row) => row.offsetTop >= this.scroller.scrollTop)?.dataset.ts;
  }

  /** Lists the events that the address chooses, from its time `at` if it has one. */
  list() {
    const scope = currentScope();
    const at = timestampOf(currentRoute().params.at);
    const params = { ...scope, from: at == null ? scope.from : String(at) };
    const rewind = button('List from the start', () => this.rewind(), { className: 'quiet' });

    return this.read(async (signal) => {
      const page = await this.fetchPage(params, signal);

      this.closeDetails();
      fill(this.notices, caveats(page));
      fill(this.start, at != null && [`From ${seconds(at)}. `, rewind]);
      fill(this.rows);
      this.scroller.scrollTop = 0;
      this.addPage(page, params, signal);
      if (at != null && plain(page.events[0]?.ts) === String(at)) this.rows.rows[0].click();
    });
  }

  rewind() {
    note({ at: '' });
    return this.list();
  }

  /**
   * @param {Params} params
   * @param {AbortSignal} signal
   * @returns {Promise<EventPage>}
   */
  fetchPage(params, signal) {
    return get(`traces/${this.visit.trace.id}/events`, { ...params, limit: String(PAGE) }, signal);
  }

  /** @param {Params} params with a cursor */
  readOn(params) {
    return this.read(async (signal) => this.addPage(await this.fetchPage(params, signal), params, signal));
  }

  /**
   * A live trace always has a next page, so after a short one it is the user who asks for more.
   * @param {EventPage} page
   * @param {Params} params
   * @param {AbortSignal} signal
   */
  addPage({ events, next }, params, signal) {
    this.append(events);
    const total = counted(this.rows.rows.length, 'event');
    const readOn = () => this.readOn({ ...params, cursor: next ?? '' });

    if (next && events.length === PAGE) {
      fill(this.end, h('div', 'spinner'));
      whenNear(this.end, this.scroller, signal, readOn);
    } else if (next) {
      fill(this.end, `${total} so far. `, button('Look for more', readOn, { className: 'quiet' }));
    } else {
      fill(this.end, this.rows.rows.length ? `${total}.` : nothingMatches('event'));
    }
  }

  /** Shows the newest events as they come. It scrolls along unless the user has scrolled up. */
  follow() {
    const { trace } = this.visit;
    const { scroller, rows } = this;
    const params = { ...currentScope(), from: later(trace.end ?? 0, -TAIL_BACK_NS) };

    fill(this.end, h('span', 'badge live', 'following'));
    return this.read(async (signal) => {
      this.element.ariaBusy = null;
      for await (const { events, loss, total } of tail(trace.id, params, TAIL_ROWS, signal)) {
        const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;

        this.append(events);
        while (rows.rows.length > TAIL_ROWS) rows.deleteRow(0);
        fill(this.notices, caveats({ loss }));
        fill(this.start, total > TAIL_ROWS && `The newest ${TAIL_ROWS} of ${counted(total, 'event')}.`);
        if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
      }
      fill(this.end, 'The recording has ended.');
    });
  }
}

// A trace's events as a table that reads on as it is scrolled, or follows a live trace.
import { get } from './api.js';
import { caveats } from './caveats.js';
import { fill, h } from './dom.js';
import { eventDetails } from './event-details.js';
import { counted, later, plain, seconds } from './format.js';
import { currentRoute, currentScope, note } from './route.js';
import { timestampOf } from './scope-bar.js';
import { table, tableRow } from './table.js';
import { tail } from './tail.js';
import { button, closeButton, emptyState, errorState } from './widgets.js';

const PAGE = 100,
  TAIL_ROWS = 300,
  TAIL_BACK_NS = 1e9;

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
    this.start = h('div', 'edge');
    this.end = h('div', 'edge');
    this.scroller = h('div', 'card flush scroll', this.start, this.table, this.end);
    this.details = h('aside', { className: 'card details', hidden: true, ariaLabel: 'The chosen event' });
    this.element = h('div', 'events', this.notices, h('div', 'split', this.scroller, this.details));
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
    await task(signal).catch((error) => signal.aborted || fill(this.end, errorState(error)));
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
    const scope = currentScope(),
      at = timestampOf(currentRoute().params.at);
    const params = { ...scope, from: at == null ? scope.from : String(at), limit: String(PAGE) };
    const rewind = () => {
      note({ at: '' });
      this.list();
    };

    return this.read(async (signal) => {
      /** @type {EventPage} */
      const page = await get(`traces/${this.visit.trace.id}/events`, params, signal);

      this.closeDetails();
      fill(this.notices, caveats(page));
      fill(
        this.start,
        at != null && [`From ${seconds(at)}. `, button('List from the start', rewind, { className: 'quiet' })],
      );
      fill(this.rows);
      this.scroller.scrollTop = 0;
      this.addPage(page, params, signal);
      if (at != null && plain(page.events[0]?.ts) === String(at)) this.rows.rows[0].click();
    });
  }

  /**
   * @param {EventPage} page
   * @param {Params} params
   * @param {AbortSignal} signal
   */
  addPage({ events, next }, params, signal) {
    this.append(events);
    const count = this.rows.rows.length;
    const readOn = () =>
      this.read(async (again) => {
        this.addPage(
          await get(`traces/${this.visit.trace.id}/events`, { ...params, cursor: next ?? '' }, again),
          params,
          again,
        );
      });
    const observer = new IntersectionObserver(
      (changes) => changes.some((change) => change.isIntersecting) && readOn(),
      { root: this.scroller, rootMargin: '300px' },
    );

    signal.addEventListener('abort', () => observer.disconnect());
    if (next && events.length === PAGE) fill(this.end, h('div', 'spinner'));
    else if (next)
      fill(this.end, `${counted(count, 'event')} so far. `, button('Look for more', readOn, { className: 'quiet' }));
    else
      fill(
        this.end,
        count ? `${counted(count, 'event')}.` : emptyState('No event matches', 'Widen the filter or the time.'),
      );
    if (events.length === PAGE && next) observer.observe(this.end);
  }

  /** Shows the newest events as they come. It scrolls along unless the user has scrolled up. */
  follow() {
    const { trace } = this.visit,
      { scroller, rows } = this;
    const params = { ...currentScope(), from: later(trace.end ?? 0, -TAIL_BACK_NS) };

    fill(this.end, h('span', 'badge live', 'following'));
    return this.read(async (signal) => {
      this.element.ariaBusy = null;
      for await (const { events, loss, total } of tail(trace.id, params, TAIL_ROWS, signal)) {
        const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;

        this.append(events);
        while (rows.rows.length > TAIL_ROWS) rows.deleteRow(0);
        fill(this.notices, caveats({ loss }));
        fill(
          this.start,
          total > TAIL_ROWS && `The newest ${TAIL_ROWS} of ${counted(total, 'event')}. Pause to see others.`,
        );
        if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
      }
      fill(this.end, 'The recording has ended.');
    });
  }
}

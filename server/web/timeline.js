// The timeline tab: what ran on each CPU, over the events of the time in view.
import { addTooltip } from './canvas.js';
import { fill, h, keepDrawn } from './dom.js';
import { EventTable } from './event-table.js';
import { between, later } from './format.js';
import { currentRoute, note } from './route.js';
import { scopeBar, timestampOf } from './scope-bar.js';
import { TimelineData } from './timeline-data.js';
import { addGestures } from './timeline-gestures.js';
import { GUTTER, laneHeight, paintTimeline } from './timeline-paint.js';
import { describePoint } from './timeline-tip.js';
import { button, errorState } from './widgets.js';

const SHORTEST_NS = 100;
const DEEPEST_ZOOM = 2 ** 42; // beyond which a number could not tell one pixel's time from the next
const SETTLE_MS = 200;

export class Timeline {
  /**
   * @param {TraceVisit} visit
   * @param {() => void} onSettled called once the address has a new time
   */
  constructor(visit, onSettled) {
    this.signal = visit.signal;
    this.onSettled = onSettled;
    this.data = new TimelineData(visit);
    this.head = h('canvas', 'head');
    this.body = h('canvas', { className: 'lanes', role: 'img', ariaLabel: 'What ran on each CPU' });
    this.plot = h('div', {}, this.head, this.body);
    this.element = h('div', { className: 'card flush timeline', ariaBusy: 'true' }, this.plot);
    /**
     * The view, unless that is the whole trace, which may grow.
     * @type {Span | undefined}
     */
    this.zoomed = this.within({
      from: this.offsetOf(visit.params.from) ?? 0,
      to: this.offsetOf(visit.params.to) ?? this.data.length,
    });
    /**
     * What a drag has chosen so far.
     * @type {Span | undefined}
     */
    this.choice = undefined;
    this.isFetching = false;
    this.frame = this.timer = 0;

    addGestures(this, visit.signal);
    addTooltip(this.plot, visit.signal, (event) => this.describe(event));
    keepDrawn(this.plot, visit.signal, () => this.refresh());
    addEventListener('routenoted', () => this.paint(), { signal: visit.signal });
    this.element.addEventListener('scroll', () => this.paint());
    visit.updates.addEventListener('change', () => this.refresh());
  }

  get view() {
    return this.zoomed ?? { from: 0, to: this.data.length };
  }

  get pixels() {
    return Math.max(100, this.head.clientWidth - GUTTER);
  }

  /** @param {string | undefined} text a timestamp from the address */
  offsetOf(text) {
    const ts = timestampOf(text);

    return ts == null ? undefined : between(this.data.origin, ts);
  }

  /** @param {MouseEvent} event */
  timeAt({ clientX }) {
    const { from, to } = this.view;

    return from + ((to - from) * (clientX - this.head.getBoundingClientRect().left - GUTTER)) / this.pixels;
  }

  /**
   * The nearest span that lies within the trace, or undefined for all of it.
   * @param {Span} span
   */
  within({ from, to }) {
    const length = Math.max(to - from, SHORTEST_NS, this.data.length / DEEPEST_ZOOM);
    const spare = this.data.length - length;
    const start = Math.max(0, Math.min((from + to - length) / 2, spare));

    return spare > 0 ? { from: start, to: start + length } : undefined;
  }

  /** @param {Span} span */
  show(span) {
    this.zoomed = this.within(span);
    this.refresh();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.signal.aborted || this.settle(), SETTLE_MS);
  }

  showAll() {
    this.show({ from: 0, to: this.data.length });
  }

  /**
   * @param {number} factor of the view's length
   * @param {number} [pivot] the time that stays in place
   */
  zoom(factor, pivot = this.cursor ?? (this.view.from + this.view.to) / 2) {
    const { from, to } = this.view;

    this.show({ from: pivot - (pivot - from) * factor, to: pivot + (to - pivot) * factor });
  }

  /** @param {number} fraction of the view's length */
  pan(fraction) {
    const { from, to } = this.view;
    const distance = (to - from) * fraction;

    this.show({ from: from + distance, to: to + distance });
  }

  /** @param {Span | undefined} choice */
  shade(choice) {
    this.choice = choice;
    this.paint();
  }

  /** The time from which events are listed, if it is in view. */
  get cursor() {
    const at = this.offsetOf(currentRoute().params.at);

    return at != null && at >= this.view.from && at <= this.view.to ? at : undefined;
  }

  /** @param {number} time */
  point(time) {
    note({ at: later(this.data.origin, time) });
    this.onSettled();
  }

  settle() {
    const {
      zoomed,
      cursor,
      data: { origin },
    } = this;

    note({
      from: zoomed && later(origin, zoomed.from),
      to: zoomed && later(origin, zoomed.to),
      ...(cursor == null && { at: '' }),
    });
    this.onSettled();
  }

  paint() {
    this.frame ||= requestAnimationFrame(() => {
      const [from, to] = (currentRoute().params.mark ?? '').split('..').map((text) => this.offsetOf(text));
      const shaded = this.choice ?? (from != null && to != null ? { from, to } : undefined);
      const port = { top: this.element.scrollTop, height: innerHeight };

      this.frame = 0;
      paintTimeline(this.head, this.body, { data: this.data, view: this.view, port, shaded, cursor: this.cursor });
      this.element.ariaBusy = this.isFetching ? 'true' : null;
    });
  }

  /** Paints what is at hand, and again as better bins come. One request is out at a time. */
  async refresh() {
    this.paint();
    if (this.isFetching) return;
    this.isFetching = true;
    try {
      while (await this.data.improve(this.view, this.pixels)) this.paint();
      if (!this.plot.isConnected) fill(this.element, this.plot);
    } catch (error) {
      const failure = /** @type {Error & {status?: number}} */ (error);

      this.element.hidden = failure.status === 400; // the table below says what is wrong with the filter
      fill(this.element, errorState(failure));
    }
    this.isFetching = false;
    this.paint();
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const { cpus } = this.data;
    const cpu = event.target === this.body ? cpus[Math.floor(event.offsetY / laneHeight(cpus.length))] : undefined;

    return event.offsetX >= GUTTER && describePoint(this.data, this.timeAt(event), cpu);
  }
}

/** @param {TraceVisit} visit */
export function timelineTab(visit) {
  const events = new EventTable(visit);
  const timeline = new Timeline(visit, () => events.list());

  events.list();
  return [
    scopeBar(
      visit,
      button('−', () => timeline.zoom(2), { ariaLabel: 'Zoom out', title: 'Zoom out (s, or the wheel)' }),
      button('+', () => timeline.zoom(1 / 2), {
        ariaLabel: 'Zoom in',
        title: 'Zoom in (w, the wheel, or drag on the axis)',
      }),
    ),
    timeline.element,
    events.element,
  ];
}

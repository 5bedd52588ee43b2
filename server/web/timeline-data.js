// A timeline's bins: coarse ones for the whole trace, and fine ones for the view and its surroundings.
// The view is painted from what is here at once, so moving never waits for the server.
import { request } from './api.js';
import { between, later } from './format.js';

const BIN_PIXELS = 2;
const MOST_BINS = 10000;

export class TimelineData {
  /** @param {TraceVisit} visit */
  constructor({ trace, params, signal }) {
    this.trace = trace;
    this.origin = trace.start ?? 0;
    this.scope = { traces: trace.id, type: params.type, where: params.where };
    this.signal = signal;
    /** @type {Bins | undefined} */
    this.whole = undefined;
    /** @type {Bins | undefined} */
    this.near = undefined;
  }

  get length() {
    return between(this.origin, this.trace.end ?? 0) + 1;
  }

  /** Coarse first. */
  get layers() {
    return /** @type {Bins[]} */ ([this.whole, this.near].filter(Boolean));
  }

  /** Every CPU that has been seen; null stands for the events that have none. */
  get cpus() {
    return [...new Set(this.layers.flatMap(({ cpus }) => cpus.map(({ cpu }) => cpu)))].sort(
      (one, other) => (one ?? Infinity) - (other ?? Infinity),
    );
  }

  /**
   * Bins start at multiples of their width, so that they do not shimmer as the view moves.
   * @param {number} from
   * @param {number} to
   * @param {number} step
   * @returns {Promise<Bins>}
   */
  async read(from, to, step) {
    const end = Math.min(to, this.length);
    const start = Math.max(0, Math.floor(from / step) * step);
    const bins = Math.min(Math.ceil((end - start) / step), MOST_BINS);
    const body = { ...this.scope, from: later(this.origin, start), to: later(this.origin, start + bins * step), bins };
    /** @type {Bins} */
    const answer = await (await request('POST', 'timeline', { body, signal: this.signal })).json();
    const totals = Array.from({ length: bins }, (_, bin) =>
      answer.cpus.reduce((sum, { events }) => sum + events[bin], 0),
    );
    const peak = Math.max(...answer.cpus.map(({ events }) => Math.max(...events)));

    return { ...answer, from: start, to: Math.min(start + bins * step, this.length), totals, peak };
  }

  /**
   * Fetches what a view lacks most. False if it lacks nothing, or only the last bin of a growing trace.
   * @param {Span} view
   * @param {number} pixels its width
   */
  async improve({ from, to }, pixels) {
    const stepFor = (/** @type {number} */ length) => Math.ceil(length / Math.min(pixels / BIN_PIXELS, MOST_BINS / 4));
    const step = stepFor(to - from);
    const margin = (to - from) / 2;
    const serves = (/** @type {Bins} */ bins) =>
      bins.from <= from &&
      bins.to >= Math.min(to, this.length - step) &&
      bins.step <= 1.3 * step &&
      bins.step >= step / 2;

    if (this.layers.some(serves) && this.whole) return false;
    if (this.layers.some(serves) || to - from >= this.length) {
      this.whole = await this.read(0, this.length, stepFor(this.length));
      if (to - from >= this.whole.to) this.near = undefined;
    } else {
      this.near = await this.read(from - margin, to + margin, step);
    }
    return true;
  }
}

/**
 * A CPU's part of some bins, unless they know nothing of it.
 * @param {Bins} bins
 * @param {number | null} cpu
 */
export function laneOf(bins, cpu) {
  return bins.cpus.find((each) => each.cpu === cpu);
}

/**
 * A run's or a gap's place in the trace.
 * @param {Bins} bins
 * @param {OpenSpan} span
 * @returns {Span}
 */
export function placed(bins, { from, to }) {
  return { from: bins.from + (from ?? -Infinity), to: bins.from + (to ?? Infinity) };
}

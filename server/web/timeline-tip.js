// What lies under the pointer on a timeline.
import { h } from './dom.js';
import { counted, duration, later, percent, seconds } from './format.js';
import { laneOf, placed } from './timeline-data.js';
import { taskName } from './timeline-paint.js';

/**
 * @param {Span} span
 * @param {number} time
 * @param {number} [slack]
 */
function covers({ from, to }, time, slack = 0) {
  return from - slack <= time && time < to + slack;
}

/**
 * @param {Bins} bins
 * @param {CpuBins} lane
 * @param {number} time
 * @param {number} bin
 */
function whatRan(bins, lane, time, bin) {
  const run = lane.runs.find((each) => covers(placed(bins, each), time));
  const busy = lane.busy[bin];
  const task = lane.task[bin];

  if (run) {
    const length = run.from != null && run.to != null && ` ran for ${duration(run.to - run.from)}`;

    return [h('strong', {}, taskName(bins.tasks[run.task])), length];
  }
  if (task == null) return busy == null ? '' : 'Idle';
  return [
    h('strong', {}, taskName(bins.tasks[task])),
    busy != null && ` ran longest; ${percent(busy / bins.step)} busy`,
  ];
}

/**
 * @param {import('./timeline-data.js').TimelineData} data
 * @param {number} time
 * @param {number | null | undefined} cpu undefined for all
 * @returns {Child}
 */
export function describePoint(data, time, cpu) {
  const layers = data.layers.filter((bins) => covers(bins, time)).reverse();
  const [finest] = layers;

  if (!finest) return null;
  const binOf = (/** @type {Bins} */ bins) => Math.floor((time - bins.from) / bins.step);
  const laneIn = (/** @type {Bins} */ bins) => (cpu === undefined ? undefined : laneOf(bins, cpu));
  const count = (cpu === undefined ? finest.totals : laneIn(finest)?.events)?.[binOf(finest)] ?? 0;
  const isLost = finest.gaps.some(
    (gap) => covers(placed(finest, gap), time, finest.step) && (cpu == null || gap.cpu == null || gap.cpu === cpu),
  );
  const ran = layers
    .filter((bins) => bins === finest || bins.has_switches)
    .map((bins) => {
      const lane = laneIn(bins);

      return lane && whatRan(bins, lane, time, binOf(bins));
    });

  return [
    isLost ? h('div', 'bad', 'Events are missing here') : h('div', {}, ran.find(Boolean)),
    h('div', {}, `${counted(count, 'event')} in ${duration(finest.step)}`),
    h('div', 'muted', seconds(BigInt(later(data.origin, time)))),
  ];
}

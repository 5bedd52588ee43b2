// How a trace is named and marked wherever it appears.
import { describeLoss } from './caveats.js';
import { h } from './dom.js';
import { between, duration } from './format.js';
import { link } from './route.js';
import { badge } from './widgets.js';

/** @param {Trace} trace */
export function traceName(trace) {
  return trace.name || trace.id;
}

/**
 * Whether more events may come.
 * @param {Trace} trace
 */
export function isGrowing({ state }) {
  return state === 'live' || state === 'interrupted';
}

/** @param {Trace} trace */
export function traceLength({ start, end }) {
  return start == null || end == null ? '' : duration(between(start, end));
}

/** @param {Trace} trace */
export function traceBadges({ state, loss, pinned }) {
  return [
    badge(state),
    loss.length > 0 && h('span', { className: 'badge loss', title: describeLoss(loss) }, 'loss'),
    pinned && badge('pinned'),
  ];
}

/**
 * Each leads to the traces, or the agents, that share it.
 * @param {Record<string, string>} labels
 * @param {string} [section]
 */
export function labelLinks(labels, section = 'traces') {
  return Object.entries(labels).map(([key, value]) => {
    const search = `labels.${key}=${value.replace(/[\\*?[]/g, '\\$&').replaceAll(',', '?')}`;

    return h('a', { className: 'label', href: link([section], { search }) }, `${key}=${value}`);
  });
}

// The controls that choose a trace's events: type, filter and time.
import { get } from './api.js';
import { fill, h } from './dom.js';
import { between, duration, seconds } from './format.js';
import { currentScope, go } from './route.js';
import { button, forgets, labelled, textInput, toolbar } from './widgets.js';

/**
 * A bound in a URL may also be a wall time, as in the API.
 * @param {string | undefined} bound
 */
export function timestampOf(bound) {
  return bound && /^-?\d+$/.test(bound) ? BigInt(bound) : undefined;
}

/** @param {Params} scope */
function describeRange({ from, to }) {
  const start = timestampOf(from);
  const end = timestampOf(to);

  if (start != null && end != null) return `${duration(between(start, end))} from ${seconds(start)}`;
  return [from && `from ${start == null ? from : seconds(start)}`, to && `to ${end == null ? to : seconds(end)}`]
    .filter(Boolean)
    .join(' ');
}

/**
 * Shows the chosen time, if there is one, and lets go of it.
 * @param {AbortSignal} signal
 */
export function rangeChip(signal) {
  const place = h('span', 'range');
  const clear = () => go({ from: '', to: '', at: '' });
  const update = () => {
    const range = describeRange(currentScope());

    fill(place, range && button(`${range}  ×`, clear, { className: 'chip', title: 'Take the whole trace' }));
  };

  addEventListener('routenoted', update, { signal });
  update();
  return place;
}

/**
 * @param {TraceVisit} visit
 * @param {string} [placeholder]
 */
export function typeField({ trace, params, signal }, placeholder = 'all, or a glob') {
  const input = textInput('type', params, { placeholder });
  const names = h('datalist', { id: 'types' });

  /** @param {{types: EventType[]}} answer */
  const suggest = ({ types }) =>
    fill(
      names,
      types.map(({ name }) => new Option(name)),
    );

  input.setAttribute('list', names.id);
  input.addEventListener('focus', () => get(`traces/${trace.id}/types`, {}, signal).then(suggest, () => {}), {
    once: true,
  });
  return [labelled('Type', input, 'code'), names];
}

/** @param {Params} params */
export function taskField(params) {
  return labelled('Task', textInput('task', params, { placeholder: 'a tid or a glob', size: 16 }), 'code');
}

/**
 * @param {Params} params
 * @param {string} [placeholder]
 */
export function filterField(params, placeholder = 'cpu == 0 && task.comm ~ "kworker*"') {
  return labelled('Filter', textInput('where', params, { type: 'search', placeholder }), 'code grow');
}

/**
 * @param {TraceVisit} visit
 * @param {Child[]} more
 */
export function scopeBar(visit, ...more) {
  return toolbar(
    typeField(visit),
    filterField(visit.params),
    forgets('at'),
    h('button', {}, 'Apply'),
    rangeChip(visit.signal),
    more,
  );
}

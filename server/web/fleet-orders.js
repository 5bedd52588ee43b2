// The dialogs that tell a fleet to record, or to save what its flight recorders hold.
import { post } from './api.js';
import { h } from './dom.js';
import { reload } from './route.js';
import { checkbox, form, labelled, openDialog, submitButton, textInput } from './widgets.js';

const PRESETS = ['sched', 'irq', 'block', 'net', 'memory', 'cpu'];
const TIME_KEYS = { duration: 'Record for', keep: 'Keep the last' };

/** @param {string} select */
function machinesField(select) {
  return labelled('Machines', textInput('select', { select }, { placeholder: 'all' }), 'code');
}

/**
 * @param {string} title
 * @param {string} path
 * @param {(values: Params) => object} bodyOf
 * @param {Child[]} controls
 */
function ask(title, path, bodyOf, ...controls) {
  const submit = async (/** @type {Params} */ values) => {
    await post(path, bodyOf(values));
    dialog.close();
    reload();
  };
  /** @type {HTMLDialogElement} */
  const dialog = openDialog(title, form(submit, '', controls, submitButton(title)));
}

/** @param {Params} values */
function orderOf(values) {
  const { select, name, events = '', perf, mode = 'duration', time } = values;

  return {
    select: select || undefined,
    name: name || undefined,
    presets: PRESETS.filter((preset) => values[preset]),
    events: events.split(/[\s,]+/).filter(Boolean),
    perf: perf ? true : undefined,
    [mode]: time,
  };
}

/** @param {string} select */
export function askToRecord(select) {
  const modes = Object.entries(TIME_KEYS).map(([key, title]) => new Option(title, key));

  ask(
    'Record',
    'fleet/orders',
    orderOf,
    machinesField(select),
    h(
      'div',
      'toolbar',
      PRESETS.map((preset) => checkbox(preset, preset, preset === 'sched')),
      checkbox('perf', 'perf samples'),
    ),
    labelled('Other events', textInput('events', {}, { placeholder: 'as in syscalls:sys_enter_openat' }), 'code'),
    h(
      'div',
      'toolbar',
      labelled('Mode', h('select', { name: 'mode' }, modes)),
      labelled('Time', textInput('time', { time: '30s' }, { required: true, size: 6 })),
      labelled('Name', textInput('name', {}, { placeholder: 'optional' }), 'grow'),
    ),
    h('p', 'muted', '“Keep the last” arms a flight recorder, which sends nothing until a snapshot.'),
  );
}

/** @param {string} select */
export function askToSnapshot(select) {
  ask(
    'Snapshot',
    'fleet/snapshots',
    (values) => ({ select: values.select || undefined, reason: values.reason || undefined }),
    h('p', 'muted', 'Every flight recorder on these machines sends the seconds that it holds, as one pinned incident.'),
    machinesField(select),
    labelled('Reason', textInput('reason', {}, { placeholder: 'optional' })),
  );
}

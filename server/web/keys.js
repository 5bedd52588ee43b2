// The keys that work anywhere, and the list of all keys.
import { h } from './dom.js';
import { switchTheme } from './theme.js';
import { facts, openDialog } from './widgets.js';

/** @type {Record<string, [string, string][]>} */
const HELP = {
  Anywhere: [
    ['/', 'go to the search or filter'],
    ['1…9', "go to a trace's tab"],
    ['t', 'switch light and dark'],
    ['?', 'show this list'],
  ],
  'On the timeline': [
    ['w +', 'zoom in'],
    ['s -', 'zoom out'],
    ['a ←', 'earlier'],
    ['d →', 'later'],
    ['0', 'show the whole trace'],
    ['Shift', 'drag to zoom to a time'],
  ],
  'In a flame graph': [
    ['← → ↑ ↓', 'walk the frames'],
    ['Enter', 'zoom to the frame'],
    ['Esc', 'zoom out'],
  ],
  'In a table': [
    ['↓ j', 'next row'],
    ['↑ k', 'previous row'],
    ['Enter', 'open the row'],
    ['Esc', 'close the details'],
  ],
};

export function showKeys() {
  openDialog(
    'Keyboard',
    Object.entries(HELP).map(([place, keys]) => [
      h('h3', {}, place),
      facts(keys.map(([names, effect]) => [names.split(' ').map((name) => h('kbd', {}, name)), effect])),
    ]),
  );
}

/**
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
function find(selector) {
  return document.querySelector(selector);
}

/**
 * Binds keys until the signal fires. They rest while the user types, or a dialog is open.
 * @param {Record<string, () => void>} actions by key
 * @param {AbortSignal} [signal]
 */
export function bindKeys(actions, signal) {
  addEventListener(
    'keydown',
    (event) => {
      const isTaken = /** @type {Element} */ (event.target).closest('input, textarea, select, dialog');

      if (isTaken || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
      event.preventDefault();
      actions[event.key]();
    },
    { signal },
  );
}

export function bindCommonKeys() {
  bindKeys({ '/': () => find('main [type=search], main textarea')?.focus(), t: switchTheme, '?': showKeys });
  for (const digit of '123456789') bindKeys({ [digit]: () => find(`.tabs a:nth-child(${digit})`)?.click() });
}

// Content that is kept up to date, and that says so when it is not.
import { fill, h, repeat } from './dom.js';

/**
 * Waits for the first content. Later content replaces it only if it differs, and not from under the keyboard.
 * @param {number} pauseMs
 * @param {AbortSignal} signal
 * @param {() => Promise<Child>} make
 */
export async function refreshing(pauseMs, signal, make) {
  let content = h('div', 'stack', await make());
  const stale = h('div', { className: 'notice warning', role: 'alert', hidden: true });
  const element = h('div', 'stack', stale, content);

  async function refresh() {
    try {
      const fresh = h('div', 'stack', await make());

      if (!fresh.isEqualNode(content)) content.replaceWith((content = fresh));
      stale.hidden = true;
    } catch (error) {
      fill(stale, `This is out of date: ${/** @type {Error} */ (error).message}.`);
      stale.hidden = false;
    }
  }

  repeat(pauseMs, signal, async () => element.matches(':has(:focus-visible)') || refresh());
  return { element, refresh };
}

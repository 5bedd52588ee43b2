// Making elements. Strings become text nodes, so nothing from a trace is ever parsed as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag] & {role: string}>} [properties] or just its classes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);

  Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  element.append(...flatten(children));
  return element;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flatten(child) {
  return Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : [];
}

/**
 * Replaces an element's content.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
}

/**
 * Calls `draw` whenever the element's size or the theme changes.
 * @param {Element} element
 * @param {AbortSignal} signal
 * @param {() => void} draw
 */
export function keepDrawn(element, signal, draw) {
  const observer = new ResizeObserver(() => element.clientWidth && draw());

  observer.observe(element);
  signal.addEventListener('abort', () => observer.disconnect());
  addEventListener('themechange', draw, { signal });
}

/**
 * Calls `act` when scrolling brings an element within reach.
 * @param {Element} element
 * @param {Element} scroller
 * @param {AbortSignal} signal
 * @param {() => unknown} act
 */
export function whenNear(element, scroller, signal, act) {
  const options = { root: scroller, rootMargin: '300px' };
  const observer = new IntersectionObserver((changes) => changes.some((each) => each.isIntersecting) && act(), options);

  observer.observe(element);
  signal.addEventListener('abort', () => observer.disconnect());
}

/**
 * Calls `step` again and again, with a pause before each, until it returns false or the signal fires. A step that
 * fails is tried again: the server may be restarting.
 * @param {number} pauseMs
 * @param {AbortSignal} signal
 * @param {() => Promise<boolean | void>} step
 */
export async function repeat(pauseMs, signal, step) {
  do await new Promise((resolve) => setTimeout(resolve, pauseMs));
  while (!signal.aborted && (document.hidden || (await step().catch(() => true)) !== false));
}

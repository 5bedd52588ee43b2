// What the views that paint share: sharp canvases, the theme's colours, labels and a tooltip.
import { fill, h } from './dom.js';

/** The theme's colours and fonts, as they are now. */
export function palette() {
  const style = getComputedStyle(document.documentElement);
  const read = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();

  return {
    surface: read('surface'),
    raised: read('raised'),
    line: read('line'),
    idle: read('idle'),
    text: read('text'),
    muted: read('muted'),
    accent: read('accent'),
    bad: read('bad'),
    lightness: read('fill-lightness'),
    font: `11px ${read('sans')}`,
  };
}

/** @typedef {ReturnType<typeof palette>} Palette */

/**
 * A number from 0 to 1 that is the same for the same name, and scattered for similar ones.
 * @param {string} name
 */
export function scatter(name) {
  let hash = 0;

  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ (hash >>> 15) ^ name.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 0) / 2 ** 32;
}

/**
 * Clears a canvas, and returns a pen whose units are CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 * @param {Palette} colors
 */
export function freshPen(canvas, height, colors) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));

  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = colors.font;
  pen.textBaseline = 'middle';
  return pen;
}

/**
 * Writes as much of a text as fits, if that is enough to read.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
export function fitText(pen, text, x, y, room) {
  if (room < 20) return;
  const fitting = Math.floor((text.length * room) / pen.measureText(text).width);

  if (fitting >= text.length) pen.fillText(text, x, y);
  else if (fitting > 3) pen.fillText(`${text.slice(0, fitting - 2)}…`, x, y, room);
}

/**
 * Shows what `describe` says of the point under the pointer.
 * @param {HTMLElement} element
 * @param {AbortSignal} signal
 * @param {(event: PointerEvent) => Child} describe
 */
export function addTooltip(element, signal, describe) {
  const tip = h('div', { className: 'tooltip', role: 'tooltip' });

  element.addEventListener('pointermove', (event) => {
    const content = !event.buttons && describe(event);

    if (!content) return tip.remove();
    fill(document.body.appendChild(tip), content);
    const isLow = event.clientY + tip.offsetHeight + 24 > innerHeight;

    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${event.clientY + (isLow ? -tip.offsetHeight - 8 : 16)}px`;
  });
  for (const type of ['pointerleave', 'pointerdown', 'wheel']) element.addEventListener(type, () => tip.remove());
  signal.addEventListener('abort', () => tip.remove());
}

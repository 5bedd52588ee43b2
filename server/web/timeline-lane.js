// A CPU's bins as a picture with one column for each, which is made once and then only stretched.
import { scatter } from './canvas.js';

/** @typedef {import('./canvas.js').Palette} Palette */

/** Under the tasks, a lane has a strip for its events, and a margin. */
export const LANE_FOOT = 7;
const STRIP_HEIGHT = 3;
const HUES = 72;
const SHADES = 16;

/** @type {WeakMap<CpuBins, {look: string, picture: HTMLCanvasElement}>} */
const pictures = new WeakMap();
/** @type {Map<string, number>} */
const pixels = new Map();

/**
 * @param {number} width
 * @param {number} height
 */
function blankPen(width, height) {
  const canvas = Object.assign(document.createElement('canvas'), { width, height });

  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
}

/**
 * A CSS colour as it is stored in an image.
 * @param {string} color
 */
function pixelOf(color) {
  if (!pixels.has(color)) {
    const pen = blankPen(1, 1);

    pen.fillStyle = color;
    pen.fillRect(0, 0, 1, 1);
    pixels.set(color, new Uint32Array(pen.getImageData(0, 0, 1, 1).data.buffer)[0]);
  }
  return pixels.get(color) ?? 0;
}

/**
 * Threads of one name have one colour.
 * @param {Task} task
 * @param {Palette} colors
 */
export function taskColor({ comm, tid }, { lightness }) {
  return `oklch(${lightness} 0.11 ${(Math.floor(HUES * scatter(comm ?? String(tid))) * 360) / HUES})`;
}

/**
 * A column is filled as high as the CPU was busy.
 * @param {Bins} bins
 * @param {CpuBins} lane
 * @param {number} pitch
 * @param {Palette} colors
 */
function draw({ bins: width, step, tasks, peak }, { busy, task, events }, pitch, colors) {
  const pen = blankPen(width, pitch);
  const image = pen.createImageData(width, pitch);
  const cells = new Uint32Array(image.data.buffer);
  const height = pitch - LANE_FOOT;
  const idle = pixelOf(colors.idle);
  const shades = Array.from({ length: SHADES }, (_, shade) =>
    pixelOf(`color-mix(in srgb, ${colors.accent} ${20 + (80 * shade) / (SHADES - 1)}%, ${colors.surface})`),
  );
  /** @type {number[]} */
  const taskPixels = [];

  /**
   * @param {number} bin
   * @param {number} top
   * @param {number} bottom
   * @param {number} pixel
   */
  function fillColumn(bin, top, bottom, pixel) {
    for (let y = top; y < bottom; y++) cells[y * width + bin] = pixel;
  }

  for (let bin = 0; bin < width; bin++) {
    const index = task[bin];
    const top = height - Math.ceil((height * (busy[bin] ?? step)) / step);

    if (busy[bin] != null) fillColumn(bin, 0, height, idle);
    if (index != null) fillColumn(bin, top, height, (taskPixels[index] ??= pixelOf(taskColor(tasks[index], colors))));
    if (events[bin])
      fillColumn(bin, height + 1, height + 1 + STRIP_HEIGHT, shades[Math.floor(((SHADES - 1) * events[bin]) / peak)]);
  }
  pen.putImageData(image, 0, 0);
  return pen.canvas;
}

/**
 * @param {Bins} bins
 * @param {CpuBins} lane
 * @param {number} pitch
 * @param {Palette} colors
 */
export function lanePicture(bins, lane, pitch, colors) {
  const look = `${pitch} ${colors.surface}`;
  const known = pictures.get(lane);
  const picture = known?.look === look ? known.picture : draw(bins, lane, pitch, colors);

  pictures.set(lane, { look, picture });
  return picture;
}

// Moving about a timeline with the pointer, the wheel and the keys.
import { bindKeys } from './keys.js';
import { GUTTER } from './timeline-paint.js';

/** @typedef {import('./timeline.js').Timeline} Timeline */

const CLICK_PIXELS = 3;
const LINE_PIXELS = 30;

/**
 * Over the names of the CPUs the wheel scrolls as usual.
 * @param {Timeline} timeline
 * @param {WheelEvent} event
 */
function turnWheel(timeline, event) {
  if (event.offsetX < GUTTER) return;
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS;
  const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;

  event.preventDefault();
  if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) timeline.pan((sideways * unit) / timeline.pixels);
  else timeline.zoom(Math.exp(event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.003)), timeline.timeAt(event));
}

/**
 * A drag on the lanes pans. On the axis, or with Shift, it chooses a time to zoom to.
 * @param {Timeline} timeline
 * @param {PointerEvent} press
 */
function drag(timeline, press) {
  if (press.button || press.offsetX < GUTTER) return;
  const { plot } = timeline;
  const start = timeline.timeAt(press);
  const chooses = press.shiftKey || press.target === timeline.head;
  const release = new AbortController();
  let hasMoved = false;

  plot.setPointerCapture(press.pointerId);
  plot.addEventListener(
    'pointermove',
    (event) => {
      const time = timeline.timeAt(event);
      const { from, to } = timeline.view;

      hasMoved ||= Math.abs(event.clientX - press.clientX) > CLICK_PIXELS;
      if (hasMoved && chooses) timeline.shade({ from: Math.min(start, time), to: Math.max(start, time) });
      else if (hasMoved) timeline.pan((start - time) / (to - from));
    },
    release,
  );
  plot.addEventListener(
    'pointerup',
    () => {
      if (!hasMoved) timeline.point(start);
      else if (timeline.choice) timeline.show(timeline.choice);
    },
    release,
  );
  plot.addEventListener(
    'lostpointercapture',
    () => {
      release.abort();
      timeline.shade(undefined);
    },
    release,
  );
}

/**
 * @param {Timeline} timeline
 * @param {AbortSignal} signal
 */
export function addGestures(timeline, signal) {
  const zoomIn = () => timeline.zoom(1 / 2);
  const zoomOut = () => timeline.zoom(2);
  const left = () => timeline.pan(-1 / 8);
  const right = () => timeline.pan(1 / 8);

  timeline.plot.addEventListener('wheel', (event) => turnWheel(timeline, event), { passive: false });
  timeline.plot.addEventListener('pointerdown', (event) => drag(timeline, event));
  bindKeys(
    {
      w: zoomIn,
      '+': zoomIn,
      '=': zoomIn,
      s: zoomOut,
      '-': zoomOut,
      0: () => timeline.showAll(),
      a: left,
      ArrowLeft: left,
      d: right,
      ArrowRight: right,
    },
    signal,
  );
}

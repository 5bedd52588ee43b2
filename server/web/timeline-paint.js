// Painting a timeline: an axis and the density of events, over a lane for each CPU.
import { fitText, freshPen, palette } from './canvas.js';
import { seconds } from './format.js';
import { laneOf, placed } from './timeline-data.js';
import { LANE_FOOT, lanePicture, taskColor } from './timeline-lane.js';

export const GUTTER = 64;
const AXIS_HEIGHT = 26;
const HEAD_HEIGHT = 72;
const NARROWEST_RUN = 8;

/**
 * @typedef {object} Scene
 * @property {import('./timeline-data.js').TimelineData} data
 * @property {Span} view
 * @property {{top: number, height: number}} port the part of the lanes that is scrolled into sight
 * @property {Span | undefined} shaded what is being chosen, or what a link points to
 * @property {number | undefined} cursor
 */

/** @param {number} laneCount */
export function laneHeight(laneCount) {
  return Math.max(20, Math.min(52, Math.floor(300 / laneCount)));
}

/** @param {Task} task */
export function taskName({ comm, tid }) {
  return comm == null ? `task ${tid}` : `${comm} ${tid}`;
}

/**
 * 1, 2 or 5 times a power of ten.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));

  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * @param {Span} span
 * @param {Span} bounds
 */
function clipped({ from, to }, bounds) {
  return { from: Math.max(from, bounds.from), to: Math.min(to, bounds.to) };
}

class Painter {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} height
   * @param {Scene} scene
   */
  constructor(canvas, height, scene) {
    this.scene = scene;
    this.colors = palette();
    this.pen = freshPen(canvas, height, this.colors);
    this.width = canvas.clientWidth;
    this.height = height;
  }

  /**
   * Within the plot, however far outside the view the time is.
   * @param {number} time
   */
  x(time) {
    const { from, to } = this.scene.view;

    return Math.round(GUTTER + (this.width - GUTTER) * Math.max(0, Math.min(1, (time - from) / (to - from))));
  }

  /**
   * @param {string} color
   * @param {Span} span
   * @param {number} top
   * @param {number} height
   * @param {number} [alpha]
   */
  box(color, { from, to }, top, height, alpha = 1) {
    if (to < this.scene.view.from || from > this.scene.view.to) return;
    this.pen.fillStyle = color;
    this.pen.globalAlpha = alpha;
    this.pen.fillRect(this.x(from), top, Math.max(1, this.x(to) - this.x(from)), height);
    this.pen.globalAlpha = 1;
  }

  /**
   * @param {string} text
   * @param {number} middle
   */
  label(text, middle) {
    this.pen.fillStyle = this.colors.muted;
    this.pen.fillText(text, 10, middle, GUTTER - 14);
  }

  /**
   * @param {Bins} bins
   * @param {(bin: number, span: Span) => void} paint
   */
  eachBinInView({ from, step, bins }, paint) {
    const { view } = this.scene;
    const end = Math.min(bins, Math.ceil((view.to - from) / step));

    for (let bin = Math.max(0, Math.floor((view.from - from) / step)); bin < end; bin++) {
      paint(bin, { from: from + bin * step, to: from + (bin + 1) * step });
    }
  }

  /**
   * The most events a nanosecond of any bin in view.
   * @param {Bins} bins
   */
  peakRate(bins) {
    let peak = 1;

    this.eachBinInView(bins, (bin) => {
      peak = Math.max(peak, bins.totals[bin]);
    });
    return peak / bins.step;
  }

  axis() {
    const { view, data } = this.scene;
    const { pen, colors } = this;
    const origin = BigInt(data.origin);
    const spacing = pen.measureText(seconds(origin)).width + 30;
    const step = roundStep(((view.to - view.from) * spacing) / (this.width - GUTTER));
    const idleDigits = Math.floor(Math.log10(step));
    const from = Math.floor(view.from);
    const along = (/** @type {number} */ time) => view.from + (time / data.length) * (view.to - view.from);

    this.label('seconds', 15);
    for (let time = from - Number((origin + BigInt(from)) % BigInt(step)); time < view.to; time += step) {
      if (time < view.from) continue;
      const text = seconds(origin + BigInt(time));

      this.box(colors.line, { from: time, to: time }, 8, AXIS_HEIGHT - 10);
      pen.fillStyle = colors.muted;
      if (this.x(time) + spacing / 2 < this.width) {
        pen.fillText(text.slice(0, text.length - (idleDigits < 9 ? idleDigits : 10)), this.x(time) + 4, 15);
      }
    }
    if (view.to - view.from < data.length) {
      this.box(colors.raised, view, 0, 4);
      this.box(colors.accent, { from: along(view.from), to: along(view.to) }, 0, 4);
    }
  }

  /** Rates, so that coarse and fine bins share a scale. */
  density() {
    const { layers } = this.scene.data;
    const room = HEAD_HEIGHT - AXIS_HEIGHT - 4;
    const peakRate = Math.max(...layers.map(this.peakRate, this));

    this.label('events', AXIS_HEIGHT + room / 2);
    if (!layers.length) this.pen.fillText('Counting…', GUTTER + 4, AXIS_HEIGHT + room / 2);
    for (const bins of layers) {
      this.box(this.colors.surface, bins, AXIS_HEIGHT, room);
      this.eachBinInView(bins, (bin, span) => {
        const height = Math.ceil((room * bins.totals[bin]) / bins.step / peakRate);

        this.box(this.colors.accent, span, AXIS_HEIGHT + room - height, height);
      });
      this.gaps(bins, bins.gaps, AXIS_HEIGHT, room);
    }
  }

  /**
   * @param {Bins} bins
   * @param {HTMLCanvasElement} picture with a column for each bin
   * @param {number} top
   */
  stretch(bins, picture, top) {
    const { from, to } = clipped(bins, this.scene.view);
    const { height } = picture;

    if (from >= to) return;
    this.pen.imageSmoothingEnabled = false;
    this.pen.drawImage(
      picture,
      (from - bins.from) / bins.step,
      0,
      (to - from) / bins.step,
      height,
      this.x(from),
      top,
      this.x(to) - this.x(from),
      height,
    );
  }

  /**
   * Those that are wide enough get their exact ends, and a name.
   * @param {Bins} bins
   * @param {CpuBins} lane
   * @param {number} top
   * @param {number} height
   */
  runs(bins, { runs }, top, height) {
    for (const run of runs) {
      const { from, to } = placed(bins, run);
      const span = clipped({ from, to }, bins);
      const task = bins.tasks[run.task];
      const room = this.x(span.to) - this.x(span.from);

      if (room < NARROWEST_RUN) continue;
      this.box(taskColor(task, this.colors), span, top, height);
      this.box(this.colors.surface, { from, to: from }, top, height);
      this.pen.fillStyle = this.colors.text;
      fitText(this.pen, taskName(task), this.x(span.from) + 5, top + height / 2 + 1, room - 8);
    }
  }

  /**
   * Fine bins hide coarse ones, unless they met no switch of this CPU and so cannot tell what ran.
   * @param {number | null} cpu
   * @param {number} top
   * @param {number} pitch
   */
  lane(cpu, top, pitch) {
    const height = pitch - LANE_FOOT;

    this.label(cpu == null ? 'any CPU' : `CPU ${cpu}`, top + height / 2 + 1);
    for (const bins of this.scene.data.layers) {
      const lane = laneOf(bins, cpu);
      const shown = bins.has_switches && !lane?.busy.some((ns) => ns != null) ? height : 0;

      this.box(this.colors.surface, bins, top + shown, pitch - shown);
      if (lane) this.stretch(bins, lanePicture(bins, lane, pitch, this.colors), top);
      if (lane) this.runs(bins, lane, top, height);
      this.gaps(
        bins,
        bins.gaps.filter((gap) => gap.cpu == null || gap.cpu === cpu),
        top,
        height,
      );
    }
  }

  /**
   * @param {Bins} bins
   * @param {OpenSpan[]} gaps
   * @param {number} top
   * @param {number} height
   */
  gaps(bins, gaps, top, height) {
    for (const gap of gaps) {
      const span = clipped(placed(bins, gap), bins);

      this.box(this.colors.bad, span, top, height, 0.3);
      this.box(this.colors.bad, span, top, 2);
    }
  }

  markers() {
    const { shaded, cursor } = this.scene;

    if (shaded) {
      this.box(this.colors.accent, shaded, 0, this.height, 0.16);
      for (const time of [shaded.from, shaded.to])
        this.box(this.colors.accent, { from: time, to: time }, 0, this.height);
    }
    if (cursor != null) this.box(this.colors.text, { from: cursor, to: cursor }, 0, this.height);
  }
}

/**
 * @param {HTMLCanvasElement} head
 * @param {HTMLCanvasElement} body
 * @param {Scene} scene
 */
export function paintTimeline(head, body, scene) {
  if (head.clientWidth <= GUTTER) return; // as when it is hidden: the axis would have no room between its ticks
  const { port } = scene;
  const { cpus } = scene.data;
  const pitch = laneHeight(cpus.length);
  const height = cpus.length * pitch + 4;
  const lanes = new Painter(body, height, scene);
  const top = new Painter(head, HEAD_HEIGHT, scene);

  top.axis();
  top.density();
  top.markers();
  for (let row = Math.floor(port.top / pitch); row < cpus.length && row * pitch < port.top + port.height; row++) {
    lanes.lane(cpus[row], row * pitch, pitch);
  }
  lanes.markers();
}

// A flame graph that zooms and searches, plain or differential. It hangs from its root, so that it can be scrolled.
import { addTooltip, scatter } from './canvas.js';
import { fill, h } from './dom.js';
import { buildTree, frameAt, lineage, matchingWeight, pathOf } from './flame-tree.js';
import { duration, grouped, percent } from './format.js';
import { rowsOf, tableOf } from './report.js';
import { note } from './route.js';
import { button, textInput } from './widgets.js';

/** @typedef {import('./flame-tree.js').Frame} Frame */

const ROW_PIXELS = 18;
const NARROWEST = 1 / 1000;
const NARROWEST_NAMED = 1 / 50;

export class FlameGraph {
  /**
   * @param {Visit} visit
   * @param {ReportAnswer} profile
   * @param {ReportAnswer} [base]
   */
  constructor({ params, signal }, profile, base) {
    this.total = rowsOf(tableOf(profile, 'total'))[0];
    this.isDifferential = Boolean(base);
    this.root = buildTree(profile, base);
    this.top = frameAt(this.root, params.zoom ?? '');
    /** @type {Map<Element, Frame>} */
    this.shown = new Map();
    this.search = textInput('find', params, {
      type: 'search',
      placeholder: 'Find a function',
      ariaLabel: 'Find a function',
    });
    this.found = h('span', { className: 'muted', role: 'status' });
    this.reset = button('Zoom out', () => this.zoom(this.root));
    this.frames = h('div', 'flames');
    this.element = h(
      'section',
      'card',
      h('div', 'flame-bar', this.caption(), this.found, this.search, this.reset),
      h('div', 'flame-port', this.frames),
    );

    this.search.oninput = () => this.find(this.search.value);
    this.frames.onkeydown = (event) => this.walk(event);
    addTooltip(this.frames, signal, ({ target }) => this.describe(this.shown.get(/** @type {Element} */ (target))));
    this.draw();
  }

  caption() {
    return h(
      'h2',
      {},
      `${this.total.event}: ${this.amount(this.root.weight)} `,
      this.isDifferential &&
        h(
          'span',
          'muted',
          '· ',
          h('span', 'bad', 'a greater share than in the base'),
          ' · ',
          h('span', 'accent', 'a smaller one'),
        ),
    );
  }

  /** @param {number} weight */
  amount(weight) {
    return this.total.unit === 'nanoseconds' ? duration(weight) : `${grouped(weight)} ${this.total.unit}`;
  }

  /** @param {Frame | undefined} frame */
  describe(frame) {
    const { root } = this;

    return (
      frame && [
        h('strong', {}, frame.name),
        h('div', {}, `${this.amount(frame.weight)}, ${percent(frame.weight / root.weight)} of all`),
        this.isDifferential && h('div', 'muted', `${percent(frame.base / root.base || 0)} in the base`),
      ]
    );
  }

  /** The frames that are wide enough to see, each with its place. */
  layOut() {
    const line = lineage(this.top);
    const { weight: whole } = this.top;
    const places = line.map((frame, depth) => ({ frame, depth, left: 0, width: 1 }));

    for (let index = line.length - 1; index < places.length; index++) {
      const { frame, depth } = places[index];
      let { left } = places[index];

      for (const child of [...frame.children.values()].sort((one, other) => (one.name < other.name ? -1 : 1))) {
        const width = child.weight / whole;

        if (width >= NARROWEST) places.push({ frame: child, depth: depth + 1, left, width });
        left += width;
      }
    }
    return places;
  }

  /**
   * Shares are compared, since two profiles seldom cover the same time.
   * @param {Frame} frame
   */
  colorOf({ name, weight, base }) {
    if (!this.isDifferential) return `oklch(var(--fill-lightness) 0.11 ${25 + 65 * scatter(name)})`;
    const share = weight / this.root.weight;
    const before = base / this.root.base || 0;
    const change = (share - before) / Math.max(share, before);

    return `color-mix(in srgb, var(${change > 0 ? '--bad' : '--accent'}) ${55 * Math.abs(change)}%, var(--line))`;
  }

  draw() {
    const places = this.layOut();
    const topDepth = lineage(this.top).length - 1;

    this.shown = new Map(
      places.map(({ frame, depth, left, width }) => {
        const box = h('button', { tabIndex: frame === this.top ? 0 : -1, onclick: () => this.zoom(frame) }, frame.name);

        box.classList.toggle('above', depth < topDepth);
        box.classList.toggle('narrow', width < NARROWEST_NAMED);
        Object.assign(box.style, { top: `${depth * ROW_PIXELS}px`, left: `${100 * left}%`, width: `${100 * width}%` });
        box.style.setProperty('--fill', this.colorOf(frame));
        return [box, frame];
      }),
    );
    fill(this.frames, [...this.shown.keys()]);
    this.frames.style.height = `${(places[places.length - 1].depth + 1) * ROW_PIXELS}px`;
    this.reset.disabled = this.top === this.root;
    this.highlight();
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.top = frame;
    note({ zoom: pathOf(frame) });
    this.draw();
    this.focus(frame);
  }

  /** @param {Frame | undefined} wanted */
  focus(wanted) {
    for (const [box, frame] of this.shown) if (frame === wanted) /** @type {HTMLElement} */ (box).focus();
  }

  /** @param {string} text */
  find(text) {
    this.search.value = text;
    note({ find: text });
    this.highlight();
  }

  highlight() {
    const text = this.search.value.trim().toLowerCase();
    const { root } = this;
    const matches = (/** @type {Frame} */ frame) =>
      text !== '' && frame !== root && frame.name.toLowerCase().includes(text);

    for (const [box, frame] of this.shown) box.classList.toggle('match', matches(frame));
    this.found.textContent = text && `${percent(matchingWeight(root, matches) / root.weight)} matches`;
  }

  /** @param {KeyboardEvent} event */
  walk(event) {
    const box = /** @type {Element} */ (event.target);
    const frame = this.shown.get(box);
    const children = [...this.shown.values()].filter(({ parent }) => parent === frame);
    const next = {
      ArrowUp: frame?.parent,
      ArrowDown: children.sort((one, other) => other.weight - one.weight)[0],
      ArrowLeft: this.shown.get(box.previousElementSibling ?? box),
      ArrowRight: this.shown.get(box.nextElementSibling ?? box),
    }[event.key];

    if (event.key === 'Escape') this.zoom(this.root);
    if (next) event.preventDefault();
    this.focus(next);
  }
}

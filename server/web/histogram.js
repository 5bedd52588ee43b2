// Durations in bars between powers of two. Each bar is a link.
import { h } from './dom.js';
import { duration, grouped } from './format.js';

/** @typedef {{from: number, to: number, count: number}} Bucket */

/**
 * An answer may leave out the empty buckets.
 * @param {Bucket[]} buckets
 */
function withGaps(buckets) {
  return buckets.flatMap((bucket, index) => {
    const empties = [];

    for (let from = index ? buckets[index - 1].to + 1 : Infinity; from < bucket.from; from *= 2) {
      empties.push({ from, to: 2 * from - 1, count: 0 });
    }
    return [...empties, bucket];
  });
}

/**
 * A bar with any count is high enough to see: the rare ones are those that matter.
 * @param {Bucket[]} buckets
 * @param {(bucket: Bucket) => string} linkTo
 * @param {number} [chosenTo]
 */
export function histogram(buckets, linkTo, chosenTo) {
  const peak = Math.max(...buckets.map(({ count }) => count));

  return h(
    'div',
    'histogram',
    withGaps(buckets).map((bucket) => {
      const { from, to, count } = bucket;
      const column = h('span', 'column');
      const parts = [
        h('span', 'plot', count > 0 && [h('span', {}, grouped(count)), column]),
        h('span', 'muted', duration(from)),
      ];

      column.style.height = `max(3px, ${(85 * count) / peak}%)`;
      if (!count) return h('span', {}, parts);
      return h(
        'a',
        {
          href: linkTo(bucket),
          title: `${grouped(count)} from ${duration(from)} to ${duration(to + 1)}`,
          ariaCurrent: to === chosenTo ? 'true' : null,
        },
        parts,
      );
    }),
  );
}

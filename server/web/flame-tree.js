// Stacks merged into a tree.
import { rowsOf, tableOf } from './report.js';

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {Frame | undefined} parent
 * @property {Map<string, Frame>} children
 * @property {number} weight
 * @property {number} base its weight in the profile that this one is compared with
 */

/**
 * @param {string} name
 * @param {Frame} [parent]
 * @returns {Frame}
 */
function newFrame(name, parent) {
  return { name, parent, children: new Map(), weight: 0, base: 0 };
}

/**
 * @param {Frame} root
 * @param {ReportAnswer} profile
 * @param {'weight' | 'base'} side
 */
function addStacks(root, profile, side) {
  for (const { stack, weight } of rowsOf(tableOf(profile, 'stacks'))) {
    let frame = root;

    root[side] += Number(weight);
    for (const name of stack.split(';')) {
      const child = frame.children.get(name) ?? newFrame(name, frame);

      frame.children.set(name, child);
      child[side] += Number(weight);
      frame = child;
    }
  }
}

/**
 * @param {ReportAnswer} profile
 * @param {ReportAnswer} [base]
 */
export function buildTree(profile, base) {
  const root = newFrame('all');

  addStacks(root, profile, 'weight');
  if (base) addStacks(root, base, 'base');
  return root;
}

/**
 * From the root to the frame.
 * @param {Frame} frame
 * @returns {Frame[]}
 */
export function lineage(frame) {
  return frame.parent ? [...lineage(frame.parent), frame] : [frame];
}

/**
 * As in a folded stack.
 * @param {Frame} frame
 */
export function pathOf(frame) {
  return lineage(frame)
    .slice(1)
    .map(({ name }) => name)
    .join(';');
}

/**
 * The frame at a path, or the last on the way there that has any weight.
 * @param {Frame} root
 * @param {string} path
 */
export function frameAt(root, path) {
  let frame = root;

  for (const name of path.split(';')) {
    const child = frame.children.get(name);

    if (!child?.weight) break;
    frame = child;
  }
  return frame;
}

/**
 * The weight of the stacks that have a matching frame. Each counts once.
 * @param {Frame} frame
 * @param {(frame: Frame) => boolean} matches
 * @returns {number}
 */
export function matchingWeight(frame, matches) {
  if (matches(frame)) return frame.weight;
  return [...frame.children.values()].reduce((sum, child) => sum + matchingWeight(child, matches), 0);
}

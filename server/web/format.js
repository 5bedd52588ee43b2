// Numbers, times and values as people read them.

/** @type {[string, number][]} */
const TIME_UNITS = [
  ['d', 86400e9],
  ['h', 3600e9],
  ['min', 60e9],
  ['s', 1e9],
  ['ms', 1e6],
  ['µs', 1e3],
  ['ns', 1],
];
/** @type {[string, number][]} */
const SIZE_UNITS = [
  ['GiB', 2 ** 30],
  ['MiB', 2 ** 20],
  ['KiB', 2 ** 10],
  ['B', 1],
];

/**
 * To three digits, in the largest unit of which that makes at least one.
 * @param {number} amount
 * @param {[string, number][]} units
 */
function inUnits(amount, units) {
  const [name, size] = units.find((unit) => Math.abs(amount) >= 0.9995 * unit[1]) ?? units[units.length - 1];

  return `${Number((amount / size).toPrecision(3))} ${name}`;
}

/**
 * "1.25 ms"
 * @param {Integer} ns
 */
export function duration(ns) {
  return inUnits(Number(ns), TIME_UNITS);
}

/**
 * "3.5 MiB"
 * @param {Integer} bytes
 */
export function byteSize(bytes) {
  return inUnits(Number(bytes), SIZE_UNITS);
}

/**
 * "1,234,567"
 * @param {Integer} number
 */
export function grouped(number) {
  return number.toLocaleString('en');
}

/**
 * "1 event", "2 events"
 * @param {Integer} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * "12.5%"
 * @param {number} fraction
 */
export function percent(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

/**
 * "12.000000345", exactly, as the tracers print a timestamp.
 * @param {Integer} ns
 */
export function seconds(ns) {
  const digits = String(ns < 0 ? -ns : ns).padStart(10, '0');

  return `${ns < 0 ? '-' : ''}${digits.slice(0, -9)}.${digits.slice(-9)}`;
}

/**
 * The nanoseconds from one timestamp to another.
 * @param {Integer} from
 * @param {Integer} to
 */
export function between(from, to) {
  return Number(BigInt(to) - BigInt(from));
}

/**
 * A timestamp so many nanoseconds later, for a URL or a request.
 * @param {Integer} ts
 * @param {number} ns
 */
export function later(ts, ns) {
  return String(BigInt(ts) + BigInt(Math.round(ns)));
}

/**
 * "5 min ago"
 * @param {string} time in RFC 3339
 */
export function ago(time) {
  const ns = (Date.now() - Date.parse(time)) * 1e6;
  const [name, size] = TIME_UNITS.find((unit) => ns >= unit[1]) ?? ['', 0];

  return ns < 5e9 ? 'just now' : `${Math.floor(ns / size)} ${name} ago`;
}

/**
 * Any value on one line, with no quotes.
 * @param {Json | undefined} value
 * @returns {string}
 */
export function plain(value) {
  if (Array.isArray(value)) return `[${value.map(plain).join(', ')}]`;
  if (value && typeof value === 'object') {
    return `{${Object.entries(value)
      .map(([key, member]) => `${key}=${plain(member)}`)
      .join(' ')}}`;
  }
  return String(value ?? '');
}

/**
 * A message of the API's as a sentence.
 * @param {string} message
 */
export function sentence(message) {
  return message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/[^.?]$/, '$&.');
}

// Calls to the server's public API.
import { queryString } from './route.js';
import { savedToken, signOut } from './session.js';

/**
 * @typedef {object} Call
 * @property {Params} [params]
 * @property {object} [body]
 * @property {AbortSignal} [signal]
 * @property {string} [token] instead of the saved one
 */

export const UNREACHABLE = 'the server cannot be reached';

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} body which may be a proxy's and not the API's own
   */
  constructor(status, body) {
    super(body.startsWith('{"error"') ? JSON.parse(body).error.message : `the server answered ${status}`);
    this.status = status;
  }
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
function keepExact(_key, value, context) {
  if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (!context) throw new Error('this browser is too old to read 64-bit numbers exactly');
  return /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

/**
 * As JSON.parse(), but an integer beyond 53 bits is a bigint.
 * @param {string} text
 */
export function parseExactly(text) {
  return JSON.parse(text, /\d{16}/.test(text) ? keepExact : undefined);
}

/**
 * @param {string} path
 * @param {Params} [params]
 */
export function apiUrl(path, params = {}) {
  return `v1/${path}${queryString(params)}`;
}

/**
 * The response, once its headers are in. An error's status is thrown as an ApiError.
 * @param {string} method
 * @param {string} path after /v1/
 * @param {Call} [options]
 */
export async function request(method, path, options = {}) {
  const { params, body, signal, token } = options;
  const headers = { Authorization: `Bearer ${token ?? savedToken()}` };
  const response = await fetch(apiUrl(path, params), {
    method,
    headers,
    body: body && JSON.stringify(body),
    signal,
  }).catch((error) => Promise.reject(signal?.aborted ? error : new Error(UNREACHABLE)));

  if (response.status === 401 && !token) signOut();
  if (!response.ok) throw new ApiError(response.status, await response.text());
  return response;
}

/**
 * @param {string} path
 * @param {Params} params
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function get(path, params, signal) {
  return parseExactly(await (await request('GET', path, { params, signal })).text());
}

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function post(path, body, signal) {
  return parseExactly(await (await request('POST', path, { body, signal })).text());
}

/**
 * A response's body as it arrives.
 * @param {Response} response
 */
export async function* chunksOf(response) {
  const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
  const next = () => reader.read().catch(() => Promise.reject(new Error('the connection broke off')));

  for (let piece = await next(); !piece.done; piece = await next()) yield piece.value;
}

/**
 * The loss that a streamed answer reports.
 * @param {Response} response
 * @returns {Loss[]}
 */
export function lossInHeaders(response) {
  return parseExactly(response.headers.get('Tracewell-Loss') ?? '[]');
}

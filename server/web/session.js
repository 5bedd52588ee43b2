// The token. It is never in a URL or a cookie, so neither a link nor another site can use it.
import { reload } from './route.js';

const KEY = 'tracewell.token';

export function savedToken() {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

/**
 * @param {string} token
 * @param {boolean} outlastsTab
 */
export function signIn(token, outlastsTab) {
  (outlastsTab ? localStorage : sessionStorage).setItem(KEY, token);
  reload();
}

export function signOut() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  reload();
}

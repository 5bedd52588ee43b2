// The address bar. All that a view shows follows from "#/PATH?PARAMS", so any view can be shared.

/** @param {Params} params */
export function queryString(params) {
  const query = new URLSearchParams();

  for (const [name, value] of Object.entries(params)) if (value) query.set(name, value);
  return String(query) && `?${query}`;
}

/** @returns {{path: string[], params: Params}} */
export function currentRoute() {
  const [path, ...query] = location.hash.slice(1).split('?');

  return { path: path.split('/').filter(Boolean), params: Object.fromEntries(new URLSearchParams(query.join('?'))) };
}

/**
 * @param {string[]} path
 * @param {Params} [params]
 */
export function link(path, params = {}) {
  return `#/${path.join('/')}${queryString(params)}`;
}

/**
 * A link to this view with some parameters changed.
 * @param {Params} changes
 */
export function linkHere(changes) {
  const { path, params } = currentRoute();

  return link(path, { ...params, ...changes });
}

/** Draws the view afresh. */
export function reload() {
  dispatchEvent(new Event('hashchange'));
}

/**
 * Goes to this view with some parameters changed.
 * @param {Params} changes
 */
export function go(changes) {
  const target = linkHere(changes);

  if (target !== location.hash) history.pushState(null, '', target);
  reload();
}

/**
 * Records what the view already shows, and tells its other parts with a "routenoted" event.
 * @param {Params} changes
 */
export function note(changes) {
  history.replaceState(null, '', linkHere(changes));
  dispatchEvent(new Event('routenoted'));
}

/** The parameters that choose a trace's events, and that follow the user from tab to tab. */
export function currentScope() {
  const { type, where, from, to } = currentRoute().params;

  return { type, where, from, to };
}

// Asking for a token. The address stays, so a shared link opens once the user is in.
import { ApiError, request } from './api.js';
import { h } from './dom.js';
import { signIn } from './session.js';
import { checkbox, form, labelled, submitButton } from './widgets.js';

/** @param {string} token */
async function check(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error('that is not a token: it has spaces or unusual characters');
  await request('GET', 'traces', { params: { limit: '1' }, token }).catch((error) => {
    if (!(error instanceof ApiError && error.status === 403)) throw error; // it may do other things than read
  });
}

export function signInView() {
  /** @param {Params} values */
  const submit = ({ token = '', stay }) => check(token).then(() => signIn(token, Boolean(stay)));

  return form(
    submit,
    'card sign-in',
    h('h1', {}, 'Sign in'),
    h(
      'p',
      'muted',
      'Paste a token. A new server keeps its first in ',
      h('code', {}, 'admin.token'),
      ', in its data directory.',
    ),
    labelled('Token', h('input', { name: 'token', type: 'password', required: true, autofocus: true })),
    checkbox('stay', 'Stay signed in on this browser'),
    submitButton('Sign in'),
  );
}

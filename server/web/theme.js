// Light and dark: the system's choice, until the user makes another.

const KEY = 'tracewell.theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const root = document.documentElement;

function systemTheme() {
  return systemIsDark.matches ? 'dark' : 'light';
}

export function applyTheme() {
  root.dataset.theme = localStorage.getItem(KEY) ?? systemTheme();
  dispatchEvent(new Event('themechange'));
}

export function switchTheme() {
  const theme = root.dataset.theme === 'dark' ? 'light' : 'dark';

  if (theme === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, theme);
  applyTheme();
}

systemIsDark.addEventListener('change', applyTheme);

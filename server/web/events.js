// The events tab.
import { EventTable } from './event-table.js';
import { go } from './route.js';
import { scopeBar } from './scope-bar.js';
import { isGrowing } from './trace-facts.js';
import { button } from './widgets.js';

/** @param {TraceVisit} visit */
export function eventsTab(visit) {
  const events = new EventTable(visit);
  const canFollow = isGrowing(visit.trace);
  const follows = canFollow && Boolean(visit.params.follow);
  const toggle = follows
    ? button('Pause', () => go({ follow: '', at: events.firstInSight() }))
    : button('Follow', () => go({ follow: '1', from: '', to: '', at: '' }), { className: 'primary' });

  if (follows) events.follow();
  else events.list();
  return [scopeBar(visit, canFollow && toggle), events.element];
}

// The shapes that the page's modules share. docs/api.md describes the API's.

/** A bigint where a number would not be exact. */
type Integer = number | bigint;
type Json = null | boolean | Integer | string | Json[] | { [key: string]: Json };

/** What goes inside an element. A string is always text. */
type Child = Node | string | false | null | undefined | Child[];

/** The query string of a view or a request. Empty values are left out. */
type Params = Record<string, string | undefined>;

/** What a view is drawn from. The signal fires when the user leaves it. */
interface Visit {
  path: string[];
  params: Params;
  signal: AbortSignal;
}

interface TraceVisit extends Visit {
  /** Kept up to date while the trace grows; each change is a "change" event of `updates`. */
  trace: Trace;
  updates: EventTarget;
}

interface Loss {
  cause: string;
  stream: string | null;
  from: Integer | null;
  to: Integer | null;
  count: Integer | null;
  detail?: string;
  trace?: string;
}

/** What an answer says of its own completeness. */
interface Caveats {
  loss?: Loss[];
  skipped?: { trace: string; reason: string }[];
}

interface Trace {
  id: string;
  name: string | null;
  labels: Record<string, string>;
  host: string | null;
  format: string | null;
  state: 'live' | 'interrupted' | 'indexing' | 'ready' | 'failed';
  error?: string;
  created: string;
  pinned: boolean;
  byte_order: string | null;
  word_size: number | null;
  clock: string | null;
  events: number;
  start: Integer | null;
  end: Integer | null;
  start_time?: string;
  loss: Loss[];
  recorder: Record<string, Json>;
}

interface EventType {
  name: string;
  count: number;
  columns: Record<string, string>;
  format: string;
}

interface TraceEvent {
  ts?: Integer;
  time?: string;
  type: string;
  cpu?: number;
  task?: { pid?: number; tid?: number; comm?: string };
  fields: Record<string, Json>;
  symbolic?: Record<string, Json>;
  context?: Record<string, Json>;
  stack?: { addr?: string; symbol?: string; module?: string }[];
}

interface EventPage extends Caveats {
  events: TraceEvent[];
  next: string | null;
}

interface Column<Row> {
  title: string;
  cell: (row: Row) => Child;
  className?: string;
}

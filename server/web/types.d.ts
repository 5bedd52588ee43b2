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

interface Task {
  tid: number;
  comm: string | null;
}

/** Nanoseconds from a trace's first event, which a number holds exactly for 100 days. */
interface Span {
  from: number;
  to: number;
}

/** An end is null where it is not known. */
interface OpenSpan {
  from: number | null;
  to: number | null;
}

interface CpuBins {
  cpu: number | null;
  events: number[];
  busy: (number | null)[];
  task: (number | null)[];
  runs: (OpenSpan & { task: number })[];
}

/** An answer of /v1/timeline, and where it lies. The times within it count from `from`. */
interface Bins extends Span {
  step: number;
  bins: number;
  has_switches: boolean;
  cpus: CpuBins[];
  tasks: Task[];
  gaps: (OpenSpan & { cpu: number | null })[];
  /** The events of all CPUs, by bin. */
  totals: number[];
  /** The most events of one CPU in one bin. */
  peak: number;
}

interface ReportColumn {
  name: string;
  type: string;
  key: boolean;
}

interface ReportTable {
  name: string;
  title: string;
  columns: ReportColumn[];
  rows: Json[][];
  row_count: number;
}

interface ReportAnswer extends Caveats {
  tables: ReportTable[];
  stats: { traces: number; dropped: number };
}

/** A report's row, by the names of its columns. */
type ReportRow = Record<string, any>;

interface Agent {
  name: string;
  labels: Record<string, string>;
  state: 'online' | 'offline';
  last_seen: string | null;
  kernel: string | null;
  lag_ns: Integer;
  spool_bytes: number;
  spool_max_bytes: number;
  events_per_s: number;
  clock_offset_ns: Integer | null;
  clock_error_ns: Integer | null;
}

interface Order {
  id: string;
  kind: 'record' | 'flight' | 'snapshot';
  state: 'active' | 'ended';
  name?: string;
  select?: string;
  presets?: string[];
  events?: (string | { event: string })[];
  perf?: boolean;
  duration?: string;
  keep?: string;
  reason?: string;
  created: string;
  traces: string;
  agents: { name: string; state: string; error?: string }[];
}

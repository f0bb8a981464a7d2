// The documents of docs/api.md, as far as the script reads them. Only the type checker uses this file.

type Maybe = number | null | undefined;
type Time = string;
type Unit = "ms" | "bit/s";
type Direction = "in" | "out" | null;
type Columns<Row> = { [Name in keyof Row]: Row[Name][] };
type Tick = { at: number; text: string };
type Trace = Partial<Plotly.PlotData>;

interface ChartPoint extends Record<"min" | "p5" | "p25" | "median" | "p75" | "p95" | "max" | "mean" | "loss", Maybe> {
  time: Time;
  seconds: number;
  sent: Maybe;
  unmeasured?: Maybe;
  resolution: Maybe;
}

interface Scores extends Record<"mae" | "naive_mae" | "coverage", Maybe> {
  scored: number;
}

interface Chart {
  target: string;
  direction: Direction;
  unit: Unit;
  since: Time;
  until: Time;
  points: Columns<ChartPoint>;
  error?: Scores;
}

type Band = Record<"forecast" | "lower" | "upper", Maybe>;

interface Forecast {
  interval_seconds: number;
  forecasts: (Band & { time: Time })[];
  error?: Scores;
  history_hours?: number;
  warming_up?: boolean;
  coarse?: boolean;
  peak?: Band & { time: Time; utilisation: Maybe; timing: string };
  worst?: { start: Time; end: Time }[];
  reason?: string;
}

interface Heatmap {
  unit: Unit;
  direction: Direction;
  days: string[];
  hours: string[];
  mean: Maybe[][];
  p50?: Maybe[][];
  loss?: Maybe[][];
}

interface Incident {
  id: string;
  kind: string;
  targets: string[];
  start: Time;
  end: Time | null;
  summary: string;
  members?: { target: string; direction: Direction; kind: string; start: Time; end: Time | null }[];
}

type Labels = Record<string, string>;
type Measures = "actual" | "recent" | "usual" | "jitter" | "loss" | "speed";

interface Standing extends Band, Record<Measures, Maybe> {
  id: number;
  target: string;
  direction: Direction;
  labels: number;
  state: string;
  since: Time | null;
  problem: string | null;
  silenced_until: Time | null;
  loss_reason: string | null;
}

interface Described extends Omit<Standing, "labels"> {
  labels: Labels;
  unit: Unit;
  address: string | null;
  connect: Maybe;
  tls: Maybe;
  interval_seconds: number;
  window_seconds: Maybe;
  samples: Maybe;
  first: Time | null;
  last: Time | null;
}

interface Sparkline extends Pick<Chart, "since" | "until" | "points"> {
  id: number;
}

type HostFigures = "sent" | "loss" | "outages" | "down_seconds" | "availability" | "p50" | "p95" | "p99" | "max";
type LinkFigures = "speed" | "volume_bytes" | "mean" | "peak";

interface Figures extends Record<HostFigures | LinkFigures | "unmeasured", Maybe> {
  target: string;
  direction?: Direction;
  measured_seconds: number;
  unknown_seconds: number;
  coarse: Record<"seconds" | "mean" | "loss" | "peak" | "silent_seconds", Maybe> | null;
  approximate?: Record<"p95" | "resolution" | "seconds", number> | null;
}

interface Capacity
  extends Record<
    "speed" | "p95" | "p95_seconds" | "growth_per_year" | "threshold" | "busiest_hour" | "last_week",
    Maybe
  > {
  target: string;
  direction: Direction;
  full: { expected: Time; earliest: Time; latest: Time | null } | null;
  state: string;
  reason: string;
}

interface Growth extends Capacity {
  weeks: Columns<{ time: Time; busiest_hour: Maybe }>;
}

type Counts = "late_ticks" | "local_drops" | "store_dropped" | "export_backlog" | "export_rejected" | "export_dropped";

interface HealthFigures extends Record<Counts | "stalled" | "cpu_seconds" | "memory_bytes", number> {
  time: Time;
}

interface Health extends Record<"version" | "store" | "probe" | "shard" | "model" | "timezone", string | null> {
  now: Time;
  daemon: "running" | "stopped" | "never";
  retention_seconds: Maybe;
  max_size: Maybe;
  store_bytes: Maybe;
  last_sample: Time | null;
  history_end: Time | null;
  states: Record<string, number>;
  faults: string[];
  problems: { text: string; blocking: boolean; targets: string[] }[];
  figures: HealthFigures | null;
}

interface Hop {
  ttl: number;
  address: string | null;
  rtt_ms: Maybe;
  usual_ms: Maybe;
  loss: number;
  sent: number;
}

interface TracedPath {
  target: string;
  time: Time;
  hops: Hop[];
  suspect: Maybe;
  summary: string;
  changes: { time: Time; summary: string }[];
}

/** What each path under api/ gives. */
interface Answers {
  overview: { label_sets: Labels[]; series: Columns<Standing> };
  sparklines: { sparklines: Sparkline[] };
  target: { series: Described[] };
  chart: Chart;
  forecast: Forecast;
  figures: { targets: Figures[]; interfaces: Figures[] };
  heatmap: Heatmap;
  path: { path: TracedPath | null };
  incidents: { incidents: Incident[]; total: number };
  capacity: { targets: Capacity[] };
  growth: Growth;
  health: Health;
}

/** An answer that is under `maxAge` ms old is used again. */
type Ask = <Path extends keyof Answers>(
  path: Path,
  values?: import("./route.js").Values,
  maxAge?: number,
) => Promise<Answers[Path]>;

interface View {
  title: string;
  parts: Node[];
  /** It fetches and shows what the address names, and gives the ms until it should do so again. */
  refresh(ask: Ask, health: Health): Promise<number>;
}

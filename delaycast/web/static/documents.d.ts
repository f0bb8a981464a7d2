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
  peak?: Band & { time: Time; utilisation: Maybe };
  reason?: string;
}

interface Heatmap {
  unit: Unit;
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

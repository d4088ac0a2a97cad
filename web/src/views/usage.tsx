// The bill: GPU-hours held and used, and what they cost.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { within } from "../api";
import { bytes, decimal, dollars, known, productName } from "../format";
import { useLive } from "../live";
import { Plot } from "../parts/plot";
import { Empty, Loaded, Meter } from "../parts/status";
import { Table } from "../parts/table";
import type { Sums, Usage } from "../types";
import { Alarms, UseNow } from "./use-now";

const PERIODS = { "1d": "Last day", "7d": "Last 7 days", "30d": "Last 30 days", "365d": "Last year" };
const GROUPINGS = ["queue", "user", "job", "model", "namespace"];
const MOST_ROWS = 100;

const hours = (seconds: number): string => decimal(seconds / 3600);
const percent = (part: number, whole: number): string => `${Math.round((100 * part) / whole)}%`;
const priced = (sums: Sums, amount: number): string =>
  sums.gpuSecondsUnpriced < sums.gpuSecondsHeld ? dollars(amount) : "–";

function totalOf(rows: Sums[]): Sums {
  const total = {
    gpuSecondsHeld: 0,
    gpuSecondsUsed: 0,
    gpuSecondsMeasured: 0,
    gpuSecondsUnpriced: 0,
    cost: 0,
    idleCost: 0,
  };
  for (const row of rows) for (const key of Object.keys(total) as (keyof typeof total)[]) total[key] += row[key];
  return total;
}

function Timeline({ usage }: { usage: Usage }): JSX.Element {
  const step = usage.stepSeconds;
  const first = Math.floor(Date.parse(usage.since) / 1000 / step);
  const last = Math.floor(Date.parse(usage.until) / 1000 / step);
  const seconds = Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
  const sums = new Map(usage.timeline.map((each) => [Date.parse(each.time) / 1000, each]));
  const values = (key: keyof Sums) => seconds.map((time) => (sums.get(time)?.[key] ?? 0) / 3600);
  const title = `GPU-hours each ${step > 3600 ? "day (UTC)" : "hour"}`;
  return (
    <section class="box">
      <h2>{title}</h2>
      <Plot
        bars
        title={title}
        seconds={seconds}
        lines={[
          { label: "Held", tone: "accent", values: values("gpuSecondsHeld") },
          { label: "Used", tone: "good", values: values("gpuSecondsUsed") },
        ]}
      />
    </section>
  );
}

function Totals({ usage }: { usage: Usage }): JSX.Element {
  const total = totalOf(usage.rows);
  const held = total.gpuSecondsHeld;
  const unseen = held - total.gpuSecondsMeasured;
  const figures = [
    ["GPU-hours held", hours(held), "held"],
    ["GPU-hours used", hours(total.gpuSecondsUsed), "free"],
    ["Cost", priced(total, total.cost), ""],
    ["Idle cost", priced(total, total.idleCost), "reserved"],
  ];
  const notes = [
    usage.user && "This is your own usage.",
    usage.namespace && `This is of namespace ${usage.namespace}.`,
    unseen > held / 100 &&
      `${percent(unseen, held)} of the time held has no reading, and counts as neither used nor idle.`,
    total.gpuSecondsUnpriced > 0 &&
      `${percent(total.gpuSecondsUnpriced, held)} of the time has no price; label its nodes with berth.dev/gpu-price.`,
  ].filter(Boolean);
  return (
    <>
      <dl class="figures">
        {figures.map(([name, figure, tone]) => (
          <div key={name} class={tone}>
            <dt>{name}</dt>
            <dd>{figure}</dd>
          </div>
        ))}
      </dl>
      {notes.length > 0 && <p class="faint">{notes.join(" ")}</p>}
    </>
  );
}

function Bill({ usage, by }: { usage: Usage; by: string }): JSX.Element {
  if (!usage.rows.length) {
    return (
      <Empty title="No GPU was held in this time">
        <p>What jobs and notebooks hold, use and cost appears here.</p>
      </Empty>
    );
  }
  return (
    <>
      <Totals usage={usage} />
      <Timeline usage={usage} />
      <Table
        title={`By ${by}${usage.rows.length > MOST_ROWS ? `: the first ${MOST_ROWS} of ${usage.rows.length}` : ""}`}
        headings={["Name", "GPU-hours held", "Used", "Cost", "Idle cost", "Use", ""]}
        rows={usage.rows.slice(0, MOST_ROWS).map((row) => [
          <span key="name">
            {row.name || "(none)"}
            {row.namespace && <small>in {row.namespace}</small>}
          </span>,
          hours(row.gpuSecondsHeld),
          hours(row.gpuSecondsUsed),
          priced(row, row.cost),
          priced(row, row.idleCost),
          row.gpuSecondsMeasured ? percent(row.gpuSecondsUsed, row.gpuSecondsMeasured) : "–",
          <Meter key="use" used={row.gpuSecondsUsed} total={row.gpuSecondsMeasured} label="Used of held" />,
        ])}
      />
      <Table
        title="Would have fitted less than a card"
        headings={["Job", "User", "Had one", "Most memory", "Busiest hour", "Would have fitted", "Saving"]}
        rows={usage.smaller.map((job) => [
          job.name,
          job.user,
          productName(job.model),
          bytes(job.mostMemoryBytes),
          percent(job.mostCompute, 100),
          <code key="fits">{job.fits}</code>,
          known(job.saving || null, dollars),
        ])}
      />
    </>
  );
}

export function UsagePage({ namespace }: { namespace: string }): JSX.Element {
  const [since, setSince] = useState("30d");
  const [by, setBy] = useState("queue");
  const live = useLive<Usage>(within("usage", namespace, { since, by }), 15_000);
  return (
    <>
      <header class="row">
        <h1>Usage</h1>
        {live.data?.simulated && <span class="tag">Simulated GPUs</span>}
        <select class="end" aria-label="Period" value={since} onChange={(event) => setSince(event.currentTarget.value)}>
          {Object.entries(PERIODS).map(([key, title]) => (
            <option key={key} value={key}>
              {title}
            </option>
          ))}
        </select>
        <select aria-label="Grouping" value={by} onChange={(event) => setBy(event.currentTarget.value)}>
          {GROUPINGS.map((key) => (
            <option key={key} value={key}>
              By {key}
            </option>
          ))}
        </select>
      </header>
      <Alarms />
      <Loaded live={live}>{(usage) => <Bill usage={usage} by={by} />}</Loaded>
      <UseNow namespace={namespace} />
    </>
  );
}

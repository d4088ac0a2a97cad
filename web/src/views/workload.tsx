// One job or notebook: why it waits, its pods, attempts, events and output.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { call, pathOf } from "../api";
import { moment, sentence } from "../format";
import { useLive } from "../live";
import { Confirm } from "../parts/dialog";
import { Log } from "../parts/log";
import { Badge, Elapsed, Facts, Loaded, Notice } from "../parts/status";
import { Table } from "../parts/table";
import { UseOfJob } from "../parts/use";
import { Why } from "../parts/waiting";
import { goAfter, linkTo, linkToWorkload } from "../route";
import type { Key, Session, WorkloadDetail } from "../types";
import { NotebookActions } from "./notebooks";

function Cancel({ job }: { job: WorkloadDetail }): JSX.Element {
  const [asks, setAsks] = useState(false);
  const hasEnded = ["Complete", "Succeeded", "Failed", "Cancelled"].includes(job.state);
  const keeps = !hasEnded && job.kind === "Job";
  const verb = hasEnded ? "Delete" : "Cancel";
  const remove = () =>
    keeps ? call("POST", `${pathOf(job)}/cancel`) : goAfter(call("DELETE", pathOf(job)), linkTo("jobs"));
  return (
    <>
      <button type="button" class="end" onClick={() => setAsks(true)}>
        {verb}
      </button>
      {asks && (
        <Confirm title={`${verb} ${job.name}?`} verb={`${verb} it`} action={remove} onClose={() => setAsks(false)}>
          <p>
            {!hasEnded && "Its pods are told to stop. "}
            {keeps ? "Its logs and checkpoints are kept." : "It is removed, with its logs. Its checkpoints are kept."}
          </p>
        </Confirm>
      )}
    </>
  );
}

function Output({ workload }: { workload: WorkloadDetail }): JSX.Element | null {
  const [chosen, setChosen] = useState("");
  const started = workload.pods.filter((pod) => pod.started);
  const pod =
    started.find((each) => each.name === chosen) ?? started.find((each) => each.state === "Running") ?? started.at(-1);
  if (!pod) return null;
  return (
    <section class="box" aria-label="Log">
      <header class="row">
        <h2>Log</h2>
        {started.length > 1 && (
          <select
            class="end"
            aria-label="Pod"
            value={pod.name}
            onChange={(event) => setChosen(event.currentTarget.value)}
          >
            {started.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
      </header>
      <Log key={pod.name} namespace={workload.namespace} pod={pod.name} />
    </section>
  );
}

function Details({ workload, session }: { workload: WorkloadDetail; session: Session }): JSX.Element {
  const { notebook, run, pods, podCount } = workload;
  const facts = [
    ["Kind", workload.kind],
    ["Namespace", workload.namespace],
    ["Part of", run && <a href={linkToWorkload({ ...workload, kind: "PipelineRun", name: run })}>{run}</a>],
    ["User", workload.user],
    ["Queue", workload.queue],
    [notebook?.hardwareProfile === workload.gpus ? "Profile" : "GPUs a pod", workload.gpus],
    ["Attempt", workload.evictions ? String(workload.evictions + 1) : ""],
    ["Created", moment(workload.created)],
    ["Ended", moment(workload.ended)],
    ["Image", notebook?.image],
    ["Workspace", notebook?.workspace],
  ];
  return (
    <>
      <header class="row">
        <h1>{workload.name}</h1>
        <Badge state={workload.state} />
        {notebook ? <NotebookActions notebook={workload} session={session} /> : <Cancel job={workload} />}
      </header>
      <Why workload={workload} />
      <Notice tone="wait" text={workload.warning ?? ""} />
      <Facts facts={facts} boxed />
      {workload.started && !workload.ended && <UseOfJob job={workload} />}
      <Output workload={workload} />
      <Table
        title={podCount > pods.length ? `Pods: the last ${pods.length} of ${podCount}` : "Pods"}
        headings={["Name", "State", "Node", "Cards"]}
        rows={pods.map(({ name, state, node, cards }) => [
          name,
          <Badge key="state" state={state} />,
          node && <a href={linkTo("cluster", node)}>{node}</a>,
          cards,
        ])}
      />
      <Table
        title="Earlier attempts"
        headings={["Attempt", "Started", "Ran", "Nodes", "Why it ended"]}
        rows={workload.attempts.map(({ number, started, ended, nodes, message }) => [
          number,
          moment(started),
          <Elapsed key="ran" since={started} until={ended} />,
          nodes,
          sentence(message),
        ])}
      />
      <Table
        title="Events"
        headings={["Time", "Event", "Message"]}
        rows={workload.events.map(({ time, reason, message, warning }) => [
          moment(time),
          warning ? <span class="badge bad">{reason}</span> : reason,
          sentence(message),
        ])}
      />
    </>
  );
}

export function WorkloadPage({ id, session }: { id: Key; session: Session }): JSX.Element {
  const live = useLive<WorkloadDetail>(pathOf(id));
  return <Loaded live={live}>{(workload) => <Details workload={workload} session={session} />}</Loaded>;
}

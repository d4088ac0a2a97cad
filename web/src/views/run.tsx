// One pipeline run: its graph, and the step that is chosen in it.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { call, pathOf } from "../api";
import { moment } from "../format";
import { useAction, useLive } from "../live";
import { Confirm } from "../parts/dialog";
import { Graph } from "../parts/graph";
import { Log } from "../parts/log";
import { Badge, Elapsed, Facts, Loaded, Notice } from "../parts/status";
import { Why } from "../parts/waiting";
import { goAfter, linkTo, linkToWorkload } from "../route";
import type { Key, RunGraph, Step, Task, Workload } from "../types";
import { stepsOf } from "./pipelines";

const FATES: Record<string, string> = {
  Pending: "It starts once the tasks before it have ended.",
  Skipped: "It did not run, since its condition did not hold or its loop was empty.",
  Cancelled: "It did not run, since a task before it failed.",
};

function StepDetails({ step, namespace }: { step: Step; namespace: string }): JSX.Element {
  const { job, node, queued, started, ended } = step;
  const facts = [
    ["Waited", queued && <Elapsed since={queued} until={started || ended} />],
    ["Ran", started && <Elapsed since={started} until={ended} />],
    ["GPUs", step.gpus === "0" ? "None" : step.gpus],
    ["Node", node && <a href={linkTo("cluster", node)}>{node}</a>],
    ["Card numbers", step.cards],
    ["Try", step.tries > 1 && step.tries],
    ["Job", job && <a href={linkToWorkload({ kind: "Job", namespace, name: job })}>{job}</a>],
    ["Cached from", step.cachedFrom],
  ];
  return (
    <>
      <Notice tone={step.state === "Failed" ? "bad" : "wait"} text={step.message} />
      <Facts facts={facts} />
      {step.pod && <Log key={step.pod} namespace={namespace} pod={step.pod} />}
    </>
  );
}

function TaskDetails({ task, namespace }: { task: Task; namespace: string }): JSX.Element {
  const [name, setName] = useState("");
  const step = task.steps.find((each) => each.name === name) ?? task.steps[0];
  return (
    <section class="box" aria-label="Step">
      <header class="row">
        <h2>{task.title}</h2>
        <Badge state={step?.state ?? task.state} />
        <span class="faint">{task.notes.join("; ")}</span>
        {task.steps.length > 1 && (
          <select
            class="end"
            aria-label="Turn"
            value={step?.name}
            onChange={(event) => setName(event.currentTarget.value)}
          >
            {task.steps.map((each) => (
              <option key={each.name} value={each.name}>
                {each.path}: {each.state}
              </option>
            ))}
            {task.stepCount > task.steps.length && (
              <option disabled>and {task.stepCount - task.steps.length} more</option>
            )}
          </select>
        )}
      </header>
      {task.message && !task.failed && <p class="notice bad">{task.message}</p>}
      {step ? <StepDetails step={step} namespace={namespace} /> : <p class="faint">{FATES[task.state]}</p>}
    </section>
  );
}

// Until one is chosen, it shows the task that most needs a look.
function Tasks({ tasks, namespace }: { tasks: Task[]; namespace: string }): JSX.Element | null {
  const [path, setPath] = useState("");
  const chosen =
    tasks.find((task) => task.path === path) ??
    ["Failed", "Running", "Waiting"].flatMap((state) => tasks.find((task) => task.state === state) ?? [])[0] ??
    tasks.filter((task) => task.steps.length).at(-1);
  if (!tasks.length) return null;
  return (
    <>
      <section class="box scrolls" aria-label="Graph">
        <Graph tasks={tasks} chosen={chosen} onChoose={(task) => setPath(task.path)} />
      </section>
      {chosen && <TaskDetails key={chosen.path} task={chosen} namespace={namespace} />}
    </>
  );
}

function Heading({ run }: { run: Workload }): JSX.Element {
  const [asks, setAsks] = useState(false);
  const { busy, error, run: act } = useAction();
  const verb = run.ended ? "Delete" : "Cancel";
  const remove = () =>
    run.ended ? goAfter(call("DELETE", pathOf(run)), linkTo("pipelines")) : call("POST", `${pathOf(run)}/cancel`);
  return (
    <>
      <header class="row">
        <h1>{run.name}</h1>
        <Badge state={run.state} />
        <span class="row end">
          {["Failed", "Cancelled"].includes(run.state) && (
            <button
              type="button"
              class="primary"
              aria-disabled={busy}
              onClick={() => act(() => call("POST", `${pathOf(run)}/retry`))}
            >
              Retry
            </button>
          )}
          <button type="button" onClick={() => setAsks(true)}>
            {verb}
          </button>
        </span>
      </header>
      <Notice text={error} />
      {asks && (
        <Confirm title={`${verb} ${run.name}?`} verb={`${verb} it`} action={remove} onClose={() => setAsks(false)}>
          <p>
            {run.ended
              ? "It is removed, with its logs, and on one server its artifacts."
              : "Its steps are told to stop. Its logs and artifacts are kept, and it can be retried."}
          </p>
        </Confirm>
      )}
    </>
  );
}

export function RunPage({ id }: { id: Key }): JSX.Element {
  const live = useLive<Workload>(pathOf(id));
  const graph = useLive<RunGraph>(`${pathOf(id)}/graph`, 1000);
  return (
    <Loaded live={live}>
      {(run) => (
        <>
          <Heading run={run} />
          <Why workload={run} />
          <Facts
            boxed
            facts={[
              ["Pipeline", run.pipeline?.name],
              ["Namespace", run.namespace],
              ["User", run.user],
              ["Queue", run.queue],
              ["Steps", stepsOf(run)],
              ["Created", moment(run.created)],
              ["Ended", moment(run.ended)],
            ]}
          />
          <Loaded live={graph}>
            {({ tasks, parameters }) => (
              <>
                <Tasks tasks={tasks} namespace={run.namespace} />
                {parameters.length > 0 && (
                  <section class="box" aria-label="Parameters">
                    <h2>Parameters</h2>
                    <Facts facts={parameters.map(({ name, value }) => [name, value || '""'])} />
                  </section>
                )}
              </>
            )}
          </Loaded>
        </>
      )}
    </Loaded>
  );
}

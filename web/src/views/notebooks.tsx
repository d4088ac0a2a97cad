import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call, pathOf, within } from "../api";
import { moment } from "../format";
import { useAction, useLive } from "../live";
import { Confirm } from "../parts/dialog";
import { Badge, Empty, Loaded, Notice } from "../parts/status";
import { Why } from "../parts/waiting";
import { goAfter, linkTo, linkToWorkload } from "../route";
import type { Key, Session, Workload, Workloads } from "../types";

export const TYPE_NAMES: Record<string, string> = { jupyter: "JupyterLab", vscode: "VS Code", rstudio: "RStudio" };

// What the form has to say of the notebook that it has just made.
export const warnings = new Map<string, string[]>();

export function linkToOpen({ namespace, name }: Key): string {
  return linkTo("notebooks", "open", namespace, name);
}

function isStopped({ state }: Workload): boolean {
  return ["Stopping", "Stopped", "Failed"].includes(state);
}

function Deletion({ notebook, onClose }: { notebook: Workload; onClose: () => void }): JSX.Element {
  const [withFiles, setWithFiles] = useState(false);
  const remove = () => goAfter(call("DELETE", `${pathOf(notebook)}?workspace=${withFiles}`), linkTo("notebooks"));
  return (
    <Confirm title={`Delete ${notebook.name}?`} verb="Delete it" action={remove} onClose={onClose}>
      <p aria-live="polite">
        {withFiles
          ? `All files of ${notebook.user || "its owner"} in the workspace ${notebook.notebook?.workspace ?? ""} are deleted for good.`
          : "Its workspace is kept, and a new notebook of this name gets it back."}
      </p>
      <label class="row">
        <input type="checkbox" checked={withFiles} onChange={() => setWithFiles(!withFiles)} />
        Delete the workspace too, with all its files
      </label>
    </Confirm>
  );
}

export function NotebookActions({ notebook, session }: { notebook: Workload; session: Session }): JSX.Element {
  const { busy, error, run } = useAction();
  const [deletes, setDeletes] = useState(false);
  const verb = isStopped(notebook) ? "Start" : "Stop";
  const toggle = () => run(() => call("POST", `${pathOf(notebook)}/${verb.toLowerCase()}`));
  return (
    <div class="row end">
      <Notice text={error} />
      <button type="button" class="quiet" onClick={() => setDeletes(true)}>
        Delete
      </button>
      <button type="button" aria-disabled={busy} onClick={toggle}>
        {verb}
      </button>
      {notebook.state === "Running" && notebook.user === session.user && (
        <a class="button primary" href={linkToOpen(notebook)} target="_blank" rel="noopener">
          Open
        </a>
      )}
      {deletes && <Deletion notebook={notebook} onClose={() => setDeletes(false)} />}
    </div>
  );
}

function Interruption({ notebook: { interruption, warning } }: { notebook: Workload }): JSX.Element {
  return (
    <Notice
      tone="wait"
      text={
        warning ??
        (interruption ? `its kernels were lost at ${moment(interruption.time, "short")}: ${interruption.message}` : "")
      }
    />
  );
}

function NotebookBox({ notebook, session }: { notebook: Workload; session: Session }): JSX.Element {
  const { type = "", hardwareProfile = "", image = "" } = notebook.notebook ?? {};
  const gpus = notebook.gpus === hardwareProfile ? "" : notebook.gpus === "0" ? "no GPU" : `GPUs: ${notebook.gpus}`;
  const notes = [TYPE_NAMES[type], hardwareProfile, gpus, image.split("/").pop(), notebook.namespace, notebook.user];
  return (
    <section class="box" aria-label={notebook.name}>
      <div class="row">
        <span class={`logo ${type}`} aria-hidden="true" />
        <div>
          <h2 class="row">
            <a href={linkToWorkload(notebook)}>{notebook.name}</a>
            <Badge state={notebook.state} />
          </h2>
          <span class="faint">{notes.filter(Boolean).join(" · ")}</span>
        </div>
        <NotebookActions notebook={notebook} session={session} />
      </div>
      <Why workload={notebook} />
      <Interruption notebook={notebook} />
      {warnings.get(pathOf(notebook))?.map((warning) => (
        <Notice key={warning} tone="wait" text={warning} />
      ))}
    </section>
  );
}

export function Notebooks({ namespace, session }: { namespace: string; session: Session }): JSX.Element {
  const live = useLive<Workloads>(within("notebooks", namespace), 1000);
  return (
    <>
      <header class="row">
        <h1>Notebooks</h1>
        <a class="button primary end" href={linkTo("notebooks", "new")}>
          New notebook
        </a>
      </header>
      <Loaded live={live}>
        {({ items }) =>
          items.length ? (
            items.map((notebook) => <NotebookBox key={pathOf(notebook)} notebook={notebook} session={session} />)
          ) : (
            <Empty title={namespace ? `No notebooks in ${namespace}` : "No notebooks yet"}>
              <p>Choose your hardware, and get JupyterLab or VS Code on it. Your files stay when it stops.</p>
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

// The tab that a notebook opens in. It says why that waits, and becomes the notebook once it runs.
export function Opening({ notebook }: { notebook: Key }): JSX.Element {
  const path = pathOf(notebook);
  const live = useLive<Workload>(path, 700);
  const [error, setError] = useState("");
  const start = useAction();
  const runs = live.data?.state === "Running";
  useEffect(() => {
    setError("");
    if (!runs) return;
    let isWanted = true;
    call<{ url: string }>("POST", `${path}/open`).then(
      ({ url }) => isWanted && location.replace(url),
      (refusal: Error) => isWanted && setError(refusal.message),
    );
    return () => {
      isWanted = false;
    };
  }, [runs, path]);
  return (
    <Loaded live={live}>
      {(seen) => (
        <div class="door">
          <h1>{isStopped(seen) ? `${seen.name} is not running` : `Opening ${seen.name}`}</h1>
          {!isStopped(seen) && !error && !["NeverFits", "Invalid"].includes(seen.reason) && <div class="loading" />}
          <Why workload={seen} />
          <Interruption notebook={seen} />
          <Notice text={error || start.error} />
          {isStopped(seen) && (
            <button type="button" class="primary" onClick={() => start.run(() => call("POST", `${path}/start`))}>
              Start it
            </button>
          )}
          <a href={linkToWorkload(seen)}>Its log and events</a>
        </div>
      )}
    </Loaded>
  );
}

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { pathOf } from "../api";
import { download } from "../download";
import { count } from "../format";
import { useAction } from "../live";
import { BEGINNING, fetchVisiblePart, type Matches, type Part, searchLog, textOf, wholeLog } from "../log";
import { valuesOf } from "./fields";
import { Notice } from "./status";

const MOST_BYTES = 2 << 20; // Beyond so much, the parts at the far end are dropped, and fetched again when needed.
const PERIOD_MS = 1500;

type Side = "earlier" | "later";

function sizeOf(parts: Part[]): number {
  return parts.reduce((sum, part) => sum + part.bytes.length, 0);
}

// It follows the end, unless the reader has scrolled up. At the top, it loads what came before.
function Lines({ path }: { path: string }): JSX.Element {
  const [parts, setParts] = useState<Part[]>();
  const [error, setError] = useState("");
  const element = useRef<HTMLPreElement>(null);
  const view = useRef({ parts: [] as Part[], isAtEnd: true, fromBottom: -1, wanted: new Set<Side>() }).current;
  const fetchAt = async (side: Side) => {
    const earlier = side === "earlier";
    const edge = () => (earlier ? view.parts[0]?.start : view.parts.at(-1)?.end);
    try {
      let part: Part;
      let cursor: string | undefined;
      do {
        cursor = edge();
        part = await fetchVisiblePart(path, earlier ? { before: cursor } : { after: cursor });
      } while (cursor !== edge()); // The part beside it was dropped meanwhile, so it would leave a gap.
      const box = element.current;
      const wasAtLast = view.parts.at(-1)?.last ?? true;
      setError("");
      if (!earlier && !part.bytes.length && view.parts.length) return;
      view.parts = earlier ? [part, ...view.parts] : [...view.parts, part];
      if (earlier && box) view.fromBottom = box.scrollHeight - box.scrollTop;
      if (!earlier && !wasAtLast) view.isAtEnd = false;
      setParts(view.parts);
    } catch (caught) {
      setError((caught as Error).message);
    } finally {
      view.wanted.delete(side);
      view.wanted.forEach(fetchAt);
    }
  };
  // One part is fetched at a time. A side that is wanted meanwhile comes next, since no other scroll event may follow.
  const load = (side: Side) => {
    if (view.wanted.size === 0) fetchAt(side);
    view.wanted.add(side);
  };
  useEffect(() => {
    load("later");
    const timer = setInterval(() => view.isAtEnd && !document.hidden && load("later"), PERIOD_MS);
    return () => clearInterval(timer);
  }, []);
  const hasEarlier = parts !== undefined && parts[0]?.start !== BEGINNING;
  // Parts are added and dropped in separate steps, so that each time one end of the text stays where it is.
  useLayoutEffect(() => {
    const box = element.current;
    if (!box) return;
    if (view.fromBottom >= 0) box.scrollTop = box.scrollHeight - view.fromBottom;
    else if (view.isAtEnd) box.scrollTop = box.scrollHeight;
    view.fromBottom = -1;
    if (hasEarlier && box.scrollHeight <= box.clientHeight) load("earlier");
    if (view.parts.length < 3 || sizeOf(view.parts) <= MOST_BYTES) return;
    const isNearTop = box.scrollTop < box.scrollHeight / 2;
    if (!isNearTop) view.fromBottom = box.scrollHeight - box.scrollTop;
    view.parts = isNearTop ? view.parts.slice(0, -1) : view.parts.slice(1);
    setParts(view.parts);
  }, [parts]);
  const noteScroll = ({ currentTarget: box }: JSX.TargetedEvent<HTMLPreElement>) => {
    view.isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
    if (box.scrollTop < 200 && hasEarlier) load("earlier");
    if (view.isAtEnd && view.parts.at(-1)?.last === false) load("later");
  };
  const text = useMemo(() => textOf(parts ?? []), [parts]);
  return (
    <>
      <Notice tone="wait" text={error} />
      {hasEarlier && (
        <button type="button" class="quiet" onClick={() => load("earlier")}>
          There is earlier output. Scroll up for it
        </button>
      )}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls it. */}
      <pre ref={element} class="log" tabIndex={0} onScroll={noteScroll}>
        {text || <span class="faint">{parts ? "No output yet." : "…"}</span>}
      </pre>
    </>
  );
}

export function Log({ namespace, pod }: { namespace: string; pod: string }): JSX.Element {
  const path = pathOf({ kind: "Pod", namespace, name: pod });
  const { busy, error, run } = useAction();
  const [matches, setMatches] = useState<Matches>();
  const search = (event: JSX.TargetedSubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const { words } = valuesOf(event.currentTarget);
    run(async () => setMatches(words ? await searchLog(path, words) : undefined));
  };
  const save = async () => {
    const parts = [];
    for await (const bytes of wholeLog(path)) parts.push(bytes);
    download(`${pod}.log`, parts);
  };
  return (
    <>
      <form class="row tools" onSubmit={search}>
        <input
          type="search"
          name="words"
          aria-label="Search the log"
          placeholder="Search the whole log"
          onInput={(event) => event.currentTarget.value || setMatches(undefined)}
        />
        <button type="submit" aria-disabled={busy}>
          Search
        </button>
        <button type="button" class="end" aria-disabled={busy} onClick={() => run(save)}>
          Download
        </button>
      </form>
      <Notice text={error} />
      {matches && (
        <div role="status">
          <p class="faint">
            Found in {count(matches.count, "line")}
            {matches.count > matches.lines.length && `; these are the first ${matches.lines.length}`}.
          </p>
          {matches.count > 0 && (
            <pre class="log matches">{matches.lines.map(([number, line]) => `${number}: ${line}\n`)}</pre>
          )}
        </div>
      )}
      <Lines path={path} />
    </>
  );
}

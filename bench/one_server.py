"""berth beside task-spooler on this machine, in one run. usage: one_server.py BERTH [ROUNDS]

berth commits every job to disk before it answers; task-spooler keeps nothing across a crash. Both get as many
slots as there are CPUs. Their state is under TMPDIR, so point that at the disk that you want measured.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

JOBS = 1000
SINGLES = 200
SLOTS = len(os.sched_getaffinity(0))
IDLE_SECONDS = 10


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def write_jobs(path: Path, ask_for_cpu: bool) -> Path:
    """Jobs that ask for a CPU run one to a CPU. Jobs that ask for nothing all start at once."""
    resources = {"requests": {"cpu": "1"}} if ask_for_cpu else {}
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "command": ["true"], "resources": resources}]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": pod}}}
    path.write_text("\n---\n".join(json.dumps(job | {"metadata": {"name": f"j{i}"}}) for i in range(JOBS)))
    return path


def berth_batch(berth: str, jobs: Path) -> float:
    run(berth, "delete", "jobs", "--all")
    return seconds(lambda: (run(berth, "apply", "-f", jobs), run(berth, "wait", "jobs", "--all")))


def spooler_batch() -> float:
    run("tsp", "-C")
    return seconds(lambda: run("sh", "-c", f"for i in $(seq {JOBS}); do tsp true; done; tsp -w"))


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def report_idle(pid: int) -> None:
    time.sleep(2)
    before = cpu_seconds(pid)
    time.sleep(IDLE_SECONDS)
    used = cpu_seconds(pid) - before
    resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    print(f"idle, holding {JOBS} ended jobs: {resident / 1e6:.1f} MB, {used * 1000:.1f} ms of CPU in {IDLE_SECONDS} s")


def compare(title: str, unit: str, scale: float, pairs: list[tuple[float, float]]) -> None:
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    print(
        f"{title}: berth {ours * scale:.2f} {unit}, task-spooler {theirs * scale:.2f} {unit}, ratio {ours / theirs:.2f}"
    )


def report_large_sweep(berth: str, rounds: int) -> None:
    times = []
    for _ in range(rounds):
        times.append(seconds(lambda: run(berth, "run", "--detach", "--array", "1-10000", "--", "sleep", "60")))
        run(berth, "delete", "jobs", "--all", "--force")
    print(f"submitting a sweep of 10,000, median of {rounds}: {statistics.median(times) * 1000:.1f} ms")


def measure(berth: str, folder: Path, server: int, rounds: int) -> None:
    run("tsp", "-S", str(SLOTS))
    singles = [
        (seconds(lambda: run(berth, "run", "--", "true")), seconds(lambda: run("tsp", "-f", "true")))
        for _ in range(SINGLES)
    ]
    compare(f"one job, median of {SINGLES}", "ms", 1000, singles)
    sweep = [berth, "run", "--array", f"1-{JOBS}%{SLOTS}", "--", "true"]
    sweeps = [(seconds(lambda: run(*sweep)), spooler_batch()) for _ in range(rounds)]
    compare(f"a sweep of {JOBS}, {SLOTS} at a time, median of {rounds}", "s", 1, sweeps)
    report_large_sweep(berth, rounds)
    for title, ask_for_cpu in ((f"{SLOTS} at a time", True), ("asking for nothing", False)):
        jobs = write_jobs(folder / "jobs.yaml", ask_for_cpu)
        batches = [(berth_batch(berth, jobs), spooler_batch()) for _ in range(rounds)]
        compare(f"{JOBS} jobs, {title}, median of {rounds}", "s", 1, batches)
    report_idle(server)


def main(berth: str, rounds: str = "5") -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(BERTH_STATE=f"{name}/state", TS_SOCKET=f"{name}/tsp", TMPDIR=name)
        server = subprocess.Popen([berth, "serve"], stderr=subprocess.PIPE, text=True)
        try:
            if not any(" serving " in line for line in server.stderr or []):
                sys.exit("the server did not start")
            measure(berth, Path(name), server.pid, int(rounds))
        finally:
            subprocess.run(["tsp", "-K"], check=False)
            server.terminate()
            server.wait()


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])

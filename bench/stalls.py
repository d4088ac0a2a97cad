"""Whether one request or one kind of load holds up the rest. usage: stalls.py BERTH [why|page|unlike]"""

import contextlib
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/program"))

from harness import Job, Object, Queues

BERTH = sys.argv[1]
ROUNDS = 5


def run(*words: str, text: str | None = None) -> str:
    return subprocess.run([BERTH, *words], check=True, capture_output=True, text=True, input=text).stdout.strip()


def timed(*words: str) -> float:
    began = time.perf_counter()
    run(*words)
    return 1000 * (time.perf_counter() - began)


def fleet(nodes: int) -> str:
    spec = {"replicas": nodes, "gpuModel": "H100-80GB", "gpus": 8}
    return json.dumps(Object("berth.dev/v1alpha1", "SimulatedNode", "h", spec))


def job(number: int) -> str:
    made = Job(f"j{number}", "sleep 600", gpus=1, activeDeadlineSeconds=600 + number % 600)
    made["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] = {"memory": f"{1000 + number}Mi"}
    return json.dumps(made)


@contextlib.contextmanager
def server(jobs: int) -> Iterator[tuple[str, int]]:
    """One node, and jobs that all differ in memory. Gives the option that names the server, and its pid."""
    with tempfile.TemporaryDirectory() as folder:
        state = f"--state={folder}"
        process = subprocess.Popen([BERTH, "serve", "--simulate", state], stderr=subprocess.PIPE, text=True)
        try:
            next(line for line in process.stderr or () if " serving " in line)
            run("apply", state, "-f", "-", text=fleet(1))
            for first in range(0, jobs, 5000):
                run("apply", state, "-f", "-", text="\n---\n".join(map(job, range(first, first + 5000))))
            time.sleep(2)
            yield state, process.pid
        finally:
            run("delete", state, "all", "--all", "--force")
            process.terminate()
            process.wait()


def why() -> None:
    with server(10_000) as (state, _):
        alone = statistics.median(timed("get", state, "job/j0") for _ in range(20))
        for name in ("j100", "j9999"):
            began, others = time.perf_counter(), []
            with subprocess.Popen([BERTH, "why", state, f"job/{name}"], stdout=subprocess.PIPE, text=True) as asking:
                while asking.poll() is None:
                    others.append(timed("get", state, "job/j0"))
                seconds, said = time.perf_counter() - began, asking.communicate()[0].splitlines()[-1]
            print(
                f"why job/{name} of 10,000: {seconds:.2f} s; a `get` meanwhile takes up to {max(others):.0f} ms,",
                end=" ",
            )
            print(f"and alone {alone:.0f} ms. {said}")


def page() -> None:
    for jobs in (10_000, 50_000):
        with server(jobs) as (state, pid):
            url, token = run("dashboard", state).partition("/#")[0], run("dashboard", state, "--token")
            request = urllib.request.Request(f"{url}/api/v1/jobs", headers={"Authorization": f"Bearer {token}"})
            costs = []
            for _ in range(ROUNDS):
                time.sleep(2)  # Until the last answer is no longer kept.
                before = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
                total = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))["total"]
                costs.append((int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) - before) / 1e6)
            print(f"the list of {total} jobs: {statistics.median(costs):.0f} ms of the scheduling thread")


def unlike() -> None:
    policy = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
    teams = [Queues(f"t{i}", 8, cohortName="all", preemption=policy, fairSharing={"weight": 1}) for i in range(16)]
    cluster = "\n---\n".join([fleet(16), teams[0], *(each.partition("---")[2] for each in teams[1:])])
    seconds = {}
    for title, spread in (("in four sizes", 0), ("all unlike", 1)):
        draw = random.Random(1)
        rows = [
            f"j{i},t{draw.randrange(16)},{20 * i},{draw.randrange(600, 7200)},{1 << draw.randrange(4)},"
            f"{draw.randrange(3)},{4000 + spread * (i * 7919 % 3000)}"
            for i in range(3000)
        ]
        with tempfile.NamedTemporaryFile("w") as file:
            file.write("\n".join(["name,tenant,submit_s,duration_s,num_gpu,priority,memory_mib", *rows]))
            file.flush()
            began = time.perf_counter()
            run("simulate", "-f", "-", "--jobs", file.name, text=cluster)
            seconds[title] = time.perf_counter() - began
    few, many = seconds.values()
    print(f"3,000 jobs under 16 queues: {few:.2f} s in four sizes, {many:.2f} s all unlike; {many / few:.1f} times")


for part in (why, page, unlike):
    if sys.argv[2:] in ([], [part.__name__]):
        part()

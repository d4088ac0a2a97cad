"""Time and memory for each kind of input at a usual size, and at ten times that.

usage: growth.py BERTH [WORD]   With WORD, only the inputs whose names have it.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/program"))
from harness import Job, Object, Pod, Queues, Simulated
from pipelines import Pipeline, Step
from watching import Alarm

ROW = " 1073741824 268435456 float sum -1 23000 46.68 46.68 0 23001 46.68 46.68 0\n"
HEAD = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
NCCL = "#  Rank  0 Group  0 Pid 1 on a device  0 [0x1b] NVIDIA H100\n" + HEAD + 20 * ROW
HOST = "kubernetes.io/hostname"
NODES = Path(__file__).resolve().parents[1] / "examples/trace/nodes.csv"


def documents(objects: list[object]) -> str:
    return "\n---\n".join(each if isinstance(each, str) else json.dumps(each) for each in objects)


def cluster(jobs: int) -> str:
    nodes = [Simulated(f"n{i}", "H100-80GB", 8) for i in range(jobs // 5)]
    return documents([*nodes, *(Job(f"j{i}", gpus=1 << i % 3) for i in range(jobs))])


def queues(count: int) -> str:
    own = [Queues(f"q{i}", 4, cohortName=f"c{i // 10}") for i in range(count)]
    return documents([own[0], *(each.partition("---")[2] for each in own[1:])])


def pipeline(steps: int) -> str:
    return documents([Pipeline({f"s{i}": Step(after=f"s{i - 1}" if i else "") for i in range(steps)})])


def trace(jobs: int) -> str:
    return "name,submit_s,duration_s,num_gpu\n" + "".join(f"j{i},{i * 60},{100 + i % 500},1\n" for i in range(jobs))


def apart(apps: int, replicas: int, rule: str) -> str:
    """Deployments whose pods keep to different nodes."""
    nodes = [Simulated(f"n{i}", "H100-80GB", 8) for i in range(max(replicas, apps * replicas // 4))]
    deployments = []
    for app in range(apps):
        labels = {"app": f"a{app}"}
        term = {"labelSelector": {"matchLabels": labels}, "topologyKey": HOST}
        rules = {
            "anti-affinity": {
                "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
            },
            "spread": {"topologySpreadConstraints": [term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]},
        }
        pod = Pod("p", gpus=1, restartPolicy="Always", **rules[rule])["spec"]
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        deployments.append(Object("apps/v1", "Deployment", f"a{app}", spec))
    return documents([*nodes, *deployments])


def pinned(jobs: int) -> str:
    nodes = [Simulated(f"n{i}", "H100-80GB", 8) for i in range(jobs)]
    return documents([*nodes, *(Pod(f"p{i}", gpus=1, nodeSelector={HOST: f"n{i}"}) for i in range(jobs))])


def missing_queues(count: int) -> str:
    jobs = [Job(f"j{i}", gpus=1, labels={"kueue.x-k8s.io/queue-name": f"gone-{i}"}) for i in range(count)]
    return documents([queues(count).replace("name: q", "name: team-"), *jobs])


INPUTS: list[tuple[str, int, str, Callable[[int], str]]] = [
    ("jobs, checked", 2000, "check -f", cluster),
    ("jobs, planned", 2000, "plan -f", cluster),
    ("queues", 200, "plan -f", queues),
    ("replicas with anti-affinity", 400, "plan -f", lambda count: apart(1, count, "anti-affinity")),
    ("Deployments with anti-affinity", 400, "plan -f", lambda count: apart(count, 3, "anti-affinity")),
    ("replicas that spread", 400, "plan -f", lambda count: apart(1, count, "spread")),
    ("Deployments that spread", 400, "plan -f", lambda count: apart(count, 3, "spread")),
    ("pods pinned to nodes", 400, "plan -f", pinned),
    ("missing queues", 400, "check -f", missing_queues),
    ("alarms", 500, "check -f", lambda count: documents([Alarm(f"a{i}") for i in range(count)])),
    ("pipeline steps", 200, "check -f", pipeline),
    ("trace rows", 20_000, f"simulate --nodes {NODES} --jobs", trace),
    ("NCCL runs", 200, "fabric report", lambda runs: ("# nThread 1 nGpus 1\n" + NCCL) * runs),
]


def measure(words: str, text: str) -> tuple[float, float]:
    """The least CPU seconds of three runs, and MiB."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        command = ["/usr/bin/time", "-f", "%M", sys.argv[1], *words.split(), file.name]
        runs = []
        for _ in range(3):
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
                assert process.stderr is not None
                said = process.stderr.read()
                _, status, used = os.wait4(process.pid, 0)
            assert status == 0, said
            runs.append((used.ru_utime + used.ru_stime, int(said.split()[-1]) / 1024))
        return min(runs)


for name, size, words, make in INPUTS:
    if "".join(sys.argv[2:]) not in name:
        continue
    (seconds, memory), (more_seconds, more_memory) = measure(words, make(size)), measure(words, make(10 * size))
    print(
        f"{size} {name}: {seconds:.3f} s, {memory:.0f} MiB; ten times as many: {more_seconds:.2f} s, "
        f"{more_memory:.0f} MiB, which is {more_seconds / seconds:.1f} and {more_memory / memory:.1f} times"
    )

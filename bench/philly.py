"""Microsoft's Philly trace on 80 nodes of 8 GPUs. usage: philly.py BERTH PHILLY.csv"""

import csv
import json
import subprocess
import sys
import time
from typing import Any

FLEET = """
apiVersion: berth.dev/v1alpha1
kind: SimulatedNode
metadata: {name: node}
spec: {replicas: 80, gpuModel: H100-80GB, gpus: 8}
"""


TEAM = """---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {{name: "{name}"}}
spec:
  namespaceSelector: {{}}
  cohortName: all
  fairSharing: {{weight: 1}}
  preemption: {{reclaimWithinCohort: Any}}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors: [{{name: any, resources: [{{name: nvidia.com/gpu, nominalQuota: {quota}}}]}}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {{name: "{name}"}}
spec: {{clusterQueue: "{name}"}}
"""


def teams_of(trace: str) -> str:
    """Its tenants as equal teams of one cohort."""
    with open(trace, newline="") as file:
        names = sorted({row["tenant"] for row in csv.DictReader(file)})
    flavor = "---\napiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata: {name: any}\n"
    each, more = divmod(640, len(names))
    return flavor + "".join(TEAM.format(name=name, quota=each + (i < more)) for i, name in enumerate(names))


def measure_lost_work(berth: str, trace: str) -> None:
    runs: list[list[str]] = [[], ["--patience=never"], ["--checkpoint-every=1h"]]
    for options in runs:
        run, seconds = replay(berth, trace, *options, teams=teams_of(trace))
        waits = run["waitSeconds"]
        print(
            f"teams {options}: {run['lostPercent']}% lost, mean wait {waits['mean'] / 3600:.2f} h,",
            f"longest {waits['longest'] / 3600:.0f} h, {run['shortOfFairPercent']}% short of fair,",
            f"99% within quota in {run['withinQuota']['waitSeconds']['p99']} s; {seconds:.0f} s",
        )


def replay(berth: str, trace: str, *options: str, teams: str = "") -> tuple[Any, float]:
    start = time.perf_counter()
    command = [berth, "simulate", "-f", "-", "--jobs", trace, "-o", "json", *options]
    figures = json.loads(subprocess.check_output(command, input=FLEET + teams, text=True, stderr=subprocess.DEVNULL))
    return figures, time.perf_counter() - start


def main(berth: str, trace: str) -> None:
    runs: dict[str, list[str]] = {"true durations": ["--durations-as-limits"], "no durations": []}
    for title, options in (runs | {"no reservations": ["--reserve-after=never"], "moves": ["--resume"]}).items():
        figures, seconds = replay(berth, trace, *options)
        every, gangs = figures["waitSeconds"], figures["sizes"][-1]["waitSeconds"]
        hours = [wait / 3600 for wait in (every["mean"], every["p99"], gangs["mean"], gangs["longest"])]
        print(
            "{}: mean wait {:.2f} h, p99 {:.1f} h; gangs {:.1f} h, at most {:.1f} h;".format(title, *hours),
            f"{figures['evictions']} moves; {seconds:.1f} s",
        )
    for title, options in runs.items():
        print(f"start estimates, {title}:", replay(berth, trace, "--estimates", *options)[0]["estimates"])
    measure_lost_work(berth, trace)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

"""Microsoft's Philly trace on 80 nodes of 8 GPUs. usage: philly.py BERTH PHILLY.csv"""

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


def replay(berth: str, trace: str, *options: str) -> tuple[Any, float]:
    start = time.perf_counter()
    command = [berth, "simulate", "-f", "-", "--jobs", trace, "-o", "json", *options]
    figures = json.loads(subprocess.check_output(command, input=FLEET, text=True))
    return figures, time.perf_counter() - start


def main(berth: str, trace: str) -> None:
    runs: dict[str, list[str]] = {"true durations": ["--durations-as-limits"], "no durations": []}
    for title, options in (runs | {"no reservations": ["--reserve-after=never"]}).items():
        figures, seconds = replay(berth, trace, *options)
        every, gangs = figures["waitSeconds"], figures["sizes"][-1]["waitSeconds"]
        hours = [wait / 3600 for wait in (every["mean"], every["p99"], gangs["mean"], gangs["longest"])]
        print(
            "{}: mean wait {:.2f} h, p99 {:.1f} h; gangs {:.1f} h, at most {:.1f} h;".format(title, *hours),
            f"{seconds:.1f} s",
        )
    for title, options in runs.items():
        print(f"start estimates, {title}:", replay(berth, trace, "--estimates", *options)[0]["estimates"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

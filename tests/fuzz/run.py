"""Fuzzes each reader of readers.cc. Inputs and crashes stay in FOLDER/corpus, and the next run goes on from them.

usage: run.py FOLDER [SECONDS [READER...]]
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def files(*patterns):
    return [path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


SEEDS = {
    "yaml": [*files("examples/*.yaml"), "a: &x {b: [1, .5, 'c', ~]}\nd: {<<: *x}\ne: |\n  f\n"],
    "manifests": files("examples/**/*.yaml", "../shared/cases/*/*.yaml", "../shared/corpus/pipelines/*.yaml"),
    "values": files("examples/values/*.yaml"),
    "traces": [text[:1000] for text in files("examples/**/*.csv", "../shared/traces/*.csv")],
    "queries": [
        'GpuUtilization[5m]{queue =~ "a*|b"}.groupBy(user).percentile(0.9) in (1, 2) || (Fault[1h].absent(2h))'
    ],
    "phrases": [
        "1.5Gi",
        "a in (b,c),!d",
        "1h30m",
        "2026-01-31T09:30:00.5+01:00",
        "0-3,8",
        "NV12",
        "s3://a/b",
        "[NaN]",
        "a.b['c'].d",
        "/a?b=%20&c",
        "$(A)$$(B)",
        "1:2",
    ],
    "conditions": ["!(int(inputs.parameter_values['a']) >= 1.5) && string(2) == 'b' || true"],
    "selectors": [
        "device.attributes['d'].a.lowerAscii().matches('^a1.*') && device.capacity.d.m.compareTo(quantity('4Gi')) >= 0",
        "cel.bind(d, device.attributes.d, has(d.i) ? d.i * 2 % 3 in [1, 2.5] : d.?x.orValue('\\x41') + r'b' < 'c')",
        "device.attributes.d.v.isLessThan(semver('2.0.0-rc.1')) || {'a': [-1]}.all(k, [k].map(i, size(i)) != [0x1u])",
    ],
    "topology": ["\tGPU0 GPU1 NIC0 CPU Affinity\nGPU0 X NV2 PIX 0-7 0\nGPU1 NV2 X SYS 8-15 1\n NIC0: mlx5_0\n"],
    "nccl": [
        "# nThread 1 nGpus 1\n#  Rank 0 Group 0 Pid 1 on a device 0 [0x1] NVIDIA H100\n"
        "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
        " 1048576 262144 float sum -1 50.1 20.9 36.6 0 50.0 21.0 36.7 0\n# Out of bounds values : 0 OK\n"
    ],
    "dcgm": ['# HELP x\nDCGM_FI_DEV_FB_USED{gpu="0",UUID="GPU-a",GPU_I_ID="1",pod="p\\"",namespace="n"} 1e3\n'],
    "form": [
        "spawnerFormDefaults:\n  image: {value: a, options: [a, b]}\n  cpu: {value: '0.5', limitFactor: '1.2'}\n"
        "  gpus: {value: {num: none, vendors: [{limitsKey: nvidia.com/gpu, uiName: N}]}}\n"
        "  tolerationGroup: {value: a, options: [{groupKey: a, tolerations: [{key: k}]}]}\n"
        "  workspaceVolume: {value: {mount: /h, newPvc: {spec: {resources: {requests: {storage: 5Gi}}}}}}\n"
    ],
    "pod-files": ["pid 7\nexit 0 1\npause 0\nrestart 0\nend 0 1700000000000 Completed\n", "\x01\x00\x02\x00hi"],
    "protobuf": ["\x0a\x03abc\x10\x05"],
}


def fuzz(reader):
    corpus = folder / "corpus" / reader
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[reader]):
        (corpus / f"seed-{number}").write_text(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=1024", "-max_len=16384"]
    done = subprocess.run(
        [folder / "fuzz_readers", *limits, f"-artifact_prefix={corpus}-", corpus],
        env=os.environ | {"BERTH_READER": reader},
        capture_output=True,
        errors="replace",
    )
    summary = done.stderr[-5000:] if done.returncode else re.search(r"Done \d+ runs.*", done.stderr)[0]
    print(f"{reader}: {summary}", flush=True)
    return done.returncode


folder, seconds = Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else 60
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    sys.exit(any(list(pool.map(fuzz, sys.argv[3:] or SEEDS))))

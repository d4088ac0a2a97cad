"""State folders and backups that released programs wrote. tests/upgrade/write_state.py made the archives."""

import json
import time
from pathlib import Path

import pytest
from driver import H100, Driver, after
from harness import ROOT, Kueue, output_of
from upgrades import describe

ARCHIVES = sorted(ROOT.glob("tests/upgrade/*.tar.xz"))


def just_after(path):
    """Variables that set a server's clock to a minute after the file was written, so that it prunes nothing."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None) or pytest.skip(
        "libfaketime is missing"
    )
    offset = round(path.stat().st_mtime + 60 - time.time())
    return {"LD_PRELOAD": str(library), "FAKETIME": f"{offset:+}", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def old(request, root, berth):
    """The jobs in it are root's."""
    output_of("tar", "-xJf", request.param, "-C", berth.folder)
    return berth.folder


@pytest.mark.parametrize("source", ["state", "backup"])
def test_all_that_a_release_stored_is_there_and_its_waiting_job_runs(old, start_server, berth, source):
    if source == "state":
        (old / "simulated/state").rename(berth.state)
    else:
        berth("restore", old / "simulated/backup")
    start_server(
        "--simulate",
        env=just_after(old / "simulated/described.json"),
        wrapper=after("mount -t tmpfs none /srv; mkdir -p /srv/berth/simulated"),
    )
    expected = json.loads((old / "simulated/described.json").read_text())
    if source == "backup":
        assert "job/waiting released" in berth("release", "jobs", "--all", "-A").stdout
    found = describe(berth)
    for pod in ("pods/waiting-0", "pods/large-0") if source == "backup" else ():  # A hold replaces pending pods.
        assert found.pop(pod)[1:] == expected.pop(pod)[1:]
    found["bill"] = [{key: row[key] for key in expected["bill"][0]} for row in found["bill"]]
    assert len(expected) > 15 and expected["bill"] and found == expected
    assert berth.json("get", "node/a")["metadata"]["labels"]["team"] == "vision"
    assert [path.read_text() for path in berth.state.glob("checkpoints/*/model")] == ["weights\n"]
    assert "made\n" in [path.read_text() for path in berth.state.glob("artifacts/**/*") if path.is_file()]
    berth.apply(Kueue("LocalQueue", "later", {"clusterQueue": "default"}))
    berth("wait", "job/waiting")
    assert berth("logs", "waiting").stdout.startswith("from-the-caller GPU-")


def test_a_stored_fault_is_judged_by_todays_catalog(old, start_server, berth):
    (old / "real/state").rename(berth.state)
    same_machine = "hostname gpu-1; mount --bind real/boot_id /proc/sys/kernel/random/boot_id"
    start_server(env=Driver(berth.folder, 3, **H100).env, wrapper=["unshare", "--uts", *after(same_machine)])
    assert [card["fault"][:6] for card in berth.json("top")["nodes"][0]["gpus"]] == ["", "XID 79", ""]

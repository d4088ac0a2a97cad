"""Each check of the fault runs catches a bug that is planted for it, in a copy of one source file."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROOT

BUGS = {
    "a restart forgets which cards are held": (
        "scheduler/scheduler.cc",
        "engine_.Adopt(std::move(found));",
        "engine_.Release(found.id);",
        "card: ",
    ),
    "quota is not charged": ("engine/quota/ledger.cc", "Total{debit.amount} * times;", "0;", "quota: more is held"),
    "quota is not given back": (
        "engine/cluster_state.cc",
        "ledger.Book(assigned_pod.debits, -1);",
        "",
        "quota: some of",
    ),
    "a split gang keeps its cards": (
        "standalone/owners.cc",
        "if (now < due) return due;",
        "return kFarFuture;",
        "gang: ",
    ),
    "a failed commit is acknowledged": ("standalone/local_cluster.cc", "return committed;", "return {};", "job: "),
    "an idle machine stays": ("autoscaler/machine_loop.cc", "machine.phase = kCordoned;", "", "machine: "),
    "a refused bind is not tried again": (
        "controller/binder.cc",
        "pod_cache_.SendBack(id, std::nullopt);",
        "{}",
        "progress: ",
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_the_place_for_it_exists(bug):
    name, sound, _, _ = BUGS[bug]
    assert sound in (ROOT / "src" / name).read_text()


@pytest.mark.full
@pytest.mark.parametrize("bug", BUGS)
def test_the_fault_runs_find_that(bug, folder):
    name, sound, broken, says = BUGS[bug]
    source = ROOT / "src" / name
    (folder / "changed.cc").write_text(source.read_text().replace(sound, broken, 1))
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    (batch,) = (entry for entry in entries if f'"{source}"' in Path(entry["file"]).read_text())
    (folder / "bug.cc").write_text(Path(batch["file"]).read_text().replace(str(source), f"{folder}/changed.cc"))
    compiling = batch["command"].partition(" -o ")[0]
    linking = subprocess.check_output(["ninja", "-t", "commands", "-s", "unit_tests"], cwd=BUILD, text=True)
    # The linker leaves out the library's object, since this one has its symbols.
    linking = linking.replace(" -o unit_tests ", f" {folder}/bug.o -o {folder}/unit_tests ")
    subprocess.run(
        f"{compiling} -w -c {folder}/bug.cc -o {folder}/bug.o && {linking}", shell=True, cwd=BUILD, check=True
    )

    suite = "OfACluster" if name.startswith("controller/") else "OfOneServer"
    command = [folder / "unit_tests", f"--gtest_filter=FaultRuns.{suite}"]
    done = subprocess.run(command, env={"BERTH_SEEDS": "500"}, capture_output=True, text=True)
    assert f"\n{says}" in done.stdout, done.stdout[:2000] + done.stderr

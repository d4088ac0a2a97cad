"""Machines that are no servers, against the stand-in driver: a desktop, unified memory, WSL2, and an old driver."""

import os
import shutil

import pytest
from box import PRINTS
from driver import WSL2
from harness import eventually, is_alive

MIB = 1 << 20


@pytest.fixture
def start_program(berth, spawn):
    return lambda name: spawn(shutil.copy("/bin/sleep", berth.folder / name), "1000").pid


@pytest.mark.parametrize(("name", "draws"), [("gnome-remote-desktop-daemon", False), ("browser", True)])
def test_a_desktops_small_process_costs_the_card_only_its_memory(box, berth, start_program, name, draws):
    box, pid = box(), start_program(name)
    box.driver.run(0, pid, mib=176)
    box.driver.set(0, "graphics", f"{pid} 176" * draws)
    for wish in (["--gpus", 1], ["--gpu-memory", f"{81559 - 176}Mi"], ["--gpu-memory=1Gi", "--isolation=memory"]):
        berth("run", *wish, "--", "true")
    assert f"free, less 176Mi for {name}" in berth("top").stdout and box.labels()["gpu.memory"] == "81559"
    assert "compute mode 3" not in str(box.driver.take_changes())
    berth.detach("all", "true", "--gpu-memory", "81559Mi")
    assert berth.state_of("all") == "NeverFits"
    box.driver.run(0)
    berth("wait", "job/all")


def test_two_halves_fit_though_the_desktops_use_grows_between_them(box, berth, start_program):
    box, pid = box(), start_program("gnome-shell")
    for name, mib in {"a": 176, "b": 180}.items():
        box.driver.run(0, pid, mib=mib)
        box.start(name, "--gpu-fraction", 0.5)
    assert box.cards()[0]["holderCount"] == 2


@pytest.mark.parametrize(("name", "mib"), [("gnome-shell", 4000), ("a-long-name-of-a-trainer", 400)])
def test_a_large_process_or_a_job_still_keeps_the_card(box, berth, start_program, name, mib):
    box = box()
    box.driver.run(0, start_program(name), mib=mib)
    berth.detach("j", "true", "--gpu-memory", "1Gi")
    assert f"used outside berth by {name} " in berth("why", "j").stdout


@pytest.mark.parametrize("mib", [None, 0])
def test_unified_memory_has_the_size_of_the_hosts(box, berth, mib):
    box = box(name=lambda i: "NVIDIA GB10", mib=lambda i: mib, mig=lambda i: None)
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert box.cards()[0]["memoryBytes"] == total and box.labels()["gpu.memory"] == str(total // MIB)
    assert (
        berth("run", "--gpu-fraction", 0.5, "--", "printenv", "BERTH_GPU_MEMORY_MIB").stdout == f"{total // 2 // MIB}\n"
    )
    _, pid = box.start("j", "--gpu-memory", "512Mi")
    box.driver.run(0, pid, mib=300)
    assert box.cards()[0]["outsideProcesses"] == [] and "uses" not in berth("why", "j").stdout and is_alive(pid)


def test_under_wsl2_jobs_run_and_nothing_is_said_to_be_hidden(box, berth):
    box = box(cards=2, **WSL2)
    box.start("first", "--gpus", 1)
    done = berth("run", "--gpus", 1, "--", "printenv", "CUDA_VISIBLE_DEVICES")
    assert done.stdout == "1\n" and "advisory" in done.stderr and "WSL2" in box.server.log.read_text()
    checks = {check["subject"]: check for check in berth.json("doctor", env=box.driver.env)["checks"]}
    assert checks["gpus"]["verdict"] == "ok" and all(
        "WSL2" in checks[key]["message"] for key in ("hiding cards", "shares")
    )


def test_the_long_process_records_of_an_early_535_driver_are_read(box, berth):
    box = box()
    (box.driver.folder / "version").write_text("535.54.03")
    pids = [box.start(name, "--gpu-memory", "1Gi")[1] for name in "abc"]
    box.driver.run(0, *pids, mib=100)
    assert box.cards()[0]["outsideProcesses"] == []
    berth.detach("d", PRINTS, "--gpu-memory", "1Gi")
    eventually(lambda: berth.state_of("d") == "Running")

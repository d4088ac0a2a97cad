"""Use, the bill and idle cards on one server."""

import csv
import time
from pathlib import Path

import pytest
from driver import H100, Driver
from harness import PATIENCE, Profile, Queues, eventually
from watching import FAST, Alarm, idle_after, use_of
from web import play

MIB = 1 << 20


def start(berth, name, *options):
    """Gives its pid."""
    berth.detach(name, "echo $$; exec sleep 1000", *options)
    return berth.first_line(name)


def test_each_job_on_a_shared_card_has_its_own_use(start_server, berth):
    driver = Driver(berth.folder, 2, gauges=lambda i: [(45, 70)[i], 200, 60], **H100)
    start_server(*FAST, env=driver.env)
    a, b = (start(berth, name, "--gpu-fraction", 0.5) for name in "ab")
    whole = start(berth, "whole", "--gpus", 1)
    driver.set(0, "processes", f"{a} 1000 0\n{b} 3000 0\n")
    driver.set(0, "busy", f"{a} 45\n{b} 0\n")
    driver.run(1, whole, mib=500)
    eventually(lambda: use_of(berth, "memoryBytes") == {"a": 1000 * MIB, "b": 3000 * MIB, "whole": 500 * MIB})
    assert use_of(berth, "gpusUsed") == {"a": 0.45, "b": 0, "whole": 0.7}
    assert use_of(berth, "watts") == {"a": 100, "b": 100, "whole": 200} and use_of(berth, "celsius")["a"] == 60
    assert "70% 500Mi 200W 60C job/whole" in " ".join(berth("top").stdout.split())

    driver.clear(0, "busy")
    eventually(lambda: use_of(berth, "gpusUsed") == {"a": None, "b": None, "whole": 0.7})
    assert "1 have no reading" in berth("top").stdout


def test_a_mig_instance_has_compute_only_where_the_card_measures_it(start_server, berth):
    driver = Driver(
        berth.folder,
        1,
        gauges=lambda i: [0, 200, 60],
        mig=lambda i: 1,
        instances=lambda i: "1 9 4 12\n2 19 0 10",
        **H100,
    )
    start_server(*FAST, env=driver.env)
    large, small = start(berth, "large", "--mig", "3g.40gb"), start(berth, "small", "--mig", "1g.10gb")
    driver.set(0, "processes", f"{large} 9000 1\n{small} 100 2\n")
    eventually(lambda: use_of(berth, "memoryBytes") == {"large": 9000 * MIB, "small": 100 * MIB})
    assert use_of(berth, "gpusUsed") == {"large": None, "small": None}
    driver.set(0, "gpm", "1 70\n2 0\n")
    eventually(lambda: use_of(berth, "gpusUsed") == {"large": 0.3, "small": 0})


def test_the_bill_outlives_a_kill_and_the_jobs_and_keeps_names_as_text(watched, berth):
    berth.apply(Queues("1e3", 4))
    began = time.monotonic()
    berth.detach("first", "until [ -e end ]; do sleep 0.05; done", "--gpus", 2, "--queue", "1e3")
    berth("label", "job/first", "berth.dev/simulated-compute=50")
    eventually(lambda: berth.json("usage")["rows"][0]["gpuSecondsUsed"] > 0.5)
    watched.kill()
    (berth.folder / "end").touch()
    watched.start()
    berth("wait", "job/first")
    took, status = time.monotonic() - began, berth.json("get", "pod/first-0")["status"]
    berth("delete", "job/first")
    watched.kill()
    watched.start()
    (row,) = berth.json("usage")["rows"]
    assert row["gpuSecondsHeld"] == row["cost"] == (status["endTimeMs"] - status["startTimeMs"]) / 500 < 2 * took
    assert 0.5 < row["gpuSecondsUsed"] <= row["gpuSecondsHeld"] / 2 + 0.001
    (line,) = csv.DictReader(berth("usage", "-o", "csv").stdout.splitlines())
    assert (line["name"], float(line["cost"])) == ("'1e3", row["cost"])
    names = [berth.json("usage", "--by", by)["rows"][0]["name"] for by in ("queue", "job", "model")]
    assert names == ["1e3", "job/first", "NVIDIA L40S"] and "GPU-HOURS HELD" in berth("usage").stdout
    assert "since" in berth("usage", "--since", "soon", status=2).stderr


def test_a_user_gets_only_their_own_bill(root, watched, berth):
    for client in (berth, berth.as_user(61001)):
        client("run", "--gpus", 1, "--", "sleep", "0.1")
    assert sorted(row["name"] for row in berth.json("usage", "--by", "user")["rows"]) == ["61001", "root"]
    assert [row["name"] for row in client.json("usage", "--by", "user")["rows"]] == ["61001"]


def test_real_jupyter_is_stopped_only_once_its_kernel_is_idle_and_its_owner_is_told(
    watched, berth, notebook_tools, endpoint
):
    warning = Alarm("idle", "ReclaimWarning[1s].last() > 0", endpoint.url, pendingDuration="0s")
    berth.apply(Profile("all", 4), warning)
    berth("notebook", "create", "lab", "--hardware-profile", "all", env={"PATH": f"{notebook_tools}/bin:/usr/bin:/bin"})
    workspace = Path(berth.json("get", "notebook/lab")["status"]["workspace"])
    play("long-cell", berth("notebook", "open", "lab").stdout.strip())
    eventually((workspace / "begun").exists)
    berth.apply(Profile("all", 4, annotations=idle_after("2s", notice="1s")))
    berth.detach("next", "echo started", "--gpus", 4)
    held = use_of(berth, "cost")["lab"]
    eventually(lambda: use_of(berth, "cost")["lab"] > held + 4 * 5)
    assert berth.state_of("next") == "Capacity" and endpoint.accepted == []

    (workspace / "end").touch()
    assert berth.first_line("next") == "started" and endpoint.gets(1)["job"] == "notebook/lab"
    assert "its GPUs were idle for" in berth("why", "notebook/lab").stdout


# code-server takes up to two minutes to notice that the browser has gone.
@pytest.mark.parametrize(("kind", "lives"), [("jupyter", 5), pytest.param("vscode", 140, marks=pytest.mark.full)])
def test_a_real_notebook_lives_while_a_silent_command_runs_in_its_terminal(watched, berth, notebook_tools, kind, lives):
    berth.apply(Profile("one", 1))
    path = {"PATH": f"{notebook_tools}/bin:/usr/bin:/bin"}
    berth("notebook", "create", "lab", "--type", kind, "--hardware-profile", "one", env=path)
    play("long-command", berth("notebook", "open", "lab").stdout.strip(), kind)
    berth.apply(Profile("one", 1, annotations=idle_after("2s")))
    for _ in range(lives):
        held = use_of(berth, "cost")["lab"]
        eventually(lambda held=held: use_of(berth, "cost")["lab"] > held + 0.9)
    Path(berth.json("get", "notebook/lab")["status"]["workspace"], "over").write_text("")
    eventually(lambda: "its GPUs were idle for" in berth("why", "notebook/lab").stdout)


def test_real_code_server_that_nobody_has_open_is_stopped(watched, berth, notebook_tools):
    berth.apply(Profile("one", 1, annotations=idle_after("1s")))
    path = {"PATH": f"{notebook_tools}/bin:/usr/bin:/bin"}
    berth("notebook", "create", "edit", "--type", "vscode", "--hardware-profile", "one", "--detach", env=path)
    eventually(lambda: "its GPUs were idle for" in berth("why", "notebook/edit").stdout)


def test_an_idle_job_is_warned_where_its_owner_waits_and_is_held_until_released(watched, berth):
    berth.apply(Queues("default", 4), Profile("one", 1, annotations=idle_after("2s", notice="1s")))
    script = "[ -e tried ] && exit; touch tried; sleep 1000"
    run = berth.popen("run", "--name", "stall", "--hardware-profile", "one", "--", "sh", "-c", script)
    assert any("unless it does some work, it loses them at" in line for line in run.stderr)
    held = next(line for line in run.stderr if "Held" in line)
    assert "its GPUs were idle for 2s" in held and "`berth release job/stall`" in held
    assert berth.json("top")["runningPods"] == 0
    berth("release", "job/stall")
    assert run.wait(PATIENCE) == 0


def test_two_idle_jobs_do_not_displace_each_other_for_ever(watched, berth):
    berth.apply(Profile("all", 4, annotations=idle_after("1s", when="others-wait")))
    for name in "ab":
        berth.detach(name, f"echo {name} >> starts; sleep 1000", "--hardware-profile", "all")
    eventually(lambda: berth.state_of("a") == "Held" and berth.state_of("b") == "Running")
    assert eventually(lambda: berth.folder.joinpath("starts").read_text().split() == list("abab"))


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        (idle_after("soon"), "soon"),
        (idle_after("1m", notice="1h"), "cannot be longer"),
        (idle_after("1m", when="never"), "others-wait"),
    ],
)
def test_a_wrong_policy_is_refused(berth, annotations, message):
    assert message in berth.check(Profile("one", 1, annotations=annotations), status=1)

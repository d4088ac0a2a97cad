"""`berth run`, and the processes of a job."""

import os
import pty
import signal
import subprocess

import pytest
from harness import PATIENCE, Job, Object, Pod, Profile, Queues, Simulated, eventually, is_alive

pytestmark = pytest.mark.usefixtures("server")

# Prints the pids of a child, of a daemon in a session of its own with no environment, and of itself.
TREE = "sleep 1000 & a=$!; b=$(setsid env -i sh -c 'sleep 1000 >/dev/null & echo $!'); echo $a $b $$; "


def test_it_is_as_if_the_command_ran_here(berth):
    berth.folder.joinpath("sub dir").mkdir()
    script = 'pwd; echo "$GREETING"; umask; echo "$1"; echo oops >&2; exit 7'
    done = berth(
        "run",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "$(BERTH_POD) $$",
        status=7,
        env={"GREETING": "a\nb"},
        cwd=berth.folder / "sub dir",
        umask=0o027,
    )
    assert (done.stdout, done.stderr) == (f"{berth.folder}/sub dir\na\nb\n0027\n$(BERTH_POD) $$\n", "oops\n")


def test_output_and_arguments_may_be_any_bytes(berth):
    script = b'printf "$0"; head -c 3000000 /dev/zero'
    done = subprocess.run(
        [berth.program, "run", "sh", "-c", script, b"\xff\xfe"], capture_output=True, **berth.settings(text=False)
    )
    assert done.stdout == b"\xff\xfe" + bytes(3_000_000)
    assert len(berth.json("get", "jobs")["items"]) == 1


@pytest.mark.parametrize(
    ("command", "status"), [(["no-such-program"], 127), (["/etc/passwd"], 126), (["sh", "-c", "kill -9 $$"], 137)]
)
def test_exit_statuses_are_a_shells(berth, command, status):
    berth("run", "--", *command, status=status)


def test_the_environment_shows_nowhere_and_is_dropped_with_the_job(berth):
    berth("run", "-d", "--name", "j", "--", "sleep", "1000", env={"TOKEN": "s3cr3t-value"})
    views = [berth("get", "all", "-o", form).stdout for form in ("json", "yaml", "wide")] + [
        berth("describe", "all").stdout
    ]
    assert all("sleep" in view or "Running" in view for view in views) and "s3cr3t" not in "".join(views)
    assert berth("exec", "j", "--", "printenv", "TOKEN").stdout == "s3cr3t-value\n"
    berth("delete", "job/j")
    berth("run", "--name", "ended", "--", "true", env={"TOKEN": "s3cr3t-value"})
    berth("delete", "ended")
    assert eventually(lambda: not any(b"s3cr3t" in path.read_bytes() for path in berth.state.glob("berth.db*")))


def test_a_job_sees_exactly_its_cards(berth):
    berth.detach("other", "echo $BERTH_GPU_UUIDS; sleep 1000", "--gpus", 1)
    done = berth(
        "run",
        "--gpus",
        2,
        "--",
        "sh",
        "-c",
        "echo $CUDA_VISIBLE_DEVICES $BERTH_GPU_UUIDS; nvidia-smi -L",
        env={"CUDA_VISIBLE_DEVICES": "0"},
    )
    uuids = [card["uuid"] for card in berth.json("top")["nodes"][0]["gpus"]]
    assert berth.first_line("other") == uuids[0]
    assert done.stdout.splitlines() == [
        "0,1 " + ",".join(uuids[2:]),
        *(f"GPU {i}: NVIDIA L40S (UUID: {uuids[2 + i]})" for i in (0, 1)),
    ]
    assert "nvidia-smi: these GPUs are simulated" in done.stderr
    assert berth(
        "run", "--", "sh", "-c", 'echo "[${CUDA_VISIBLE_DEVICES-unset}]"; nvidia-smi', status=6
    ).stdout.startswith("[]\nNo devices")


def test_the_simulated_nvidia_smi_answers_queries_and_topo(berth):
    def smi(*words, status=0):
        return berth("run", "--gpus", 3, "--", "nvidia-smi", *words, status=status).stdout

    assert (
        smi("--query-gpu=index,name,memory.total", "--format=csv", "-i", 1)
        == "index, name, memory.total [MiB]\n1, NVIDIA L40S, 46068 MiB\n"
    )
    assert smi("--query-gpu", "memory.total,count", "--format=csv,noheader,nounits") == "46068, 3\n" * 3
    assert smi("topo", "-m").splitlines()[1].split() == ["GPU0", "X", "NODE", "SYS", "0-31", "0"]
    assert smi("--query-gpu=nonsense", "--format=csv", status=2) == ""


def test_shares_are_told_their_size(berth):
    berth.detach("first", "sleep 1000", "--gpu-fraction", "0.5")
    assert berth("run", "--gpu-memory", "10Gi", "--", "printenv", "BERTH_GPU_MEMORY_MIB").stdout == "10240\n"
    assert {pod["metadata"]["annotations"]["berth.dev/gpus"] for pod in berth.json("get", "pods")["items"]} == {"0"}


def test_a_waiting_job_says_why_and_starts_when_it_can(berth):
    berth.detach("hog", "sleep 1000", "--gpus", 3)
    waiter = berth.popen("run", "--gpus", 2, "--", "echo", "started")
    assert "Waiting for capacity (Capacity): it needs 2 GPUs on one node; only 1 is free" in waiter.stderr.readline()
    berth("delete", "job/hog")
    assert waiter.communicate(timeout=PATIENCE)[0] == "started\n"


def test_a_job_that_names_what_is_missing_is_refused_and_leaves_nothing(berth):
    berth.apply(Queues("research", 1), Profile("two", 2, namespace="x"))
    assert 'did you mean "research"' in berth("run", "--queue", "reserch", "--", "true", status=125).stderr
    assert 'not in namespace "y"' in berth("run", "--hardware-profile", "y/two", "--", "true", status=125).stderr
    assert berth.json("get", "all")["items"] == []


@pytest.mark.parametrize("ending", ["interrupt", "delete", "exit"])
def test_the_whole_tree_ends(berth, ending):
    run = berth.popen("run", "--name", "j", "--gpus", 1, "--", "sh", "-c", TREE + ("" if ending == "exit" else "wait"))
    pids = run.stdout.readline().split()
    assert len(pids) == 3
    if ending == "interrupt":
        run.send_signal(signal.SIGINT)
    if ending == "delete":
        berth("delete", "job/j")
    assert run.wait(PATIENCE) == {"interrupt": 130, "delete": 125, "exit": 0}[ending]
    assert not any(map(is_alive, pids))
    assert berth.json("top")["runningPods"] == 0


@pytest.mark.parametrize("name", ["INT", "TERM"])
def test_an_interrupted_job_gets_the_same_signal_and_is_heard_out(berth, name):
    script = f"trap 'sleep 0.2; echo saved; exit' {name}; echo ready; while :; do sleep 0.1; done"
    run = berth.popen("run", "--", "sh", "-c", script)
    assert run.stdout.readline() == "ready\n"
    run.send_signal(signal.Signals[f"SIG{name}"])
    assert run.stdout.read() == "saved\n"


def test_a_job_outlives_a_hang_up_but_not_a_closed_pipe(berth):
    run = berth.popen("run", "--name", "stays", "--", "sh", "-c", "echo up; sleep 1000")
    run.stdout.readline()
    run.send_signal(signal.SIGHUP)
    run.wait()
    run = berth.popen("run", "--name", "goes", "--", "yes")
    run.stdout.close()
    assert run.wait(PATIENCE) == 141
    assert berth.state_of("stays") == "Running" and eventually(lambda: berth.state_of("goes") == "Cancelled")


def test_a_time_limit_ends_it(berth):
    assert "time limit" in berth("run", "--name", "j", "--time", "1s", "--", "sleep", "1000", status=143).stderr
    assert berth.state_of("job/j") == "DeadlineExceeded"


@pytest.mark.parametrize("restart", [False, True])
def test_a_raised_time_limit_holds_also_while_the_server_is_down(server, berth, restart):
    berth.detach("j", "echo $$; sleep 3; touch late; exec sleep 1000", "--time", "2s")
    job = berth.json("get", "job/j")
    job["spec"]["activeDeadlineSeconds"] = 5
    assert [berth.apply(job).stdout for _ in range(2)] == ["job/j configured\n", "job/j unchanged\n"]
    pid = berth.first_line("j")
    if restart:
        server.kill()
    eventually(lambda: not is_alive(pid))
    if restart:
        server.start()
    assert berth.folder.joinpath("late").exists()
    assert "time limit of 5s" in berth("wait", "job/j", status=1).stderr


def test_a_time_limit_is_changed_or_removed_on_the_job_and_not_on_its_template(berth):
    berth.detach("j", "sleep 3", "--time", "2s")
    job = berth.json("get", "job/j")
    job["spec"]["template"]["spec"]["activeDeadlineSeconds"] = 9
    assert "its time limit is spec.activeDeadlineSeconds" in berth.apply(job, status=1).stderr
    job["spec"]["template"]["spec"]["activeDeadlineSeconds"] = job["spec"].pop("activeDeadlineSeconds")
    berth.apply(job)
    berth("wait", "job/j")


def test_a_pods_own_time_limit_is_given_as_the_cause(berth):
    berth.apply(Job("j", backoffLimit=0, template={"spec": Pod("", "sleep 1000", activeDeadlineSeconds=1)["spec"]}))
    berth("wait", "job/j", status=1)
    assert berth.state_of("j") == "DeadlineExceeded" and "BackoffLimit" not in berth("describe", "job/j").stdout


def test_describe_shows_the_command_as_it_was_typed(berth):
    berth("run", "--name", "j", "--", "sh", "-c", "echo $(date) $$")
    assert "sh -c 'echo $(date) $$'" in berth("describe", "job/j").stdout


@pytest.mark.parametrize(("running", "waiting"), [(-1, 0), (0, 5), (-5, -1)])
def test_a_priority_that_is_a_number_evicts_nobody(berth, running, waiting):
    berth.detach("first", "sleep 1000", "--gpus", 4, f"--priority={running}")
    berth.detach("second", "true", "--gpus", 4, *([f"--priority={waiting}"] if waiting else []))
    assert (berth.state_of("first"), berth.state_of("second")) == ("Running", "Capacity")


def test_a_job_waits_for_a_cordoned_node(berth):
    berth.apply(Object("v1", "Node", "a", {"unschedulable": True}))
    berth.detach("j", "true", "--gpus", 4)
    berth.detach("large", "true", "--gpus", 8)
    assert (berth.state_of("j"), berth.state_of("large")) == ("Capacity", "NeverFits")
    assert "cordoned" in berth("why", "j").stdout
    berth("delete", "node/a")
    berth("wait", "job/j")


def test_priority_decides_who_goes_next(berth):
    berth.apply(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
    )
    for name, options in {"early": [], "number": ["--priority", 5], "class": ["--priority", "high"]}.items():
        berth.detach(name, f"echo {name} >> order", "--gpus", 8, *options)
    assert berth.state_of("early") == "NeverFits"
    berth.apply(Simulated("b", "H200", 8))
    berth("wait", "jobs", "--all")
    assert berth.folder.joinpath("order").read_text().split() == ["class", "number", "early"]


def test_exec_has_the_jobs_cards_and_the_callers_streams(berth):
    berth.detach("j", "echo $BERTH_GPU_UUIDS; sleep 1000", "--gpus", 2)
    done = berth(
        "exec",
        "-i",
        "job/j",
        "--",
        "sh",
        "-c",
        "cat; echo $BERTH_GPU_UUIDS; echo e >&2; exit 3",
        input="in\n",
        status=3,
    )
    assert (done.stdout, done.stderr) == (f"in\n{berth.first_line('j')}\n", "e\n")


@pytest.mark.parametrize("ending", ["job", "client", "server"])
def test_exec_does_not_outlive_its_job_its_caller_or_the_server(server, berth, ending):
    berth.detach("j", "sleep 1000")
    client = berth.popen("exec", "j", "--", "sh", "-c", TREE + "wait")
    pids = client.stdout.readline().split()
    {"job": lambda: berth("delete", "job/j"), "client": client.kill, "server": server.kill}[ending]()
    assert len(pids) == 3 and eventually(lambda: not any(map(is_alive, pids)))
    assert client.wait(PATIENCE) != 0


def test_exec_gives_a_terminal(berth):
    berth.detach("j", "sleep 1000")
    near, far = pty.openpty()
    client = berth.popen(
        "exec", "-it", "j", "--", "sh", "-c", "echo ready >/dev/tty; read x; exit $x", stdin=far, stdout=far
    )
    assert os.read(near, 100).startswith(b"ready")
    os.write(near, b"42\r")
    assert client.wait(PATIENCE) == 42

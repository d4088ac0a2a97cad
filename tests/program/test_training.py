"""Gangs across the nodes of a simulated fleet: `run --nodes`, interruptions and checkpoints."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, Job, Object, Pod, Simulated, eventually
from kube import Class, Gang

FABRIC = "topology.nebius.com/gpu-cluster-id"
# Saves on SIGTERM and exits with 0, as many programs do. A later attempt prints what was saved.
RESUMES = """
own=$BERTH_CHECKPOINT_DIR/$NODE_RANK
[ $BERTH_ATTEMPT = 1 ] || { echo resumed $(cat $own); exit; }
trap 'echo saved >$own; exit 0' TERM
echo periodic >$own; echo started; while :; do sleep 0.05; done
"""


@pytest.fixture
def fleet(start_server, berth):
    started = start_server("--simulate")
    berth("apply", "-f", ROOT / "examples/training/fabric.yaml")
    return started


def start_gang(berth, *options):
    run = berth.popen("run", "--name", "train", "--nodes", 2, "--gpus", 8, *options, "--", "sh", "-c", RESUMES)
    assert sorted(run.stdout.readline() for _ in range(2)) == ["[rank 0] started\n", "[rank 1] started\n"]
    return run


def finish(run):
    out, errors = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, errors
    return sorted(out.splitlines()), errors


def test_a_gang_waits_for_one_fabric_unless_it_may_span(start_server, berth):
    start_server("--simulate")
    berth.apply(Simulated("east", "H100-80GB", 8, {"topology.nebius.com/gpu-cluster-id": "east"}, replicas=4))
    berth.detach("first", "sleep 1000", "--gpus", 8)
    gang = ("--nodes", 4, "--gpus", 8)
    berth.detach("waits", "true", *gang)
    berth.apply(Simulated("west", "H100-80GB", 8, {"topology.nebius.com/gpu-cluster-id": "west"}, replicas=3))
    why = berth("why", "waits").stdout
    assert "(Topology): its 4 pods must share one RDMA fabric" in why and "with --span-fabrics" in why
    for options in (["--span-fabrics"], ["--rdma", "none"]):
        berth("run", *gang, *options, "--", "true")
    berth("delete", "job/first")
    berth("wait", "job/waits")
    pods = berth.json("get", "pods", "-l", "job-name=waits")["items"]
    assert {pod["spec"]["nodeName"].split("-")[0] for pod in pods} == {"east"}


def test_each_rank_has_its_own_node_of_one_fabric_and_what_torchrun_needs(fleet, berth):
    script = (
        "echo $BERTH_NODE $PET_NNODES $PET_NODE_RANK $PET_NPROC_PER_NODE $PET_MASTER_ADDR:$PET_MASTER_PORT $NCCL_IB_HCA"
    )
    done = berth("run", "--nodes", 3, "--gpus", 2, "--", "sh", "-c", script)
    port = re.search(r"127.0.0.1:(\d+)", done.stdout)[1]
    adapters = "=" + ",".join(f"mlx5_{i}" for i in range(8))
    assert sorted(done.stdout.splitlines()) == [
        f"[rank {i}] west-{i} 3 {i} 2 127.0.0.1:{port} {adapters}" for i in range(3)
    ]
    assert "has 3 simulated nodes: west-0, west-1, west-2" in done.stderr


def test_a_rank_that_fails_ends_the_job_with_its_status(fleet, berth):
    done = berth("run", "--nodes", 3, "--", "sh", "-c", "[ $NODE_RANK != 1 ] || exit 7; sleep 600", status=7)
    assert "failed in rank 1: it exited with status 7" in done.stderr


def test_more_nodes_than_there_are_and_wrong_flags_are_told(fleet, berth):
    berth("run", "--detach", "--name", "wide", "--nodes", 10, "--gpus", 1, "--", "true")
    assert berth.state_of("wide") == "NeverFits"
    for flags, complaint in (
        (["--nodes", 0], "--nodes"),
        (["--nodes", 2, "--name", "1.x"], "part of host names"),
        (["--volume", "data"], "CLAIM:/PATH"),
        (["--volume", "data:/data"], "is for a cluster"),
        (["--checkpoint", "/proc/none"], "/proc/none"),
    ):
        assert complaint in berth("run", *flags, "--", "true", status=125).stderr


def test_a_drain_lets_every_rank_save_and_the_gang_resume_elsewhere(fleet, berth):
    run = start_gang(berth)
    berth("label", "node/west-1", "berth.dev/drain=true")
    out, errors = finish(run)
    assert out == ["[rank 0] resumed saved", "[rank 1] resumed saved"]
    assert "node west-1 is being drained (NodeDrain)" in errors and "for attempt 2: west-0, west-2" in errors
    assert berth.json("get", "job/train")["status"].get("failed", 0) == 0
    attempts = berth("describe", "job/train").stdout.partition("Attempts:\n")[2].splitlines()[1:3]
    assert re.match(r" +1 .* west-0, west-1 +node west-1 is being drained \(NodeDrain\)$", attempts[0])
    assert re.match(r" +2 .* west-0, west-2 +Complete$", attempts[1])


def test_a_node_that_dies_gives_its_rank_no_time_and_the_other_its_grace(fleet, berth):
    run = start_gang(berth)
    berth.apply(
        Object(
            "v1", "Node", "west-1", {"taints": [{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]}
        )
    )
    out, errors = finish(run)
    assert out == ["[rank 0] resumed saved", "[rank 1] resumed periodic"] and "(NodeLost)" in errors


def test_a_gang_that_loses_a_node_to_a_smaller_fleet_starts_again_whole(fleet, berth):
    run = start_gang(berth)
    berth.apply(Simulated("west", "H100-80GB", 8, {FABRIC: "west"}, replicas=1))
    assert "for attempt 2: east-0, east-1" in finish(run)[1]


def test_a_preempted_gang_keeps_its_turn_and_its_record_through_a_restart(start_server, berth):
    server = start_server("--simulate")
    berth.apply(Simulated("a", "H100-80GB", 8, replicas=2), Class("high", 10))
    run = start_gang(berth, "--checkpoint", "kept")
    berth.apply(Gang("later", 2, 8, script="sleep 600"))
    berth.detach("urgent", "until [ -e go ]; do sleep 0.05; done", "--gpus", 8, "--priority", "high")
    eventually(lambda: berth.state_of("urgent") == "Running" and berth.state_of("train") == "Capacity")
    server.kill()
    server.start()
    berth.folder.joinpath("go").touch()
    assert finish(run)[0] == ["[rank 0] resumed saved", "[rank 1] resumed saved"]
    job = berth.json("get", "job/train")
    assert "urgent" in job["status"]["attempts"][0]["message"]
    since = {
        pod["metadata"]["annotations"]["berth.dev/waiting-since"]
        for pod in berth.json("get", "pods", "-l", "job-name=train")["items"]
    }
    assert since == {job["metadata"]["creationTimestamp"]}
    berth("delete", "job/train")
    assert berth.folder.joinpath("kept/0").read_text() == "saved\n"


def test_removing_a_jobs_own_folder_follows_no_link(server, berth):
    script = "ln -s $PWD $BERTH_CHECKPOINT_DIR/link; echo $BERTH_CHECKPOINT_DIR"
    folder = Path(berth("run", "--name", "j", "--", "sh", "-c", script).stdout.strip())
    server.kill()
    server.start()
    assert folder.is_dir() and str(folder) in berth("describe", "job/j").stdout
    berth("delete", "job/j")
    berth("checkpoint", "delete", "j")
    eventually(lambda: not folder.exists())
    berth("run", "--", "true")
    eventually(lambda: list(folder.parent.rglob("*")) == [folder.parent / ".trash"])
    assert berth.state.is_dir()


def test_manifests_get_a_place_and_an_attempt_too(server, berth):
    script = "echo $BERTH_ATTEMPT $BERTH_CHECKPOINT_URL $BERTH_CHECKPOINT_DIR"
    berth.apply(Job("j", script, annotations={"berth.dev/checkpoint": "s3://runs/j"}), Pod("p", script))
    assert berth.first_line("j") == "1 s3://runs/j"
    assert berth.first_line("p").startswith(f"1 {berth.state}/checkpoints/")


@pytest.mark.full
def test_the_example_trains_under_torchrun_and_resumes_to_the_same_weights(fleet, berth, training_tools):
    def train(name, *options):
        words = ["run", "--name", name, "--nodes", 2, "--gpus", 1, "--", training_tools / "bin/torchrun"]
        return berth.popen(
            *words, ROOT / "examples/training/train.py", "--steps=300", *options, stderr=subprocess.DEVNULL
        )

    weights = train("calm").communicate(timeout=PATIENCE)[0].splitlines()[-1]
    run = train("troubled", "--save-every=50", "--pause=0.02")
    next(line for line in run.stdout if "saved step" in line)
    berth("label", "node/west-0", "berth.dev/drain=true")
    out = run.communicate(timeout=PATIENCE)[0]
    step = re.search(r"saved step (\d+) on SIGTERM", out)[1]
    assert f"attempt 2 begins at step {step}" in out and "done: weights" in weights and out.splitlines()[-1] == weights

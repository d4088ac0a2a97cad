"""Several users on one server. The uids need no accounts."""

import os

import pytest
from harness import Job, Pod, Queues, Simulated, eventually

pytestmark = pytest.mark.usefixtures("root")
OWNER, OTHER = 61001, 61002


def test_a_job_runs_as_its_submitter_whatever_it_claims(server, berth):
    owner = berth.as_user(OWNER)
    assert owner("run", "--gpus", 1, "--", "sh", "-c", "id -u; id -G; nvidia-smi -L | wc -l").stdout.split() == [
        str(OWNER),
        str(OWNER),
        "1",
    ]
    claim = {"berth.dev/user": "0:0"}
    pod = Pod("p", "id -u", annotations=claim, securityContext={"runAsUser": 0})
    owner.apply(pod, Job("j", annotations=claim, template={"metadata": {"annotations": claim}, "spec": pod["spec"]}))
    assert owner("logs", "-f", "p").stdout == owner("logs", "-f", "j").stdout == f"{OWNER}\n"


def test_only_root_reads_enters_or_ends_anothers_job(server, berth):
    owner, other = berth.as_user(OWNER), berth.as_user(OTHER)
    owner.detach("j", "echo private; sleep 1000", "--gpus", 1)
    for words in (
        ["logs", "job/j"],
        ["logs", "-f", "pod/j-0"],
        ["get", "job/j"],
        ["describe", "pod/j-0"],
        ["why", "j"],
        ["delete", "job/j"],
        ["delete", "pod/j-0"],
        ["label", "job/j", "a=b"],
        ["wait", "job/j"],
    ):
        assert f"belongs to {OWNER}" in other(*words, status=1).stderr
    assert "belongs to" in other("exec", "job/j", "--", "id", status=125).stderr
    assert f"job/j-{OTHER} created" in other.apply(Job("j")).stdout
    other("delete", "all", "--all")
    assert other.json("get", "all")["items"] == [] and f"job/j ({OWNER})" in other("top").stdout
    other("run", "--", "sh", "-c", f"! cat {berth.state}/berth.db && ! ls {berth.state}/pods")

    assert berth.first_line("j") == "private"
    assert berth("exec", "j", "--", "id", "-u").stdout == f"{OWNER}\n"
    berth("label", "job/j", "a=b")
    owner("delete", "job/j")


def test_only_root_edits_queues_nodes_and_raw_priorities(server, berth):
    user = berth.as_user(OWNER)
    berth.apply(Queues("q", 1))
    for refused in (
        user.apply(Queues("q", 8), Job("j"), status=1),
        user.apply(Simulated("b", "T4", 1), status=1),
        user("delete", "cq/q", status=1),
        user("label", "node/a", "x=y", status=1),
        user("run", "--priority", 9, "--", "true", status=125),
    ):
        assert "only root may" in refused.stderr
    assert "any:0/1" in user("get", "cq").stdout and berth.json("get", "jobs")["items"] == []


def test_quota_can_be_made_binding(start_server, berth):
    start_server("--simulate", "--require-queue")
    berth.apply(Simulated("a", "T4", 2), Queues("default", 1))
    user = berth.as_user(OWNER)
    assert "GPUs need a queue" in user("run", "-n", "mine", "--gpus", 2, "--", "true", status=125).stderr
    user("run", "-n", "mine", "--", "true")
    user("run", "--gpus", 1, "--", "true")


def test_one_users_jobs_do_not_prune_anothers(start_server, berth):
    start_server("--keep-count", 1)
    berth("run", "--name", "mine", "--", "echo", "kept")
    user = berth.as_user(OWNER)
    for name in "ab":
        user("run", "--name", name, "--", "true")
    eventually(lambda: user("get", "jobs", "-o", "name").stdout == "job/b\n")
    assert berth("logs", "mine").stdout == "kept\n"


def test_a_server_that_is_not_root_serves_its_own_user_alone(start_server, berth):
    berth.state.mkdir()
    os.chown(berth.state, OWNER, OWNER)
    owner = berth.as_user(OWNER)
    start_server("--simulate", client=owner)
    owner.apply(Simulated("a", "T4", 1), Queues("default", 1))
    assert owner("run", "--gpus", 1, "--", "id", "-u").stdout == f"{OWNER}\n"
    for stranger in (berth.as_user(OTHER), berth):
        assert "serves only" in stranger("run", "--", "true", status=125).stderr


def test_a_user_exports_only_their_own_history_and_gets_no_system_priority(server, berth):
    owner, other = berth.as_user(OWNER), berth.as_user(OTHER)
    owner("run", "--name", "private", "--", "true")
    assert ["private" in user("export", "history").stdout for user in (owner, other, berth)] == [True, False, True]
    assert "only root" in other("run", "--priority", "system-node-critical", "--", "true", status=125).stderr

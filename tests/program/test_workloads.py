"""Pods, Jobs and Deployments as real processes, and the commands that look after them."""

import pytest
import yaml
from harness import PATIENCE, QUEUE, Container, Deployment, Job, Object, Pod, Queues, Simulated, eventually, is_alive

pytestmark = pytest.mark.usefixtures("server")


def test_an_indexed_job_runs_each_index_once(berth):
    berth.apply(Job("j", "echo index $JOB_COMPLETION_INDEX", 2, completionMode="Indexed", completions=5, parallelism=3))
    assert sorted(berth("logs", "-f", "job/j").stdout.splitlines()) == [f"[j-{i}] index {i}" for i in range(5)]
    assert berth("wait", "job/j", "--for=condition=complete").stdout == "job/j condition met\n"
    assert berth("get", "jobs", "--no-headers").stdout.split()[:4] == ["j", "Complete", "5/5", "6"]


def test_a_failing_job_is_tried_again_and_then_says_why_it_failed(berth):
    berth.apply(Job("j", "echo try; exit 3", backoffLimit=1))
    assert "BackoffLimitExceeded" in berth("wait", "job/j", "--for=condition=Complete", status=1).stderr
    assert berth("logs", "job/j").stdout == "try\ntry\n"
    assert "pod j-1 failed: it exited with status 3" in berth("why", "job/j").stdout


def test_a_process_that_ignores_the_deadline_is_killed_after_its_grace(berth):
    pod = Pod("p", "trap '' TERM; echo $$; while :; do sleep 1; done", terminationGracePeriodSeconds=1)
    berth.apply(Job("j", activeDeadlineSeconds=1, template={"spec": pod["spec"]}))
    berth("wait", "job/j", "--for=condition=Failed")
    assert berth.state_of("job/j") == "DeadlineExceeded" and not is_alive(berth.first_line("j"))


def test_init_containers_sidecars_and_their_cards(berth):
    def says(name, gpus, then="", **fields):
        return Container(name, f'echo {name} "$BERTH_GPU_UUIDS"; {then}', gpus, workingDir=str(berth.folder), **fields)

    first = [
        says("side", 1, "touch up; sleep 1000", restartPolicy="Always"),
        says("init", 3, "until [ -e up ]; do sleep 0.1; done; touch ready"),
    ]
    berth.apply(Pod("p", initContainers=first, containers=[says("x", 2, "test -e ready"), says("z", 1)]))
    berth("wait", "pod/p")
    cards = {name: set(uuids.split(",")) for name, uuids in map(str.split, berth("logs", "p").stdout.splitlines())}
    assert len(cards["side"] | cards["x"] | cards["z"]) == 4 and cards["init"] == cards["x"] | cards["z"]
    assert berth("logs", "p", "-c", "z").stdout.split() == ["z", *cards["z"]]


def test_a_failed_init_container_fails_the_pod(berth):
    berth.apply(Pod("p", "echo main", initContainers=[Container("init", "exit 4")]))
    berth("wait", "pod/p", "--for=jsonpath={.status.phase}=Failed")
    assert berth.json("get", "pod/p")["status"]["exitCode"] == 4 and berth("logs", "p").stdout == ""


def test_a_manifest_gets_its_own_variables_and_none_of_the_servers(berth):
    env = [
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "B", "value": "$(POD)!"},
    ]
    berth.apply(Pod("p", containers=[Container(script="echo $(B) $B ${BERTH_STATE:-clean}", env=env)]))
    assert berth("logs", "-f", "p").stdout == "p! p! clean\n"


def test_a_deployment_restarts_scales_and_ends(berth):
    berth.apply(Deployment("d", "echo $$$$; exec sleep 1000", 1, replicas=2))
    berth("wait", "deployment/d", "--for=condition=Available")
    first = berth.first_line("pod/d-0")
    berth("exec", "pod/d-0", "--", "sh", "-c", f"kill {first}")
    second = eventually(lambda: berth("logs", "pod/d-0").stdout.split()[1:])[0]
    assert berth.json("get", "pod/d-0")["status"]["containerStatuses"][0]["restartCount"] == 1

    assert (
        berth.apply(Deployment("d", "echo $$$$; exec sleep 1000", 1, replicas=5)).stdout == "deployment/d configured\n"
    )
    assert "4 pods are running" in berth("why", "deployment/d").stdout and is_alive(second)
    berth("delete", "deployment", "d")
    assert not is_alive(second) and berth.json("get", "pods")["items"] == []


def test_apply_says_what_it_will_not_do_on_the_host(berth):
    done = berth.apply(
        Pod("p", containers=[Container(script="echo hi", image="busybox", envFrom=[{}])]),
        Pod("q", containers=[{"name": "c", "image": "x"}]),
    )
    assert "runs on the host, not in this image" in done.stderr and "does not honour envFrom" in done.stderr
    assert berth("logs", "-f", "p").stdout == "hi\n"
    assert berth.state_of("q") == "Invalid" and "--podman" in berth("why", "q").stdout


def test_an_export_applies_again_unchanged_and_a_command_cannot_change(berth):
    berth.apply(
        Queues("q", 2),
        Job("j", "sleep 1000", 1, labels={QUEUE: "q"}),
        Pod("p", "sleep 1000", 1),
        Deployment("d", "sleep 1000"),
    )
    export = berth("get", "flavors,cq,lq,simulatednodes,deploy,jobs,pods", "-o", "yaml").stdout
    assert len(yaml.safe_load(export)["items"]) == 9
    done = berth.apply(export)
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["unchanged"] * 7
    assert "skipped, since it belongs to job/j" in done.stderr
    assert "cannot change" in berth.apply(Job("j", "other"), status=1).stderr


def test_nobody_gets_round_the_queue_by_writing_berths_fields(berth):
    berth.apply(Queues("default", 1), Pod("first", "sleep 1000", 1))
    forged = berth.json("get", "pod/first")
    forged["metadata"]["name"] = "forged"
    berth.apply(forged, Pod("pinned", gpus=1, nodeName="a"))
    assert (berth.state_of("forged"), berth.state_of("pinned")) == ("Quota", "Quota")


def test_labels_move_waiting_jobs_and_open_nodes(berth):
    berth.apply(
        Queues("full", 0),
        Simulated("b", "T4", 1, replicas=2),
        Job("j", gpus=1, labels={QUEUE: "full"}),
        Pod("p", nodeSelector={"team": "x"}),
    )
    assert "--overwrite" in berth("label", "job/j", f"{QUEUE}=other", status=1).stderr
    berth("label", "job/j", f"{QUEUE}-")
    berth("label", "node/b-1", "team=x")
    berth("wait", "job/j", "pod/p")
    assert berth("get", "nodes", "-l", "team=x", "-o", "name").stdout == "node/b-1\n"
    assert berth.json("get", "pod/p")["spec"]["nodeName"] == "b-1"


def test_a_cordon_shows_and_keeps_labels(berth):
    berth("label", "node/a", "team=x")
    berth.apply(Simulated("small", "T4", 1), Object("v1", "Node", "a", {"unschedulable": True}), Pod("p", gpus=2))
    assert "a is ruled out by being cordoned" in berth("why", "p").stdout
    assert "cordoned" in berth("get", "nodes", "-l", "team=x").stdout and "cordoned" in berth("top").stdout
    assert "has no node" in berth.apply(Object("v1", "Node", "elsewhere"), status=1).stderr
    berth.apply(Object("v1", "Node", "a"))
    berth("wait", "pod/p")
    assert "team=x" in berth("get", "node/a", "--show-labels").stdout


def test_a_deployment_that_keeps_crashing_is_not_available(berth):
    berth.apply(Deployment("d", "exit 9"))
    assert eventually(lambda: "exited with status 9" in berth("why", "deployment/d").stdout)
    berth("wait", "deployment/d", "--for=condition=Available=false")
    assert eventually(lambda: berth("get", "deploy", "--no-headers").stdout.split()[1:3] == ["Waiting", "0/1"])


def test_namespaces_keep_names_apart(berth):
    berth("-n", "team", "run", "--name", "j", "--", "true")
    assert "add -n team" in berth("logs", "job/j", status=1).stderr
    assert berth("get", "jobs", "-A", "--no-headers").stdout.split()[:2] == ["team", "j"]


def test_top_describe_and_queues_show_the_same_use(berth):
    berth.apply(Queues("default", 3), Job("j", "sleep 1000", 2, parallelism=2))
    top = berth("top").stdout
    assert "simulated" in top and "2/3" in top
    assert sum("L40S" in line and "job/j" in line for line in top.splitlines()) == 2
    assert berth("get", "cq", "--no-headers").stdout.split() == [
        "default",
        "-",
        "BestEffortFIFO",
        "any:2/3",
        "1",
        "1",
        "Ready",
    ]
    assert "2 GPUs of flavor any in default" in berth("describe", "pod/j-0").stdout
    assert "Waiting for quota" in berth("describe", "job/j").stdout
    assert [pod["status"]["clusterQueue"] for pod in berth.json("get", "pods")["items"]] == ["default"] * 2
    assert "NODE" in berth("describe", "node/a").stdout.partition("Links:")[2]


def test_logs_tail_and_follow_from_before_the_start(berth):
    berth.detach("j", "seq 5; echo err >&2", "--gpus", 8)
    follower = berth.popen("logs", "-f", "j")
    assert "NeverFits" in follower.stderr.readline()
    berth.apply(Simulated("b", "H200", 8))
    assert follower.communicate(timeout=PATIENCE)[0] == "1\n2\n3\n4\n5\nerr\n"
    assert berth("logs", "j", "--tail", 2).stdout == "5\nerr\n"


def test_wait_times_out_with_the_reason_and_waits_for_deletion(berth):
    berth.detach("j", "true", "--gpus", 8)
    assert "NeverFits" in berth("wait", "job/j", "--timeout=0", status=1).stderr
    waiter = berth.popen("wait", "job/j", "--for=delete")
    berth("delete", "jobs", "--all")
    assert waiter.wait(PATIENCE) == 0
    berth("delete", "job/j", status=1)
    berth("delete", "job/j", "--ignore-not-found")
    assert "timed out" in berth("wait", "node/a", "--for=delete", "--timeout=0", status=1).stderr

"""A notebook's life on one server, its form, and users' files."""

import os
import signal
from pathlib import Path

import pytest
import yaml
from harness import GPU, PROFILE, ROOT, Group, Object, Profile, Queues, Simulated, eventually
from web import Notebook, sign_in

pytestmark = pytest.mark.usefixtures("stand_in_jupyter")
FORM = ROOT / "examples/notebooks/form.yaml"


def status_of(berth, name="lab"):
    return berth.json("get", f"notebook/{name}")["status"]


def reaches(berth, phase, name="lab"):
    return eventually(lambda: (status := status_of(berth, name))["phase"] == phase and status)


def test_a_profile_brings_its_amounts_tolerations_and_queue_within_its_limits(start_server, berth):
    start_server("--simulate")
    identifiers = [
        {"identifier": GPU, "minCount": 1, "defaultCount": 2, "maxCount": 2},
        {"identifier": "cpu", "minCount": 2, "defaultCount": 8, "maxCount": 16},
        {"identifier": "memory", "defaultCount": "64Gi"},
    ]
    tolerant = {"type": "Node", "node": {"tolerations": [{"key": "gpu", "operator": "Exists"}]}}
    queued = {"type": "Queue", "kueue": {"localQueueName": "team"}}
    berth.apply(
        Simulated("a", "L40S", 4, taints=[{"key": "gpu", "effect": "NoSchedule"}]),
        Simulated("b", "T4", 1),
        Queues("team", 1),
        Profile("dual", 2, identifiers=identifiers, scheduling=tolerant),
        Profile("queued", 1, scheduling=queued),
    )
    create = ["notebook", "create", "lab", "--hardware-profile"]
    assert 'did you mean "dual"' in berth(*create, "duel", status=1).stderr
    assert "at most 2" in berth(*create, "dual", "--gpus=3", status=1).stderr
    assert "at least 2" in berth(*create, "dual", "--cpu=1", status=1).stderr
    berth(*create, "dual", "--cpu=4")
    allocated = berth.json("get", "node/a")["status"]["allocated"]
    assert allocated == allocated | {GPU: "2", "cpu": "4", "memory": "64Gi"}
    berth("notebook", "create", "second", "--hardware-profile=queued")
    assert "any:1/1" in berth("get", "cq").stdout


def test_stop_gives_the_cards_to_one_that_waits_and_says_why(server, berth):
    berth("notebook", "create", "lab", "--gpus=4")
    waiting = berth.popen("notebook", "create", "next", "--gpus=1")
    assert "Waiting for capacity" in waiting.stderr.readline()
    assert status_of(berth, "next")["waitingSince"] and berth.state_of("notebook/next") == "Capacity"
    berth("notebook", "stop", "lab")
    assert "it is running" in waiting.communicate()[1] and waiting.returncode == 0
    assert "`berth notebook start lab`" in berth("notebook", "open", "lab", status=1).stderr
    assert [line.split()[:2] for line in berth("notebook", "list").stdout.splitlines()[1:]] == [
        ["lab", "Stopped"],
        ["next", "Running"],
    ]


def test_one_that_no_node_fits_is_warned_of_and_starts_when_one_comes(server, berth):
    assert "cannot start as things are" in berth("notebook", "create", "lab", "--gpus=8", "--detach").stderr
    berth.apply(Simulated("b", "L40S", 8))
    reaches(berth, "Running")


def test_the_workspace_outlives_eviction_and_deletion_unless_asked(server, berth):
    berth.apply(Queues("default", 4, preemption={"withinClusterQueue": "LowerPriority"}))
    berth("notebook", "create", "lab", "--gpus=4")
    work = Path(status_of(berth)["workspace"], "work")
    work.write_text("kept")
    berth("run", "--gpus=4", "--priority=9", "--", "true")
    assert reaches(berth, "Running")["evictions"] == 1
    assert "comes before it" in sign_in(berth)("GET", "notebooks")["items"][0]["interruption"]["message"]
    assert "is kept" in berth("notebook", "delete", "lab").stderr
    berth("notebook", "create", "lab")
    assert berth("exec", "notebook/lab", "--", "cat", "work").stdout == "kept"
    berth("delete", "notebook/lab")
    assert work.exists()
    berth("notebook", "delete", "lab", "--workspace")
    assert not work.parent.exists()
    assert "there is no notebook/lab" in berth("notebook", "delete", "lab", "--workspace", status=1).stderr


def test_a_notebook_brings_a_node_up_and_lets_it_go(start_server, berth):
    start_server("--simulate")
    berth.apply(Group("l40s", "L40S", 2, idleTime="1s"), Profile("dual", 2))
    (profile,) = sign_in(berth)("GET", "namespaces/default/form")["profiles"]
    assert profile["vacancy"]["room"] == 0 and 'bring up 1 node of group "l40s"' in profile["vacancy"]["message"]
    assert berth.json("get", "nodes")["items"] == []
    berth("notebook", "create", "lab", "--hardware-profile=dual")
    assert len(berth.json("get", "nodes")["items"]) == 1
    berth("notebook", "stop", "lab")
    eventually(lambda: berth.json("get", "nodes")["items"] == [])


def test_one_that_never_answers_gives_its_cards_back_and_waiting_does_not_count(start_server, berth):
    start_server("--simulate", "--notebook-deadline=1s")
    berth.apply(Simulated("a", "T4", 1), Notebook("mute", 1, "sleep 1000"))
    berth.apply(Notebook("second", 1, "touch began; sleep 1000"))
    berth("run", "--gpus=1", "--", "true")
    assert reaches(berth, "Failed", "mute")["reason"] == "StartDeadline"
    assert Path(reaches(berth, "Failed", "second")["workspace"], "began").exists()


def test_a_missing_server_is_named_and_a_start_takes_the_new_path(server, berth):
    failed = berth("notebook", "create", "lab", "--gpus=4", env={"PATH": "/nowhere"}, status=1)
    assert "jupyter-lab was not found" in failed.stderr
    log = berth("logs", "notebook/lab")
    assert "not on the PATH" in log.stdout + log.stderr
    berth("run", "--gpus=4", "--", "true")
    assert "it is running" in berth("notebook", "start", "lab").stderr


def test_a_crash_brings_it_back_and_a_shutdown_stops_it(server, berth, stand_in_jupyter):
    script = f"trap 'exit 0' USR1; {stand_in_jupyter} & echo $$$$ >>pids; wait"
    assert "others may reach" in berth.apply(Notebook("lab", 1, f'rm -f "$BERTH_NOTEBOOK_SOCKET"; {script}')).stderr
    pids = Path(reaches(berth, "Running")["workspace"], "pids")
    os.kill(int(pids.read_text()), signal.SIGKILL)
    second = eventually(lambda: pids.read_text().split()[1])
    assert ["SIGKILL" in attempt["message"] for attempt in reaches(berth, "Running")["attempts"]] == [True]
    os.kill(int(second), signal.SIGUSR1)
    assert reaches(berth, "Stopped")["reason"] == "ShutDown"


def test_the_form_comes_from_kubeflows_file(start_server, berth):
    start_server("--simulate", "--notebook-form", FORM)
    spot = [{"key": "spot", "effect": "NoSchedule"}]
    berth.apply(Simulated("a", "T4", 1), Simulated("b", "L40S", 1, taints=spot))
    form = sign_in(berth)("GET", "namespaces/default/form")
    assert [option["title"] for option in form["gpuVendor"]["options"]] == ["NVIDIA", "AMD"]
    assert (form["images"]["vscode"]["value"], form["workspaceSize"]["value"]) == ("team/code-server:1", "50Gi")
    assert "the form offers spot" in berth("notebook", "create", "lab", "--tolerations=spit", status=1).stderr
    berth("notebook", "create", "lab", "--gpus=1", "--affinity=l40s", "--tolerations=spot")
    pod = berth.json("get", "pod/lab-0")["spec"]
    assert pod["nodeName"] == "b" and status_of(berth)["workspace"].endswith("/lab-home")
    assert pod["containers"][0]["resources"] == {
        "requests": {"cpu": "2", "memory": "8Gi", GPU: "1"},
        "limits": {"cpu": "3", GPU: "1"},
    }
    assert "--workspace` deletes it" in berth("notebook", "delete", "lab").stderr
    assert "lab-home is deleted" in berth("notebook", "delete", "lab", "--workspace").stderr


def test_a_mistake_in_the_form_is_placed(berth):
    assert "--notebook-form" in berth("check", "-f", FORM).stdout
    form = berth.folder / "form.yaml"
    form.write_text(FORM.read_text().replace("50Gi", "5Gi").replace("value: 8Gi", "value: 8 gigs"))
    found = berth("check", "-f", form, status=1).stdout
    assert "form.yaml:14:19: error" in found and "a workspace of 5Gi is likely to fill up" in found
    assert "form.yaml:14:19" in berth("serve", "--simulate", "--notebook-form", form, status=1).stderr
    form.write_text("")
    assert "is empty" in berth("serve", "--simulate", "--notebook-form", form, status=1).stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["creat", "lab"], 2, 'did you mean "create"'),
        (["create"], 2, "name one notebook"),
        (["create", "a.b"], 1, "part of host names"),
        (["create", "lab", "--type=rstudio"], 2, "jupyter"),
        (["create", "lab", "--gpus=two"], 1, "gpus"),
        (["create", "lab", "--gpus=-1"], 1, "gpus"),
        (["create", "lab", "--gpus=0.5"], 1, "choose a profile"),
        (["create", "lab", "--queue=none"], 1, "none"),
        (["create", "lab", "--workspace-size=30"], 1, "write a size as 30Gi"),
        (["create", "lab", "--image=x"], 1, "runs no images"),
        (["stop", "lab", "--gpus=1"], 2, "is for `berth notebook create`"),
        (["list", "-d"], 2, "is for `berth notebook create|start|stop`"),
        (["open", "lab"], 1, "not found"),
    ],
)
def test_a_wrong_call_is_named_and_stores_nothing(server, berth, words, status, message):
    assert message in berth("notebook", *words, status=status).stderr
    assert berth.json("get", "notebooks")["items"] == []


# Each is the sum over its containers: cards, thousandths of a CPU, and MiB.
@pytest.mark.parametrize(
    ("name", "gpus", "cpu", "memory"),
    [
        ("catalog-25-percent", 1, 2100, 4160),
        ("catalog-affinity-no-gpu-request", 0, 1100, 1088),
        ("catalog-whole-gpu", 1, 2100, 4160),
        ("code-server-gpu-with-pvc", 1, 4000, 8192),
        ("code-server-gpu", 1, 2000, 8192),
        ("odh-toleration-no-gpu-request", 0, 3100, 24640),
    ],
)
def test_a_users_notebook_fits_a_node_of_just_its_demand(berth, shared, name, gpus, cpu, memory):
    assert len(list(shared.glob("corpus/notebooks/*"))) == 6
    path = shared / f"corpus/notebooks/{name}.yaml"
    berth("check", "-f", path)
    text = path.read_text()
    notebook = next(yaml.safe_load_all(text))
    metadata, labels = notebook["metadata"], notebook["spec"]["template"]["spec"].get("nodeSelector", {})
    profile = metadata.get("annotations", {}).get(PROFILE)

    def action(text, gpus, cpu, memory):
        amounts = {GPU: str(gpus), "cpu": f"{cpu}m", "memory": f"{memory}Mi", "pods": "9"}
        node = Object("v1", "Node", "n1", labels=labels) | {"status": {"allocatable": amounts}}
        pods = berth.plan(text, node, *([Profile(profile, 1, metadata["namespace"])] if profile else []))
        return [pod["action"] for pod in pods.values()]

    if "kubeflow-resource-stopped" in text:
        assert action(text, gpus, cpu, memory) == []
        text = text.replace("kubeflow-resource-stopped", "was-stopped")
    assert action(text, gpus, cpu, memory) == ["start"]
    for less in [(gpus, cpu - 1, memory), (gpus, cpu, memory - 1)] + [(0, cpu, memory)] * gpus:
        assert action(text, *less) == ["wait"]

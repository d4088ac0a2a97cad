"""Each story is played on one server, on a real API server and through `plan`, and must end alike.

An ending gives, for each workload, how many of its pods have a node; or if none has, why it waits. Where a back end
ends otherwise, the story names the row of docs/differences.md that says why.
"""

import collections
import contextlib
import time
from dataclasses import dataclass, field

import pytest
from harness import QUEUE, ROOT, Deployment, Job, Kueue, Object, Pod, Queues, Simulated, eventually
from kube import Class, Gang, Node

STAYS = "exec sleep 1000"
GANG = {"berth.dev/gang": "true"}
HOLD = {"berth.dev/hold": "true"}


@dataclass
class Story:
    gpus: int  # Of the one node.
    steps: list  # Each is a list of objects, and the ending that the live back ends reach before the next.
    differences: dict = field(default_factory=dict)  # By back end: the row, and the last ending there.


def job(name, gpus, queue=None, **settings):
    return Job(name, STAYS, gpus, labels={QUEUE: queue} if queue else None, **settings)


def with_priority(workload, name):
    workload["spec"]["template"]["spec"]["priorityClassName"] = name
    return workload


def budget(name):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"job-name": name}}}
    return Object("policy/v1", "PodDisruptionBudget", name, spec)


def stopped_queue(name):
    return Kueue("LocalQueue", name, {"clusterQueue": "q", "stopPolicy": "Hold"})


STORIES = {
    "quota holds a job back, and a smaller one passes": Story(
        4,
        [
            ([Queues("q", 3), job("a", 2, "q")], {"a": 1}),
            ([job("b", 2, "q"), job("c", 1, "q")], {"a": 1, "b": "Quota", "c": 1}),
        ],
    ),
    "a job that can never fit says so": Story(
        2, [([job("big", 3), job("small", 1)], {"big": "NeverFits", "small": 1})]
    ),
    "a missing queue and a stopped one": Story(
        2,
        [
            (
                [Queues("q", 2), stopped_queue("s"), job("a", 1, "nowhere"), job("b", 1, "s"), job("c", 2, "q")],
                {"a": "Invalid", "b": "Held", "c": 1},
            )
        ],
    ),
    "the pods of a Job start one by one": Story(2, [([job("a", 1, parallelism=3, completions=3)], {"a": 2})]),
    "a gang starts whole or not at all": Story(
        3,
        [
            ([job("a", 1)], {"a": 1}),
            ([Gang("b", 3, script=STAYS), Gang("c", 2, script=STAYS)], {"a": 1, "b": "Capacity", "c": 2}),
        ],
    ),
    "a Deployment can be a gang": Story(
        3,
        [
            ([job("a", 1)], {"a": 1}),
            (
                [Deployment("b", STAYS, 1, 3, GANG), Deployment("c", STAYS, 1, 2, GANG)],
                {"a": 1, "b": "Capacity", "c": 2},
            ),
        ],
    ),
    "a queue runs a suspended Job, and without one it stays suspended": Story(
        2,
        [
            (
                [Queues("q", 2), job("a", 1, suspend=True), job("b", 2, "q", suspend=True)],
                {"a": "Held", "b": 1},
            )
        ],
    ),
    "a hold keeps a suspended Job from its queue": Story(
        2,
        [
            (
                [Queues("default", 2), job("a", 2, suspend=True, annotations=HOLD), job("b", 2, suspend=True)],
                {"a": "Held", "b": 1},
            )
        ],
    ),
    "a hold alone does nothing": Story(2, [([job("a", 2, annotations=HOLD)], {"a": 1})]),
    "the default queue does not resume a Job without GPUs": Story(
        2,
        [([Queues("default", 2), job("a", 0, suspend=True), job("b", 2, suspend=True)], {"a": "Held", "b": 1})],
    ),
    "a higher class evicts a gang whole": Story(
        2,
        [
            ([Class("high", 100), Gang("a", 2, script=STAYS)], {"a": 2}),
            ([with_priority(job("b", 1), "high")], {"a": "Capacity", "b": 1}),
        ],
    ),
    "a disruption budget protects a job": Story(
        1,
        [
            ([Class("high", 100), job("a", 1), budget("a")], {"a": 1}),
            ([with_priority(job("b", 1), "high")], {"a": "Capacity", "b": 1}),
        ],
        {"cluster": ("Disruption budgets", {"a": 1, "b": "Capacity"})},
    ),
    "a pod without an owner is evicted": Story(
        1,
        [
            ([Class("high", 100), Pod("a", STAYS, 1)], {"a": 1}),
            ([with_priority(job("b", 1), "high")], {"a": "Capacity", "b": 1}),
        ],
        {"cluster": ("An evicted pod without an owner", {"a": "gone", "b": 1})},
    ),
}


def ending_of(berth, names):
    pods = [pod for pod in berth.json("get", "pods")["items"] if pod["status"]["phase"] != "Failed"]
    pods = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
    placed = collections.Counter(pod["metadata"]["name"].split("-")[0] for pod in pods if pod["spec"].get("nodeName"))

    def why(name):
        return berth.state_of(name) if berth("why", name, status=None).returncode == 0 else "gone"

    return {name: placed[name] or why(name) for name in names}


def endings_of(story, back_end):
    endings = [ending for _, ending in story.steps]
    if back_end in story.differences:
        row, endings[-1] = story.differences[back_end]
        assert f"\n| {row} |" in (ROOT / "docs/differences.md").read_text()
    return endings


def play(story, back_end, create, look):
    for (objects, _), ending in zip(story.steps, endings_of(story, back_end), strict=True):
        create(*objects)
        with contextlib.suppress(AssertionError):
            eventually(lambda ending=ending: look(ending) == ending, patience=30)
        assert look(ending) == ending


@pytest.fixture(params=STORIES)
def story(request):
    return STORIES[request.param]


def test_on_one_server(story, start_server, berth):
    start_server("--simulate")
    berth.apply(Simulated("n", "L40S", story.gpus))
    play(story, "server", berth.apply, lambda names: ending_of(berth, names))


def test_on_a_cluster(story, cluster, controller, berth):
    def look(names):
        """It also does what a kubelet would."""
        cluster.reap()
        for pod in cluster.pods():
            if pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                cluster.start_pod(pod["metadata"]["name"])
        return ending_of(berth, names)

    cluster.create(Node("n", story.gpus))
    play(story, "cluster", cluster.create, look)


def test_a_deployments_gang_goes_on_serving_when_its_new_pods_find_no_node(cluster, start_controller):
    start_controller("--gang-timeout=1s")
    cluster.create(Node("n", 3), Deployment("d", STAYS, 1, 2, GANG))
    eventually(lambda: [cluster.state(pod) for pod in cluster.pods()] == ["n", "n"])
    cluster.patch("Deployment", "d", {"spec": {"replicas": 4}})
    eventually(lambda: sum("Capacity" in cluster.state(pod) for pod in cluster.pods()) == 2)
    time.sleep(2.5)
    assert cluster.terminating() == []


def test_in_a_plan(story, berth):
    objects = [item for step, _ in story.steps for item in step]
    ending = {}
    for pod in berth.plan(Simulated("n", "L40S", story.gpus), *objects).values():
        name = pod["owner"].partition("/")[2]
        placed = ending[name] if isinstance(ending.get(name), int) else 0
        ending[name] = placed + (pod["action"] == "start") or pod["reason"]
    assert ending == endings_of(story, "plan")[-1]

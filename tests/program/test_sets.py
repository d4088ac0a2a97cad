"""Sets on a real API server. Their own controllers are not here: each test makes the pods as that controller would."""

import re

import pytest
import yaml
from harness import BY_PRIORITY, QUEUE, ROOT, Object, Pod, Queues, eventually
from kube import Class, Node
from sets import (
    KINDS,
    REQUIRED,
    TRAINING,
    ChildJob,
    JobSet,
    LeaderWorkerSet,
    Member,
    MPIJob,
    PyTorchJob,
    RayCluster,
    Role,
    Template,
)


def test_a_pytorchjob_is_resumed_starts_whole_and_is_preempted_by_suspension(cluster, create, berth):
    cluster.create(Node("a", 2), Node("b", 1), Queues("q", 3, preemption=BY_PRIORITY), Class("high", 10))
    job = create(PyTorchJob("p", 2, Template(1), {QUEUE: "q"}, runPolicy={"suspend": True}))

    def current():
        return cluster.get("PyTorchJob", "p", version=KINDS["PyTorchJob"])

    def member(role, index):
        labels = {
            TRAINING + "job-name": "p",
            TRAINING + "replica-type": role.lower(),
            TRAINING + "replica-index": str(index),
        }
        return Member(job, f"p-{role.lower()}-{index}", job["spec"]["pytorchReplicaSpecs"][role]["template"], labels)

    eventually(lambda: not current()["spec"]["runPolicy"]["suspend"])
    cluster.create(member("Worker", 0), member("Worker", 1))
    assert "pytorchjob/p has 2 of its 3 pods" in cluster.reaches("p-worker-0", "GangIncomplete")
    assert berth.state_of("pytorchjob/p") == "GangIncomplete" and "0/3" in berth("get", "pytorchjobs").stdout
    cluster.create(member("Master", 0))
    for name in ("p-master-0", "p-worker-0", "p-worker-1"):
        eventually(lambda name=name: cluster.state(name) in ("a", "b"))
    assert len(berth.json("plan")["pods"]) == 3

    cluster.create(Pod("urgent", gpus=2, labels={QUEUE: "q"}, priorityClassName="high"))
    eventually(lambda: current()["spec"]["runPolicy"]["suspend"])
    assert cluster.terminating() == []
    for name in ("p-master-0", "p-worker-0", "p-worker-1"):
        cluster.remove(cluster.path("Pod", name))
    stopped = {"status": {"conditions": [{"type": "Suspended", "status": "True"}]}}
    cluster.patch("PyTorchJob", "p", stopped, version=KINDS["PyTorchJob"])
    cluster.reaches("urgent", "a")
    eventually(lambda: not current()["spec"]["runPolicy"]["suspend"])
    assert "urgent" in berth("describe", "pytorchjob/p").stdout.partition("Attempts:")[2]


def test_a_raycluster_starts_whole_under_its_quota_and_is_preempted_by_suspension(cluster, create, berth):
    cluster.create(
        Node("a", 4),
        Queues("q", 3, preemption=BY_PRIORITY),
        Class("high", 10),
        Pod("other", gpus=2, labels={QUEUE: "q"}),
    )
    cluster.reaches("other", "a")
    ray = create(RayCluster("r", 2, Template(1), {QUEUE: "q"}, suspend=True))
    groups = {"r-head": "headgroup", "r-gpu-worker-x": "gpu", "r-gpu-worker-y": "gpu"}

    def is_suspended():
        return cluster.get("RayCluster", "r", version="ray.io/v1")["spec"]["suspend"]

    eventually(lambda: not is_suspended())
    for name, group in groups.items():
        source = ray["spec"]["workerGroupSpecs"][0] if group == "gpu" else ray["spec"]["headGroupSpec"]
        cluster.create(Member(ray, name, source["template"], {"ray.io/cluster": "r", "ray.io/group": group}))
    cluster.reaches("r-head", "Quota")
    assert berth.state_of("raycluster/r") == "Quota"
    assert [pod["owner"] for pod in berth.json("plan")["pods"]].count("RayCluster/r") == 3
    cluster.finish("other")
    for name in groups:
        cluster.reaches(name, "a")

    cluster.create(Pod("urgent", gpus=3, labels={QUEUE: "q"}, priorityClassName="high"))
    eventually(is_suspended)
    for name in groups:
        cluster.remove(cluster.path("Pod", name))
    cluster.reaches("urgent", "a")
    assert is_suspended()
    stopped = {"status": {"conditions": [{"type": "RayClusterSuspended", "status": "True"}]}}
    cluster.patch("RayCluster", "r", stopped, version="ray.io/v1")
    eventually(lambda: not is_suspended())


@pytest.mark.parametrize(
    ("group", "spec", "started"),
    [
        ({}, {}, 3),
        ({"numOfHosts": 2}, {}, 0),
        ({"minReplicas": 3}, {}, 4),
        ({"maxReplicas": 1}, {}, 2),
        ({"suspend": True}, {}, 1),
        ({"replicas": 5}, {"enableInTreeAutoscaling": True}, 4),
    ],
)
def test_a_raycluster_has_the_pods_that_kuberay_would_make(berth, group, spec, started):
    plan = berth.plan(Node("a", 3), RayCluster("r", 2, Template(1), group=group, **spec))
    assert sum(pod["action"] == "start" for pod in plan.values()) == started


def test_the_chart_has_a_line_for_each_kind():
    lines = yaml.safe_load((ROOT / "deploy/helm/berth/workload-kinds.yaml").read_text())
    sources = [path.read_text() for path in (ROOT / "src/workloads/kinds").iterdir()]
    assert len(lines) == len(sources)
    for line in lines:
        (source,) = (text for text in sources if re.search(f'aliases = "{line["resource"]}[ "]', text))
        versions = re.search(r'api_versions = "([^"]*)"', source)[1].split()
        assert sorted(versions) == sorted(f"{line['group']}/{version}" for version in line["versions"])
        assert line["suspend"] == (".suspension" in source or "public KubeflowJob" in source)


def test_an_mpijobs_launcher_has_no_gpu_and_starts_with_its_workers(cluster, create):
    cluster.create(Node("a", 2))
    job = create(MPIJob("m", 2, Template(1)))
    roles = job["spec"]["mpiReplicaSpecs"]
    labels = {TRAINING + "operator-name": "mpi-operator", TRAINING + "job-name": "m"}
    cluster.create(ChildJob(job, "m-launcher", roles["Launcher"], labels | {TRAINING + "job-role": "launcher"}))
    eventually(lambda: "mpijob/m has 1 of its 3 pods" in cluster.state(cluster.pods("m-launcher")[0]))
    for index in "01":
        own = labels | {TRAINING + "job-role": "worker", TRAINING + "replica-index": index}
        cluster.create(Member(job, f"m-worker-{index}", roles["Worker"]["template"], own))
    assert cluster.settled("m-launcher", 1) == ["a"]
    cluster.reaches("m-worker-1", "a")


def test_a_jobsets_jobs_are_one_gang_in_one_rack(cluster, create):
    cluster.create(*(Node(f"{rack}{i}", 1, {"rack": rack}) for rack, size in (("a", 3), ("b", 4)) for i in range(size)))
    jobs = create(JobSet("s", Role("w", 2, Template(1, {REQUIRED: "rack"}), replicas=2)))
    for index in "01":
        names = {"jobset-name": "s", "replicatedjob-name": "w", "job-index": index}
        labels = {f"jobset.sigs.k8s.io/{key}": value for key, value in names.items()}
        cluster.create(ChildJob(jobs, f"s-w-{index}", jobs["spec"]["replicatedJobs"][0]["template"]["spec"], labels))
    assert (cluster.settled("s-w-0", 2), cluster.settled("s-w-1", 2)) == (["b0", "b1"], ["b2", "b3"])


def test_a_group_of_a_leaderworkerset_starts_and_stops_by_itself(cluster, create):
    cluster.create(Node("a", 5))
    servers = create(LeaderWorkerSet("l", 3, 2, Template(1)))
    template = servers["spec"]["leaderWorkerTemplate"]["workerTemplate"]
    for group in "012":
        for worker in "01":
            names = {"name": "l", "group-index": group, "worker-index": worker}
            labels = {f"leaderworkerset.sigs.k8s.io/{key}": value for key, value in names.items()}
            cluster.create(Member(servers, f"l-{group}-{worker}", template, labels))
    for name in ("l-0-0", "l-0-1", "l-1-0", "l-1-1"):
        cluster.reaches(name, "a")
        cluster.start_pod(name)
    eventually(lambda: "Capacity" in cluster.state("l-2-0"))
    cluster.call("POST", cluster.path("Pod", "l-1-1/eviction"), Object("policy/v1", "Eviction", "l-1-1"))
    eventually(lambda: cluster.terminating() == ["l-1-0", "l-1-1"])

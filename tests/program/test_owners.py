"""Owners above a pod's own, staged sets and stable templates, on a real API server.

The other projects' controllers are not here: each test makes the objects as that controller's source does.
"""

import copy
import time

import pytest
from harness import (
    BY_PRIORITY,
    GPU,
    PROFILE,
    QUEUE,
    Container,
    Deployment,
    Job,
    Object,
    Pod,
    Profile,
    Queues,
    eventually,
)
from kube import Class, Gang, Node
from sets import (
    KINDS,
    ChildJob,
    JobSet,
    LeaderWorkerSet,
    Member,
    RayCluster,
    RayJob,
    Role,
    Template,
    TrainJob,
    VolcanoJob,
    reference,
)

IN_Q = {QUEUE: "q"}
SUSPENDED = {"status": {"conditions": [{"type": "Suspended", "status": "True"}]}}


def owned(child, parent):
    child["metadata"]["ownerReferences"] = reference(parent)
    return child


def JobOfSet(jobs, role):
    name = jobs["metadata"]["name"]
    (spec,) = (each["template"]["spec"] for each in jobs["spec"]["replicatedJobs"] if each["name"] == role)
    names = {"jobset-name": name, "replicatedjob-name": role, "job-index": "0"}
    return ChildJob(jobs, f"{name}-{role}", spec, {f"jobset.sigs.k8s.io/{key}": value for key, value in names.items()})


def Staged(name):
    after = [{"name": "a", "status": "Ready"}]
    return JobSet(name, Role("a", 1, Template(2)), Role("b", 1, Template(2), dependsOn=after), labels=IN_Q)


def test_a_trainjob_waits_in_its_own_queue_and_is_preempted_by_its_own_suspension(cluster, create, berth):
    cluster.create(
        Node("a", 8), Queues("q", 4, preemption=BY_PRIORITY), Class("high", 10), Pod("first", gpus=1, labels=IN_Q)
    )
    cluster.reaches("first", "a")
    train = create(TrainJob("t", 2, 2, IN_Q, suspend=True))

    def is_suspended():
        return cluster.get("TrainJob", "t", version=KINDS["TrainJob"])["spec"]["suspend"]

    eventually(lambda: not is_suspended())
    jobs = create(owned(JobSet("t", Role("node", 2, Template(2))), train))
    cluster.create(JobOfSet(jobs, "node"))
    assert all(state.startswith("Quota") for state in cluster.settled("t-node", 2))
    assert berth.state_of("trainjob/t") == "Quota"
    assert {pod["owner"] for pod in berth.json("plan")["pods"]} == {"Pod/first", "TrainJob/t"}
    cluster.finish("first")
    eventually(lambda: cluster.settled("t-node", 2) == ["a", "a"])
    assert {pod["metadata"]["annotations"]["berth.dev/top-owner"] for pod in cluster.pods("t-node")} == {"TrainJob/t"}

    cluster.create(Pod("urgent", gpus=4, labels=IN_Q, priorityClassName="high"))
    eventually(is_suspended)
    assert cluster.terminating() == []
    cluster.patch("Job", "t-node", {"spec": {"suspend": True}})
    eventually(lambda: len(cluster.terminating()) == 2)
    cluster.patch("TrainJob", "t", SUSPENDED, version=KINDS["TrainJob"])
    assert is_suspended()
    cluster.reap()
    cluster.reaches("urgent", "a")
    eventually(lambda: not is_suspended())
    assert "failed" not in cluster.get("Job", "t-node")["status"]


def test_a_rayjob_is_suspended_in_place_of_its_cluster(cluster, create, berth):
    cluster.create(Node("a", 2), Queues("q", 2, preemption=BY_PRIORITY), Class("high", 10))
    job = create(RayJob("r", 1, Template(2), IN_Q))
    ray = create(owned(RayCluster("r-abcde", 1, Template(2), IN_Q), job))
    groups = {"headgroup": ray["spec"]["headGroupSpec"], "gpu": ray["spec"]["workerGroupSpecs"][0]}
    for name, group in groups.items():
        cluster.create(Member(ray, name, group["template"], {"ray.io/cluster": "r-abcde", "ray.io/group": name}))
    cluster.reaches("gpu", "a")
    cluster.create(Pod("urgent", gpus=2, labels=IN_Q, priorityClassName="high"))
    eventually(lambda: cluster.get("RayJob", "r", version="ray.io/v1")["spec"].get("suspend"))
    for path in (cluster.path("RayCluster", "r-abcde", "ray.io/v1"), *(cluster.path("Pod", name) for name in groups)):
        cluster.remove(path)
    cluster.patch("RayJob", "r", {"status": {"jobDeploymentStatus": "Suspended"}}, version="ray.io/v1")
    eventually(lambda: not cluster.get("RayJob", "r", version="ray.io/v1")["spec"]["suspend"])
    assert "urgent" in berth("describe", "rayjob/r").stdout


def test_a_volcano_job_is_a_gang_with_its_launcher(cluster, create, berth):
    cluster.create(Node("a", 4), Queues("q", 2))
    tasks = {"main": (1, Template()), "work": (3, Template(1))}
    job = create(VolcanoJob("v", tasks, IN_Q, minAvailable=3, schedulerName="volcano"))
    for task, index in (("work", 2), ("work", 1), ("work", 0), ("main", 0)):
        labels = {"volcano.sh/job-name": "v", "volcano.sh/task-spec": task, "volcano.sh/task-index": str(index)}
        pod = Member(job, f"v-{task}-{index}", job["spec"]["tasks"][task == "work"]["template"], labels)
        pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] = "v-uid"
        if task == "main":
            cluster.reaches("v-work-0", "GangIncomplete")
        cluster.create(pod)
    assert [cluster.reaches(f"v-{name}", "a") for name in ("main-0", "work-0", "work-1")] == ["a"] * 3
    cluster.reaches("v-work-2", "Quota")
    for name in ("main-0", "work-0", "work-1"):
        cluster.start_pod(f"v-{name}")
    assert berth.state_of("vcjob/v") == "Quota" and berth.json("get", "vcjob/v")["kind"] == "Job"


def test_a_cronjobs_label_reaches_its_jobs(cluster, controller, berth):
    cluster.create(Node("a", 4), Queues("q", 1))
    spec = {"schedule": "@daily", "jobTemplate": {"spec": Job("", parallelism=2, template=Template(1))["spec"]}}
    cron = cluster.create(Object("batch/v1", "CronJob", "c", spec, labels=IN_Q))
    assert cron["spec"]["jobTemplate"]["metadata"]["labels"] == IN_Q
    cluster.create(owned(Job("c-1", gpus=1, parallelism=2), cron))  # As from before the namespace was opted in.
    assert [state[:5] for state in cluster.settled("c-1", 2)] == ["Quota", "a"]
    cluster.start_pod(next(pod["metadata"]["name"] for pod in cluster.pods("c-1") if "nodeName" in pod["spec"]))
    assert berth.state_of("cronjob/c") == "Quota"


def test_an_unknown_owner_gives_its_queue_or_says_that_it_cannot_be_read(cluster, create, berth):
    cluster.create(Node("a", 8), Queues("q", 1))
    flow = create(Object("argoproj.io/v1alpha1", "Workflow", "w", {}, labels=IN_Q))
    cluster.create(owned(Job("step", gpus=1, parallelism=2), flow))
    eventually(lambda: [state[:5] for state in cluster.settled("step", 2)] == ["Quota", "a"])
    assert {(pod["owner"], pod["reason"]) for pod in berth.json("plan")["pods"]} == {
        ("Workflow/w", ""),
        ("Workflow/w", "Quota"),
    }
    secret = create(Object("example.com/v1", "Sweep", "s", {}, labels=IN_Q))
    cluster.create(owned(Pod("hidden", gpus=1), secret), owned(Pod("labelled", gpus=1, labels=IN_Q), secret))
    assert 'may not read its owner sweep/s (add "sweeps.example.com"' in cluster.reaches("hidden", "Invalid")
    cluster.reaches("labelled", "Quota")


def test_a_staged_set_holds_its_whole_quota_also_across_a_new_leader(cluster, create, controller, start_controller):
    cluster.create(Node("a", 8), Queues("q", 4), Pod("first", gpus=4, labels=IN_Q))
    cluster.reaches("first", "a")
    sets = {name: create(Staged(name)) for name in "xz"}
    cluster.create(*(JobOfSet(sets[name], "a") for name in "xz"))
    assert "it needs 4 GPUs" in cluster.settled("x-a", 1)[0]
    cluster.finish("first")
    eventually(lambda: cluster.settled("x-a", 1) == ["a"])
    controller.stop()
    start_controller()
    cluster.create(Pod("small", gpus=1, labels=IN_Q))
    cluster.reaches("small", "Quota")
    cluster.create(JobOfSet(sets["x"], "b"))
    assert cluster.settled("x-b", 1) == ["a"] and cluster.settled("z-a", 1)[0].startswith("Quota")


def test_a_jobset_that_restarts_keeps_its_quota_and_one_that_ends_does_not(cluster, create):
    cluster.create(Node("a", 8), Queues("q", 2))
    jobs = create(JobSet("s", Role("w", 2, Template(1)), labels=IN_Q))
    cluster.create(JobOfSet(jobs, "w"))
    assert cluster.settled("s-w", 2) == ["a", "a"]
    cluster.create(Pod("next", gpus=1, labels=IN_Q))
    cluster.remove(cluster.path("Job", "s-w"))
    eventually(lambda: cluster.reap() or not cluster.pods("s-w"))
    cluster.create(JobOfSet(jobs, "w"))
    assert cluster.settled("s-w", 2) == ["a", "a"] and cluster.reaches("next", "Quota")
    cluster.patch(
        "JobSet", "s", {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}, version=KINDS["JobSet"]
    )
    cluster.remove(cluster.path("Job", "s-w"))
    eventually(lambda: cluster.reap() or cluster.state("next") == "a")


def test_the_leader_of_an_exclusive_group_goes_where_its_workers_fit(cluster, create):
    cluster.create(*(Node(f"{rack}{i}", 1, {"rack": rack}) for rack, size in (("a", 2), ("b", 3)) for i in range(size)))
    servers = LeaderWorkerSet("l", 1, 3, Template(1))
    servers["metadata"]["annotations"] = {"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}
    servers = create(servers)
    names = {"name": "l", "group-index": "0", "worker-index": "0"}
    labels = {f"leaderworkerset.sigs.k8s.io/{key}": value for key, value in names.items()}
    cluster.create(Member(servers, "l-0", servers["spec"]["leaderWorkerTemplate"]["workerTemplate"], labels))
    cluster.reaches("l-0", "b")


def test_a_podgroup_takes_its_members_without_gpus_too(cluster, create):
    marks = {"labels": {"scheduling.x-k8s.io/pod-group": "g"}, "schedulerName": "coscheduler"}
    cluster.create(Node("a", 1), Pod("worker", gpus=1, **marks))
    assert "does not exist" in cluster.reaches("worker", "GangIncomplete")
    create(Object(KINDS["PodGroup"], "PodGroup", "g", {"minMember": 2}))
    cluster.create(Pod("launcher", **marks))
    assert cluster.reaches("worker", "a") == cluster.reaches("launcher", "a")


def test_a_group_of_kueues_whose_pods_come_one_by_one_starts(cluster, controller):
    notes = {"kueue.x-k8s.io/pod-group-total-count": "3", "kueue.x-k8s.io/pod-group-fast-admission": "true"}
    cluster.create(Node("a", 1), Pod("x-0", gpus=1, labels={"kueue.x-k8s.io/pod-group-name": "x"}, annotations=notes))
    cluster.reaches("x-0", "a")


def test_hamis_resources_become_a_share(cluster, controller):
    limits = {GPU: 1, "nvidia.com/gpumem": 3000, "nvidia.com/gpucores": 30}
    pod = cluster.create(Pod("p", containers=[Container(resources={"limits": limits})]))
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"berth.dev/share": "1"}
    assert pod["metadata"]["annotations"]["berth.dev/gpu-memory"] == "3000Mi" and "gpucores" in "".join(
        cluster.warnings
    )


def test_a_disabled_profile_still_serves_what_exists_and_a_transformer_gets_none(cluster, controller):
    owner = cluster.create(Profile("gpu", 1, cluster.namespace, enabled=False))
    labels = {"serving.kserve.io/inferenceservice": "m"}

    def gpus_of(component):
        pod = owned(Pod(component, labels=labels | {"component": component}, annotations={PROFILE: "gpu"}), owner)
        return cluster.create(pod)["spec"]["containers"][0]["resources"].get("limits", {}).get(GPU)

    eventually(
        lambda: (
            cluster.create(Deployment(f"d{len(cluster.made)}", annotations={PROFILE: "gpu"}, replicas=0))
            and "disabled" in "".join(cluster.warnings)
        )
    )
    assert (gpus_of("predictor"), gpus_of("transformer")) == ("1", None)


@pytest.mark.parametrize(
    "workload",
    [Staged("w"), LeaderWorkerSet("w", 0, 2, Template(1)), Deployment("w", gpus=1, replicas=0)],
    ids=lambda workload: workload["kind"],
)
@pytest.mark.parametrize("labels", [IN_Q, {QUEUE: "other"}, {"kueue.x-k8s.io/priority-class": "high"}])
def test_applying_again_or_relabelling_changes_no_template(cluster, create, workload, labels):
    workload = copy.deepcopy(workload)
    workload["metadata"]["labels"] = IN_Q
    stored = cluster.create(workload) if workload["kind"] == "Deployment" else create(workload)
    patch = {"metadata": {"labels": labels, "annotations": {"note": "hello"}}}
    if workload["kind"] != "Deployment":
        patch["spec"] = workload["spec"]
    assert cluster.patch(workload["kind"], "w", patch, version=workload["apiVersion"])["spec"] == stored["spec"]


def test_a_spare_ray_worker_is_evicted_alone(cluster, create):
    cluster.create(Node("a", 2), Class("high", 10))
    ray = create(RayCluster("r", 2, Template(1), group={"minReplicas": 1}, enableInTreeAutoscaling=True))
    worker = ray["spec"]["workerGroupSpecs"][0]
    for name, group in {"head": ray["spec"]["headGroupSpec"], "needed": worker, "spare": worker}.items():
        labels = {"ray.io/cluster": "r", "ray.io/group": "headgroup" if name == "head" else "gpu"}
        cluster.create(Member(ray, name, group["template"], labels))
        if name != "head":
            cluster.reaches(name, "a")
    cluster.create(Pod("urgent", gpus=1, priorityClassName="high"))
    assert eventually(cluster.terminating) == ["spare"]
    assert not cluster.get("RayCluster", "r", version="ray.io/v1")["spec"].get("suspend")


def test_a_gang_that_is_scaled_up_keeps_the_pods_that_run(cluster, start_controller):
    start_controller("--gang-timeout=1s")
    cluster.create(Node("a", 2))
    cluster.create(Gang("g", 2))
    assert cluster.settled("g", 2) == ["a", "a"]
    cluster.patch("Job", "g", {"spec": {"parallelism": 3, "completions": 3}})
    assert cluster.settled("g", 3).count("a") == 2
    time.sleep(3)  # Past the time-out.
    assert cluster.terminating() == []


def test_an_owner_from_before_berth_is_left_alone_until_it_rolls_out_anyway(cluster, controller):
    namespace = f"/api/v1/namespaces/{cluster.namespace}"
    cluster.call("PATCH", namespace, {"metadata": {"labels": {"berth.dev/managed": None}}})
    eventually(lambda: cluster.create(Pod(f"probe-{len(cluster.made)}", gpus=1))["spec"]["schedulerName"] != "berth")
    old = Deployment("d", gpus=1, replicas=0)
    old["metadata"]["labels"] = IN_Q
    template = cluster.create(old)["spec"]["template"]
    cluster.call("PATCH", namespace, {"metadata": {"labels": {"berth.dev/managed": "true"}}})
    eventually(lambda: cluster.create(Pod(f"probe-{len(cluster.made)}", gpus=1))["spec"]["schedulerName"] == "berth")
    assert cluster.patch("Deployment", "d", {"metadata": {"annotations": {"a": "b"}}})["spec"]["template"] == template
    rolled = cluster.patch("Deployment", "d", {"spec": {"template": {"metadata": {"annotations": {"a": "b"}}}}})
    assert rolled["spec"]["template"]["metadata"]["labels"][QUEUE] == "q"

"""What the controller does with pods, against a real API server."""

import json
import time

import pytest
from constraints import Claim, Near, StorageClass, Volume
from harness import BY_PRIORITY, GPU, QUEUE, Container, Deployment, Job, Kueue, Object, Pod, Queues, eventually
from kube import ALLOCATION, Class, Gang, Node


def Using(name, claim, **spec):
    return Pod(name, gpus=1, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": claim}}], **spec)


def test_one_write_starts_a_pod_and_carries_the_decision(cluster, controller):
    cluster.create(Node("a", 4), Queues("default", 4))
    eventually(lambda: cluster.get("LocalQueue", "default").get("status", {}).get("flavorsUsage"))
    kinds = [("pods", "binding"), ("pods", "status"), ("pods", "")]
    before = [cluster.writes(*kind) for kind in kinds]
    cluster.create(Pod("p", gpus=2))
    cluster.reaches("p", "a")
    use = lambda: cluster.get("LocalQueue", "default")["status"]["flavorsUsage"][0]["resources"]  # noqa: E731
    eventually(lambda: use() == [{"name": GPU, "total": "2"}])
    # The one write to a pod is its creation.
    assert [cluster.writes(*kind) - count for kind, count in zip(kinds, before, strict=True)] == [1, 0, 1]
    assert cluster.events("p") == []
    allocation = json.loads(cluster.get("Pod", "p")["metadata"]["annotations"][ALLOCATION])
    assert (allocation["queue"], allocation["charges"][0]["flavor"]) == ("default", "any")
    status = cluster.get("ClusterQueue", "default")["status"]
    assert (status["admittedWorkloads"], status["conditions"][0]["reason"]) == (1, "Ready")


def test_the_reason_is_on_the_pod_and_its_job_and_is_written_once(cluster, controller):
    cluster.create(Node("a", 4), Queues("q", 1), Pod("first", gpus=1, labels={QUEUE: "q"}))
    cluster.create(Job("second", gpus=1, labels={QUEUE: "q"}))
    assert cluster.settled("second", 1) == ['Quota: it needs 1 GPU; queue "q" is using 1 of its 1 in flavor "any"']
    pod = cluster.pods("second")[0]["metadata"]["name"]
    eventually(lambda: cluster.events("second") and cluster.events(pod))
    eventually(lambda: cluster.get("ClusterQueue", "q")["status"]["pendingWorkloads"] == 1)
    written = cluster.writes("pods", "status")
    cluster.create(Pod("other", gpus=8))
    cluster.reaches("other", "Unschedulable: NeverFits")
    assert cluster.writes("pods", "status") == written + 1
    cluster.finish("first")
    cluster.reaches(pod, "a")
    eventually(lambda: len(cluster.events(pod)) == 2)
    assert sorted(event.split(":")[0] for event in cluster.events(pod) + cluster.events("second")) == [
        "Quota",
        "Quota",
        "Scheduled",
    ]


def test_only_as_many_pods_are_unschedulable_as_quota_would_let_new_nodes_take(cluster, controller):
    cluster.create(Node("a", 1), Queues("default", 3), Job("j", gpus=1, parallelism=5, completions=5))
    reasons = lambda: [state.split(":")[0] for state in cluster.settled("j", 5)]  # noqa: E731
    eventually(lambda: reasons() == ["Capacity", "Capacity", "Unschedulable", "Unschedulable", "a"])
    cluster.create(Node("b", 8))
    eventually(lambda: reasons() == ["Quota", "Quota", "a", "b", "b"])


def test_a_restart_rebuilds_use_from_the_pods(cluster, start_controller):
    first = start_controller()
    cluster.create(Node("a", 4), Queues("default", 2), Pod("p", gpus=2))
    cluster.reaches("p", "a")
    first.kill()
    cluster.patch("Pod", "p", {"metadata": {"labels": {QUEUE: "elsewhere"}}})
    start_controller()
    cluster.create(Pod("q", gpus=1))
    cluster.reaches("q", "Quota")


def test_other_schedulers_pods_and_terminating_pods_keep_their_gpus(cluster, controller):
    mine = cluster.namespace
    cluster.enter(f"{mine}-other", managed=False)
    cluster.create(Node("a", 2), Pod("foreign", gpus=2, nodeName="a"))
    assert cluster.create(Pod("untaken", gpus=1))["spec"]["schedulerName"] == "default-scheduler"
    foreign, cluster.namespace = cluster.path("Pod", "foreign"), mine
    cluster.call("DELETE", foreign)
    cluster.create(Pod("p", gpus=1))
    cluster.reaches("p", "Unschedulable: Capacity")
    cluster.remove(foreign)
    cluster.reaches("p", "a")
    assert "nodeName" not in cluster.get("Pod", "untaken", namespace=f"{mine}-other")["spec"]


def test_cordons_conditions_and_the_pod_count_are_followed(cluster, controller):
    sick = Node("sick", 8)
    sick["status"]["conditions"].append({"type": "DiskPressure", "status": "True"})
    cluster.create(Node("cordoned", 8, unschedulable=True), sick, Node("small", 8, pods=1))
    cluster.create(Pod("plain", nodeName="small"), Pod("p", gpus=1))
    assert "pod slot" in cluster.reaches("p", "Unschedulable: Capacity")
    cluster.patch("Node", "cordoned", {"spec": {"unschedulable": False}})
    cluster.reaches("p", "cordoned")


def test_a_pod_follows_the_one_it_seeks_and_shuns_the_one_that_shuns_it(cluster, controller):
    cluster.create(Node("a", 8, {"zone": "1"}), Node("b", 8, {"zone": "2"}), Node("c", 8, {"zone": "2"}))
    cluster.create(Pod("worker", gpus=1, labels={"app": "worker"}, affinity=Near("podAffinity", "db", "zone")))
    assert "3 nodes are ruled out by its pod affinity" in cluster.reaches("worker", "Unschedulable")
    cluster.create(Pod("db", nodeName="b", labels={"app": "db"}, affinity=Near("podAntiAffinity", "worker")))
    cluster.reaches("worker", "c")


def test_a_gate_holds_a_pod_and_kueues_own_is_removed(cluster, controller):
    gates = [{"name": "kueue.x-k8s.io/admission"}, {"name": "example.com/wait"}]
    cluster.create(Node("a", 1), Pod("gated", gpus=1, schedulingGates=gates), Pod("free", gpus=1))
    cluster.reaches("free", "a")
    cluster.finish("free")
    assert cluster.state("gated").startswith("SchedulingGated")
    cluster.patch("Pod", "gated", {"spec": {"schedulingGates": gates[:1]}})
    cluster.reaches("gated", "a")


def test_claims_get_the_smallest_volume_on_the_chosen_node(cluster, controller):
    cluster.create(Node("a", 8), Node("b", 8), StorageClass("disk"), Using("p", "one"))
    assert 'claim "one" does not exist' in cluster.reaches("p", "Invalid")
    cluster.create(Volume("large", "disk", "b", "9Gi"), Volume("small", "disk", "b"))
    eventually(lambda: cluster.get("PersistentVolume", "small")["status"]["phase"] == "Available")
    cluster.create(Claim("one", "disk"))
    cluster.reaches("p", "b")
    cluster.create(Claim("two", "disk"), Claim("three", "disk"), Using("q", "two"), Using("r", "three"))
    cluster.reaches("q", "b")
    eventually(lambda: 'having no volume for claim "three"' in cluster.state("r"))
    assert [cluster.get("PersistentVolumeClaim", name)["spec"]["volumeName"] for name in ("one", "two")] == [
        "small",
        "large",
    ]


def test_a_pod_is_bound_only_once_its_volume_is_provisioned_and_moves_if_that_fails(cluster, controller):
    selected = "volume.kubernetes.io/selected-node"
    cluster.create(
        Node("a", 8), Node("b", 8), StorageClass("cloud", "csi.example.com"), Claim("c", "cloud"), Using("p", "c")
    )
    chosen = lambda: cluster.get("PersistentVolumeClaim", "c")["metadata"].get("annotations", {}).get(selected)  # noqa: E731
    cluster.reaches("p", "Preparing")
    first = chosen()
    cluster.patch("PersistentVolumeClaim", "c", {"metadata": {"annotations": {selected: None}}})
    second = eventually(chosen)
    assert {first, second} == {"a", "b"}
    claim = cluster.get("PersistentVolumeClaim", "c")["metadata"]
    cluster.create(Volume("made", "cloud", second, claimRef={key: claim[key] for key in ("namespace", "name", "uid")}))
    cluster.reaches("p", second)


def test_a_flavors_noexecute_toleration_is_added_before_the_bind(cluster, controller):
    taint = {"key": "spot", "effect": "NoExecute"}
    flavors = [
        {"name": name, "resources": [{"name": GPU, "nominalQuota": quota}]} for name, quota in (("own", 0), ("spot", 1))
    ]
    groups = [{"coveredResources": [GPU], "flavors": flavors}]
    cluster.create(
        Node("a", 1, taints=[taint]),
        Kueue("ResourceFlavor", "own"),
        Kueue("ResourceFlavor", "spot", {"tolerations": [{"key": "spot", "operator": "Exists"}]}),
        Kueue("ClusterQueue", "q", {"namespaceSelector": {}, "resourceGroups": groups}),
        Kueue("LocalQueue", "default", {"clusterQueue": "q"}),
    )
    eventually(lambda: cluster.get("LocalQueue", "default").get("status"))
    assert "spot" not in str(cluster.create(Pod("p", gpus=1))["spec"]["tolerations"])
    cluster.reaches("p", "a")
    assert taint | {"operator": "Equal"} in cluster.get("Pod", "p")["spec"]["tolerations"]


def test_a_gang_starts_whole_or_not_at_all(cluster, controller):
    cluster.create(Node("a", 2), Gang("g", 3))
    assert all("NeverFits" in state for state in cluster.settled("g", 3))
    cluster.create(Node("b", 1))
    eventually(lambda: cluster.settled("g", 3) == ["a", "a", "b"])


def refusing_binds_to(node):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/binding"], "operations": ["CREATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": f"object.target.name != '{node}'"}],
    }
    version = "admissionregistration.k8s.io/v1"
    binding = {"policyName": "refuse", "validationActions": ["Deny"]}
    return Object(version, "ValidatingAdmissionPolicy", "refuse", policy), Object(
        version, "ValidatingAdmissionPolicyBinding", "refuse", binding
    )


def test_a_gang_whose_bind_fails_midway_is_released_and_spends_no_retry(cluster, start_controller):
    cluster.create(*refusing_binds_to("b"))
    refusal = cluster.made[-1]
    start_controller("--gang-timeout=2s")
    time.sleep(1.5)  # The API server looks for new policies once a second.
    cluster.create(Node("a", 1), Node("b", 1), Gang("g", 2, backoffLimit=0))
    eventually(lambda: any("refused to bind it" in cluster.state(pod) for pod in cluster.pods()))
    eventually(cluster.terminating)
    assert (
        "only 1 of its gang's 2 pods" in cluster.get("Job", "g")["metadata"]["annotations"]["berth.dev/last-eviction"]
    )
    cluster.remove(refusal)
    eventually(lambda: cluster.reap() or [cluster.state(pod) for pod in cluster.pods()] in (["a", "b"], ["b", "a"]))
    assert "failed" not in cluster.get("Job", "g")["status"]


def test_a_job_written_for_kueue_runs_and_its_deadline_does_not_count_the_wait(cluster, controller, berth):
    cluster.create(
        Node("a", 1), Queues("q", 2), Pod("first", gpus=1, labels={QUEUE: "q"}), Job("held", gpus=1, suspend=True)
    )
    cluster.create(Job("j", gpus=1, labels={QUEUE: "q"}, suspend=True, activeDeadlineSeconds=500))
    assert "Capacity" in cluster.settled("j", 1)[0]
    assert "activeDeadlineSeconds" not in cluster.get("Job", "j")["spec"]
    cluster.finish("first")
    assert eventually(lambda: cluster.get("Job", "j")["spec"].get("activeDeadlineSeconds")) > 500
    assert cluster.get("Job", "held")["spec"]["suspend"]

    # As when its manifest is applied again.
    again = cluster.patch("Job", "j", {"spec": {"suspend": True, "activeDeadlineSeconds": 500}})["spec"]
    assert (
        "berth.dev/hold=true" in cluster.warnings[0] and not again["suspend"] and again["activeDeadlineSeconds"] > 500
    )
    cluster.patch("Job", "j", {"metadata": {"annotations": {"berth.dev/hold": "true"}}, "spec": {"suspend": True}})
    eventually(cluster.terminating)
    cluster.reap()
    cluster.create(Pod("next", gpus=1))
    cluster.reaches("next", "a")
    assert cluster.get("Job", "j")["spec"]["suspend"]
    berth("release", "job/j")
    eventually(lambda: not cluster.get("Job", "j")["spec"]["suspend"])
    assert cluster.get("Job", "j")["spec"].get("activeDeadlineSeconds") is None


def test_a_raised_deadline_holds_while_a_job_waits_and_after_an_eviction(cluster, controller):
    def deadline():
        return cluster.get("Job", "j")["spec"].get("activeDeadlineSeconds", 0)

    cluster.create(
        Node("a", 1),
        Queues("q", 2, preemption=BY_PRIORITY),
        Pod("first", gpus=1, labels={QUEUE: "q"}),
        Class("high", 9),
    )
    cluster.create(Job("j", gpus=1, labels={QUEUE: "q"}, suspend=True, activeDeadlineSeconds=500))
    assert "Capacity" in cluster.settled("j", 1)[0]
    cluster.patch("Job", "j", {"spec": {"activeDeadlineSeconds": 2000}})
    eventually(lambda: deadline() == 0)
    cluster.finish("first")
    assert eventually(deadline) > 2000
    cluster.patch("Job", "j", {"spec": {"activeDeadlineSeconds": 9000}})
    eventually(lambda: deadline() > 9000)
    cluster.create(Pod("urgent", gpus=1, labels={QUEUE: "q"}, priorityClassName="high"))
    eventually(cluster.terminating)
    cluster.reap()
    cluster.reaches("urgent", "a")
    eventually(lambda: deadline() == 0)
    cluster.finish("urgent")
    assert eventually(deadline) >= 9000


def test_a_cancelled_job_ends_whether_it_waits_or_runs_and_keeps_its_pod(cluster, controller, berth):
    cluster.create(Node("a", 1))
    for name in ("runs", "waits"):
        berth("run", "-d", "--name", name, "--gpus", 1, "--image", "x", "--", "true")
        cluster.settled(name, 1)
    pod = cluster.pods("runs")[0]["metadata"]["name"]
    cluster.start_pod(pod)
    berth("cancel", "jobs", "--all")
    eventually(lambda: cluster.get("Pod", pod)["spec"]["activeDeadlineSeconds"] == 1)
    cluster.patch("Pod", f"{pod}/status", {"status": {"phase": "Failed", "reason": "DeadlineExceeded"}})
    for name in ("runs", "waits"):
        eventually(lambda name=name: berth.json("why", name)["state"] == "Cancelled")
    assert [each["metadata"]["name"] for each in cluster.pods() if "nodeName" in each["spec"]] == [pod]


def test_what_a_cluster_cannot_do_for_run_is_refused(cluster, controller, berth):
    assert "</dev/null" in berth("run", "--image", "x", "--", "bash", stdin=open(__file__), status=125).stderr
    assert "--checkpoint" in berth("run", "--name=j", "--resume", "--image=x", "--", "true", status=125).stderr
    berth("run", "-d", "--name=j", "--time=1h", "--checkpoint=runs/j", "--image=x", "--", "true")
    fixed = Job("fixed", gpus=1)
    fixed["spec"]["template"]["spec"]["activeDeadlineSeconds"] = 3600
    cluster.create(fixed)
    assert "cannot raise that" in berth("set", "fixed", "--time", "2h", status=1).stderr
    job = cluster.get("Job", "fixed")
    job["spec"]["activeDeadlineSeconds"] = 7200
    assert "cannot raise that" in berth.apply(job, status=1).stderr
    assert "kept in runs/j" in berth("delete", "job/j").stderr


def test_a_preempted_job_returns_to_its_queue_without_spending_its_backoff_limit(cluster, controller, berth):
    cluster.create(Node("a", 2), Class("high", 100), Gang("low", 2, backoffLimit=0))
    eventually(lambda: cluster.settled("low", 2) == ["a", "a"])
    cluster.create(Pod("urgent", gpus=1, priorityClassName="high"))
    assert "job/low" in cluster.reaches("urgent", "Preempting")
    assert cluster.get("Pod", "urgent")["status"]["nominatedNodeName"] == "a"
    eventually(lambda: len(cluster.terminating()) == 2)
    assert "It is being evicted: pod/urgent has a higher priority" in berth("why", "job/low").stdout
    cluster.reap()
    cluster.reaches("urgent", "a")
    assert [state.split(":")[0] for state in cluster.settled("low", 2)] == ["Unschedulable"] * 2
    assert "failed" not in cluster.get("Job", "low")["status"]
    assert any(event.startswith("Preempted: pod/urgent") for event in cluster.events("low"))


def test_a_job_that_a_dead_leader_suspended_is_resumed_by_the_next(cluster, start_controller):
    first = start_controller()
    cluster.create(Node("a", 1), Class("high", 100), Job("low", gpus=1, backoffLimit=0))
    eventually(lambda: cluster.settled("low", 1) == ["a"])
    cluster.create(Pod("urgent", gpus=1, priorityClassName="high"))
    eventually(cluster.terminating)
    first.kill()
    cluster.reap()
    start_controller()
    cluster.reaches("urgent", "a")
    assert "Capacity" in cluster.settled("low", 1)[0]


def test_disruption_budgets_bound_what_is_evicted(cluster, controller):
    budget = {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}
    cluster.create(Node("a", 3), Class("high", 100), Deployment("web", gpus=1, replicas=3))
    cluster.create(Object("policy/v1", "PodDisruptionBudget", "web", budget))
    eventually(lambda: [cluster.state(pod) for pod in cluster.pods()] == ["a"] * 3)
    for pod in cluster.pods():
        cluster.start_pod(pod["metadata"]["name"])
    eventually(lambda: cluster.get("PodDisruptionBudget", "web")["status"]["disruptionsAllowed"] == 1)
    cluster.create(Pod("two", gpus=2, priorityClassName="high"))
    assert "a disruption budget protects" in cluster.reaches("two", "Unschedulable")
    assert cluster.terminating() == []
    cluster.create(Pod("one", gpus=1, priorityClassName="high"))
    assert "deployment/web" in cluster.reaches("one", "Preempting")
    assert len(eventually(cluster.terminating)) == 1
    cluster.reap()
    cluster.reaches("one", "a")
    assert cluster.terminating() == []


def test_an_eviction_that_the_server_refuses_is_withdrawn_and_another_victim_found(cluster, controller):
    # Kubernetes evicts no pod that two budgets cover.
    budget = {"minAvailable": 0, "selector": {"matchLabels": {"app": "twice"}}}
    cluster.create(
        Node("a", 2), Class("high", 100), Class("middle", 50), Pod("lowest", gpus=1, labels={"app": "twice"})
    )
    cluster.create(Pod("middle", gpus=1, priorityClassName="middle"))
    cluster.reaches("middle", "a")
    cluster.start_pod("lowest")
    cluster.create(*(Object("policy/v1", "PodDisruptionBudget", name, budget) for name in "xy"))
    eventually(lambda: all(cluster.get("PodDisruptionBudget", name)["status"]["disruptionsAllowed"] for name in "xy"))
    cluster.create(Pod("urgent", gpus=1, priorityClassName="high"))
    assert eventually(cluster.terminating) == ["middle"]
    assert "stays" in controller.log


def test_nothing_names_a_job_of_another_namespace(cluster, controller):
    cluster.create(Node("a", 1), Class("high", 100), Pod("secret-victim", gpus=1))
    cluster.reaches("secret-victim", "a")
    first = cluster.namespace
    cluster.enter(f"{first}-other")
    uid = cluster.create(Pod("secret-winner", gpus=1, priorityClassName="high"))["metadata"]["uid"]
    assert "a job of another namespace has been told to stop" in cluster.reaches("secret-winner", "Preempting")
    route = f"/api/v1/why?namespace={cluster.namespace}&pod=secret-winner&uid="
    assert controller.ask(route + uid)[1]["waiting"]["reason"] == "Preempting"
    assert controller.ask(route + "guessed")[0] == 404
    assert "secret" not in str([controller.ask(route + uid), controller.ask("/api/v1/top")])
    cluster.namespace = first
    assert "a job of another namespace" in eventually(lambda: cluster.events("secret-victim"))[0]


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"resourceClaims": [{"name": "gpu", "resourceClaimName": "c"}]}, 'ResourceClaim "c" does not exist'),
        ({"labels": {QUEUE: "nowhere"}}, '"nowhere" does not exist'),
    ],
)
def test_a_pod_that_cannot_be_placed_as_written_says_why(cluster, controller, fields, says):
    cluster.create(Node("a", 1), Pod("p", gpus=1, **fields))
    assert says in cluster.reaches("p", "Invalid")


def test_a_pod_waits_for_its_owner_to_be_seen(cluster, controller):
    cluster.stop("kube-controller-manager")  # It would collect the pod.
    try:
        pod = Pod("p", gpus=1)
        pod["metadata"]["ownerReferences"] = [
            {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "u", "controller": True}
        ]
        cluster.create(Node("a", 1), pod)
        assert "its owner job/j" in cluster.reaches("p", "Invalid")
    finally:
        cluster.start_controllers()


def test_beside_kueue_berth_says_so_and_only_places(cluster, controller):
    renewed = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())
    lease = Object("coordination.k8s.io/v1", "Lease", "c1f6bfd2.kueue.x-k8s.io", {"renewTime": renewed})
    cluster.create(lease, Pod("probe", gpus=1))  # A user's own counts for nothing.
    cluster.reaches("probe", "Unschedulable")
    assert "Kueue" not in controller.log
    cluster.remove(cluster.made[-1])
    cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": "kueue-system"}})
    lease["metadata"]["namespace"] = "kueue-system"
    cluster.create(lease)
    lease = cluster.made[-1]
    controller.says("Kueue is running")
    controller.says("scheduling", 2)
    cluster.create(Node("a", 4), Queues("q", 1), Job("waits", gpus=1, labels={QUEUE: "q"}, suspend=True))
    assert "Kueue is running" in cluster.warnings[0]
    cluster.create(Pod("gated", gpus=1, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]))
    cluster.create(Pod("admitted", gpus=2, labels={QUEUE: "q"}))
    cluster.reaches("admitted", "a")
    assert cluster.get("Job", "waits")["spec"]["suspend"] and "status" not in cluster.get("ClusterQueue", "q")
    assert cluster.state("gated").startswith("SchedulingGated")

    cluster.remove(lease)
    cluster.reaches("gated", "a")
    assert cluster.settled("waits", 1)[0].startswith("Quota")


def test_odd_objects_stop_nothing_and_hide_no_gpus(cluster, start_controller):
    queue = (
        '{"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "LocalQueue", "metadata": {"name": "deep"}, "spec": {"x": X}}'
    )
    cluster.create(Node("a", 2), json.loads(queue.replace("X", "[" * 300 + "]" * 300)))
    start_controller()
    cluster.create(Pod("many", gpus=1, initContainers=[Container(f"i{number}", image="i") for number in range(100)]))
    assert "over 100 containers" in cluster.reaches("many", "Invalid")
    pod = Pod("foreign", gpus=1)
    owner = {"apiVersion": "example.com/v1", "kind": "Job", "name": "j", "uid": "u", "controller": True}
    pod["metadata"]["ownerReferences"] = [owner]
    cluster.create(pod)
    assert "cannot read its owner" in cluster.reaches("foreign", "Invalid")


def test_a_pod_cannot_hide_from_preemption_in_the_group_of_one_that_is_never_evicted(cluster, controller):
    group = {
        "labels": {"kueue.x-k8s.io/pod-group-name": "g"},
        "annotations": {"kueue.x-k8s.io/pod-group-total-count": "1"},
    }
    cluster.create(
        Node("a", 1), Class("high", 100), Pod("shield", nodeName="a", **group), Pod("hider", gpus=1, **group)
    )
    cluster.reaches("hider", "a")
    cluster.create(Pod("urgent", gpus=1, priorityClassName="high"))
    assert eventually(cluster.terminating) == ["hider"]

"""`berth migrate` on a real API server. Kueue is not here: its objects are as its manifests and source make them."""

import datetime

import pytest
from harness import PATIENCE, QUEUE, Deployment, Job, Kueue, Object, Pod, Queues, eventually
from kube import Node
from sets import Definition, reference

VERSION = "kueue.x-k8s.io/v1beta2"
IN_Q = {QUEUE: "q"}
FINALIZER = "kueue.x-k8s.io/resource-in-use"
NOWHERE = {"url": "https://127.0.0.1:1/"}
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kueue-system/leases"
HOOKS = "kueue-validating-webhook-configuration"


@pytest.fixture
def cluster(start_control_plane, berth):
    """One of its own, since a move changes the whole cluster."""
    with start_control_plane() as made:
        made.start_controllers()
        made.berths_kubeconfig = made.install()
        made.enter("team")
        berth.env["KUBECONFIG"] = str(made.write_kubeconfig("user", {"token": "admin"}, "team"))
        del berth.env["BERTH_STATE"]
        yield made


def start_kueue(cluster):
    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.000000Z")
    cluster.call(
        "POST", LEASE, Object("coordination.k8s.io/v1", "Lease", "c1f6bfd2.kueue.x-k8s.io", {"renewTime": now})
    )


def set_conversion(cluster, conversion):
    cluster.patch("CustomResourceDefinition", "localqueues.kueue.x-k8s.io", {"spec": {"conversion": conversion}})


def break_conversion(cluster):
    set_conversion(
        cluster, {"strategy": "Webhook", "webhook": {"clientConfig": NOWHERE, "conversionReviewVersions": ["v1"]}}
    )


@pytest.fixture
def kueue(cluster):
    """Kueue's installation, with a controller that has released its Lease as it does when it stops."""
    cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": "kueue-system"}})
    manager = Deployment("kueue-controller-manager")
    manager["metadata"] |= {"namespace": "kueue-system", "labels": {"control-plane": "controller-manager"}}
    definition = Definition("Workload", VERSION)
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    rule = {"apiGroups": ["example.com"], "apiVersions": ["v1"], "resources": ["things"], "operations": ["CREATE"]}
    hook = {
        "name": "a.kb.io",
        "clientConfig": NOWHERE,
        "rules": [rule],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    hooks = Object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", HOOKS) | {"webhooks": [hook]}
    cluster.create(manager, definition, hooks, Node("a", 8), Queues("q", 2))
    break_conversion(cluster)
    start_kueue(cluster)


def Workload(owner, **spec):
    return Kueue("Workload", owner["metadata"]["name"], spec, ownerReferences=reference(owner), finalizers=[FINALIZER])


def await_keeper(cluster, keeper):
    def announced():
        return cluster.get("Lease", "berth", namespace="berth-system")["metadata"]["annotations"][
            "berth.dev/quota-keeper"
        ]

    eventually(lambda: announced() == keeper)


def verdict(berth):
    checks = berth.json("doctor", status=None)["checks"]
    return next(check["verdict"] for check in checks if check["subject"] == "kueue")


def test_a_move_strands_nothing_and_the_way_back_restarts_nothing(cluster, kueue, controller, berth):
    running = cluster.create(Job("running", gpus=2, labels=IN_Q))
    assert cluster.settled("running", 1) == ["a"]
    paused, waiting = (
        cluster.create(Job(name, gpus=1, labels=IN_Q, suspend=True, activeDeadlineSeconds=900))
        for name in ("paused", "waiting")
    )
    cluster.create(Workload(running), Workload(paused, active=False), Workload(waiting))
    cluster.patch("ClusterQueue", "q", {"metadata": {"finalizers": [FINALIZER]}})
    cluster.call("PATCH", "/api/v1/namespaces/team", {"metadata": {"labels": {"berth.dev/managed": None}}})
    eventually(lambda: cluster.create(Pod(f"probe-{len(cluster.made)}", gpus=9))["spec"]["schedulerName"] != "berth")
    for pod in cluster.pods():
        if pod["metadata"]["name"].startswith("probe"):
            cluster.remove(cluster.path("Pod", pod["metadata"]["name"]))
    gated = Pod("gated", gpus=1, labels=IN_Q, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    gated["metadata"]["finalizers"] = ["kueue.x-k8s.io/managed"]
    cluster.create(gated)

    await_keeper(cluster, "kueue")
    shown = berth("migrate", "from-kueue")
    assert "pod/gated in team" in shown.stdout and "nothing was changed" in shown.stderr and verdict(berth) == "note"
    berth("migrate", "from-kueue", "--yes")
    assert "using 2 of its 2" in cluster.reaches("gated", "Quota") and cluster.settled("waiting", 1)[0].startswith(
        "Quota"
    )
    assert (
        cluster.get("Job", "paused")["spec"]["suspend"]
        and "finalizers" not in cluster.get("ClusterQueue", "q")["metadata"]
    )
    definition = cluster.get("CustomResourceDefinition", "localqueues.kueue.x-k8s.io")["spec"]
    assert definition["conversion"] == {"strategy": "None"} and all(
        each["served"] == each["storage"] for each in definition["versions"]
    )
    assert verdict(berth) == "ok" and "nothing to do" in berth("migrate", "from-kueue").stderr

    assert "cannot hand pod/gated in team over" in berth("migrate", "to-kueue", "--yes", status=1).stderr
    cluster.remove(cluster.path("Pod", "gated"))
    back = berth.popen("migrate", "to-kueue", "--yes")
    eventually(
        lambda: cluster.get("Deployment", "kueue-controller-manager", namespace="kueue-system")["spec"]["replicas"]
    )
    start_kueue(cluster)
    assert back.communicate(timeout=PATIENCE)[1].endswith("done\n")
    workloads = {
        each["metadata"]["ownerReferences"][0]["name"]: each
        for each in cluster.call("GET", cluster.path("Workload", version=VERSION))["items"]
    }
    assert workloads["running"]["status"]["admission"]["podSetAssignments"][0]["resourceUsage"] == {
        "nvidia.com/gpu": "2"
    }
    assert set(workloads) == {"running", "paused"} and not workloads["paused"]["spec"]["active"]
    assert cluster.get("Job", "waiting")["spec"]["suspend"] and cluster.settled("running", 1) == ["a"]
    as_kueue_resumes = {"spec": {"suspend": False, "template": {"metadata": {"labels": {"a": "b"}}}}}
    assert cluster.patch("Job", "waiting", as_kueue_resumes)["spec"]["activeDeadlineSeconds"] == 900
    assert cluster.get("ValidatingWebhookConfiguration", HOOKS, version="admissionregistration.k8s.io/v1")
    assert cluster.get("ClusterQueue", "q")["spec"]["stopPolicy"] == "None"


def test_going_back_refuses_a_job_that_runs_in_part_and_marks_a_deployment_in_place(cluster, kueue, controller, berth):
    await_keeper(cluster, "kueue")
    berth("migrate", "from-kueue", "--yes")
    served = Deployment("served", gpus=1)
    served["metadata"]["labels"] = IN_Q
    cluster.create(served)
    (pod,) = eventually(cluster.pods)
    cluster.reaches(pod["metadata"]["name"], "a")
    cluster.create(Job("part", gpus=1, labels=IN_Q, parallelism=2))
    assert cluster.settled("part", 2).count("a") == 1
    assert "cannot hand job/part in team over" in berth("migrate", "to-kueue", "--yes", status=1).stderr
    cluster.remove(cluster.path("Job", "part"))
    for each in cluster.pods("part"):
        cluster.remove(cluster.path("Pod", each["metadata"]["name"]))
    back = berth.popen("migrate", "to-kueue", "--yes")
    eventually(
        lambda: cluster.get("Deployment", "kueue-controller-manager", namespace="kueue-system")["spec"]["replicas"]
    )
    start_kueue(cluster)
    assert back.communicate(timeout=PATIENCE)[1].endswith("done\n")
    spec = cluster.get("Deployment", "served")["spec"]
    assert spec["template"]["metadata"]["labels"]["kueue.x-k8s.io/managed"] == "true" and "paused" not in spec
    assert len(cluster.call("GET", cluster.path("ReplicaSet", version="apps/v1"))["items"]) == 1


def test_doctor_finds_a_move_by_hand_and_the_command_finishes_it(cluster, kueue, controller, berth):
    cluster.patch("Deployment", "kueue-controller-manager", {"spec": {"replicas": 0}}, namespace="kueue-system")
    cluster.remove(f"{LEASE}/c1f6bfd2.kueue.x-k8s.io")
    cluster.patch("ClusterQueue", "q", {"spec": {"admissionChecksStrategy": {"admissionChecks": [{"name": "x"}]}}})
    await_keeper(cluster, "berth")
    assert verdict(berth) == "problem"
    assert "would admit nothing" in berth("migrate", "from-kueue", "--yes", status=1).stderr
    cluster.patch("ClusterQueue", "q", {"spec": {"admissionChecksStrategy": None}})
    berth("migrate", "from-kueue", "--yes")
    assert verdict(berth) == "ok"


def test_queues_that_cannot_be_read_hold_up_only_the_pods_that_need_them(cluster, start_controller):
    definition = cluster.get("CustomResourceDefinition", "localqueues.kueue.x-k8s.io")
    cluster.create(Node("a", 8), Queues("q", 2))
    for version in definition["spec"]["versions"]:
        version["storage"] = not version["storage"]
    cluster.patch(
        "CustomResourceDefinition", "localqueues.kueue.x-k8s.io", {"spec": {"versions": definition["spec"]["versions"]}}
    )
    cluster.enter("other")
    eventually(
        lambda: (
            len(cluster.get("CustomResourceDefinition", "localqueues.kueue.x-k8s.io")["status"]["storedVersions"]) == 2
        )
    )
    cluster.create(*(Kueue("LocalQueue", name, {"clusterQueue": "q"}) for name in ("first", "default")))
    break_conversion(cluster)
    start_controller().says("cannot follow localqueues")
    cluster.create(Pod("defaulted", gpus=1))
    assert "cannot read the cluster's LocalQueues" in cluster.reaches("defaulted", "Invalid")
    cluster.namespace = "team"
    cluster.create(Pod("free", gpus=1), Pod("queued", gpus=1, labels=IN_Q))
    cluster.reaches("free", "a")
    assert "cannot read" in cluster.reaches("queued", "Invalid")

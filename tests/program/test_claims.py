"""ResourceClaims on a real API server, with Kubernetes' own claim controller and the chart's rights."""

import collections
import contextlib
import itertools
import signal

import pytest
from control_plane import CONTROLLERS, RefusedError
from dra import (
    CHANNEL,
    CLIQUE,
    GATES,
    NVIDIA,
    VERSION,
    Channel,
    Claim,
    Claimant,
    Class,
    Gpus,
    NvidiaClasses,
    Request,
    Shared,
    Slice,
    Template,
    claiming,
    of_type,
)
from harness import GPU, QUEUE, Container, Job, Pod, Queues, eventually
from kube import Class as Priority
from kube import Gang, Node, with_images
from sets import Definition

IN_QUEUE = {"labels": {QUEUE: "q"}}


@pytest.fixture(scope="module")
def shared_cluster(start_control_plane):
    with start_control_plane(f"--feature-gates={GATES}", "--runtime-config=resource.k8s.io/v1alpha3=true") as made:
        made.start_controllers(f"--feature-gates={GATES}", f"--controllers={CONTROLLERS},resourceclaim-controller")
        made.berths_kubeconfig = made.install()
        yield made


@pytest.fixture(autouse=True)
def classes(cluster):
    cluster.create(*NvidiaClasses())
    yield
    cluster.clear()
    eventually(lambda: not claims(cluster))


def add_nodes(cluster, gpus=4, names="a", labels=None, **fields):
    for name in names:
        cluster.create(Node(name, 0, labels), Slice(name, Gpus(name, gpus, **fields)))


def claims(cluster):
    return {each["metadata"]["name"]: each for each in cluster.call("GET", cluster.path("ResourceClaim"))["items"]}


def devices_of(claim):
    results = claim["status"].get("allocation", {"devices": {"results": []}})["devices"]["results"]
    return [f"{each['pool']}/{each['device']}" for each in results]


def held(cluster):
    """The devices of all claims, of which none is held twice."""
    devices = sorted(itertools.chain(*map(devices_of, claims(cluster).values())))
    assert len(set(devices)) == len(devices), devices
    return devices


def allocate(cluster, name, device, pod=None):
    """As another scheduler would."""
    cluster.patch("ResourceClaim", name, {"metadata": {"finalizers": ["resource.kubernetes.io/delete-protection"]}})
    status = {
        "allocation": {"devices": {"results": [{"request": "gpu", "driver": NVIDIA, "pool": "a", "device": device}]}}
    }
    if pod:
        status["reservedFor"] = [{"resource": "pods", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}]
    cluster.patch("ResourceClaim", f"{name}/status", {"status": status})


def test_claims_are_allocated_with_their_config_under_quota_and_show_everywhere(cluster, controller, berth):
    def config(text):
        return {"opaque": {"driver": NVIDIA, "parameters": {"from": text}}}

    add_nodes(cluster, roots="0101")
    template = Template("two", Request(2, of="set-up"), config=[config("claim")])
    cluster.create(Class("set-up", of_type(NVIDIA, "gpu"), config=[config("class")]), Queues("q", 3), template)
    cluster.create(claiming(Job("first", **IN_QUEUE), template))
    cluster.reaches(eventually(lambda: cluster.pods("first"))[0]["metadata"]["name"], "a")
    (claim,) = claims(cluster).values()
    assert devices_of(claim) == ["a/gpu-0", "a/gpu-2"]
    assert claim["status"]["allocation"]["devices"]["config"] == [
        {"source": "FromClass", "requests": ["gpu"], **config("class")},
        {"source": "FromClaim", **config("claim")},
    ]
    cluster.create(claiming(Pod("second", **IN_QUEUE), template))
    assert "is using 2 of its 3" in cluster.reaches("second", "Quota")

    (node,) = controller.ask("/api/v1/top")[1]["nodes"]
    assert (node["allocatable"][GPU], node["allocated"][GPU]) == ("4", "2")
    name = cluster.pods("first")[0]["metadata"]["name"]
    assert f"{NVIDIA}/a/gpu-2" in berth("describe", f"pod/{name}").stdout
    assert [row["action"] for row in berth.json("plan", "--live")["pods"]] == ["keep", "wait"]
    cluster.finish(name)
    cluster.reaches("second", "a")


def test_a_pod_that_asks_for_nvidia_gpus_gets_a_claim_for_each_container(cluster, controller):
    add_nodes(cluster)
    pod = Pod("p", gpus=1, initContainers=[Container("init", gpus=2) | {"image": "i"}])
    pod["spec"]["containers"].append(Container("other", gpus=2))
    cluster.create(pod, Pod("late", gpus=2))
    cluster.reaches("p", "a")
    assert "only 1 is free" in cluster.reaches("late", "Unschedulable: Capacity")
    status = cluster.get("Pod", "p")["status"]["extendedResourceClaimStatus"]
    results = claims(cluster)[status["resourceClaimName"]]["status"]["allocation"]["devices"]["results"]
    counts = collections.Counter(each["request"] for each in results)
    assert {each["containerName"]: counts[each["requestName"]] for each in status["requestMappings"]} == {
        "init": 2,
        "main": 1,
        "other": 2,
    }
    cluster.finish("p")
    cluster.reaches("late", "a")


def test_the_last_pod_of_a_shared_claim_pays_for_it_also_after_a_restart(cluster, start_controller):
    controller = start_controller()
    add_nodes(cluster, names="ab")
    claim = Claim("both", Request(2))
    cluster.create(Queues("q", 2), claim, *(claiming(Pod(name, **IN_QUEUE), claim) for name in "xy"))
    node = eventually(lambda: cluster.get("Pod", "x")["spec"].get("nodeName"))
    cluster.reaches("y", node)
    cluster.create(claiming(Pod("z", **IN_QUEUE), claim), Pod("other", gpus=1, **IN_QUEUE))
    cluster.reaches("z", node)
    cluster.finish("x")
    controller.kill()
    start_controller()
    cluster.finish("y")
    cluster.create(Pod("probe", gpus=1, **IN_QUEUE))
    assert "is using 2 of its 2" in cluster.reaches("probe", "Quota") and len(held(cluster)) == 2
    cluster.finish("z")
    eventually(lambda: all("nodeName" in cluster.get("Pod", name)["spec"] for name in ("other", "probe")))


def test_shares_of_a_gpu_fill_it(cluster, controller):
    add_nodes(cluster, 1, **Shared())
    for name in "xyz":
        cluster.create(*Claimant(name, Request(capacity={"requests": {"memory": "30500Mi"}})))
    assert "1 is in use" in cluster.reaches("z", "Unschedulable: Capacity")
    for name in "xy":
        cluster.reaches(name, "a")
    results = [claims(cluster)[name]["status"]["allocation"]["devices"]["results"][0] for name in "xy"]
    assert [each["consumedCapacity"] for each in results] == [{"memory": "30Gi"}] * 2
    assert results[0]["shareID"] != results[1]["shareID"]


def test_a_preemptor_waits_for_the_claim_to_let_go_and_evicts_no_more(cluster, controller):
    add_nodes(cluster, 2)
    cluster.create(Priority("high", 100), *Claimant("x", Request()), *Claimant("y", Request()))
    eventually(lambda: [cluster.state(name) for name in "xy"] == ["a", "a"])
    manager = cluster.processes["kube-controller-manager"]
    manager.send_signal(signal.SIGSTOP)
    try:
        cluster.create(*Claimant("urgent", Request(), priorityClassName="high"))
        eventually(cluster.terminating)
        cluster.reap()
        cluster.create(Pod("probe", gpus=1))
        cluster.reaches("probe", "Unschedulable: Capacity")
        assert cluster.state("urgent").startswith("Preempting") and not cluster.terminating()
    finally:
        manager.send_signal(signal.SIGCONT)
    cluster.reaches("urgent", "a")
    assert len(held(cluster)) == 2 and not cluster.terminating()


def test_a_claim_that_was_written_for_a_pod_that_is_not_bound_is_allocated_anew(cluster, start_controller):
    add_nodes(cluster, 2)
    controller = start_controller()
    pod = cluster.create(*Claimant("p", Request(), schedulingGates=[{"name": "test"}]))
    controller.kill()
    allocate(cluster, "p", "gone", pod)
    cluster.patch("Pod", "p", {"spec": {"schedulingGates": None}})
    start_controller()
    cluster.reaches("p", "a")
    assert held(cluster) == ["a/gpu-0"]


def test_a_gang_whose_claims_cannot_all_be_written_holds_none(cluster, controller):
    add_nodes(cluster)
    group = {
        "labels": {"kueue.x-k8s.io/pod-group-name": "g"},
        "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
    }
    rule = {
        "apiGroups": ["resource.k8s.io"],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["resourceclaims/status"],
    }
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "object.metadata.name != 'y'"}],
    }
    specs = {
        "ValidatingAdmissionPolicy": policy,
        "ValidatingAdmissionPolicyBinding": {"policyName": "y", "validationActions": ["Deny"]},
    }
    for kind, spec in specs.items():
        cluster.create(
            {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "y"}, "spec": spec}
        )
    binding = cluster.made[-1]
    (x_claim, x), (y_claim, y) = (Claimant(name, Request(), **group) for name in "xy")
    cluster.create(x_claim, y_claim)

    def is_refused():
        with contextlib.suppress(RefusedError):
            return not cluster.patch("ResourceClaim", "y/status?dryRun=All", {"status": {}})
        return True

    eventually(is_refused)
    cluster.create(x, y)
    eventually(
        lambda: claims(cluster)["x"]["metadata"].get("finalizers") and "could not be allocated" in cluster.state("y")
    )
    eventually(lambda: held(cluster) == [])
    assert not any("nodeName" in pod["spec"] for pod in cluster.pods())
    cluster.remove(binding)
    eventually(lambda: [cluster.state(name) for name in "xy"] == ["a", "a"])
    assert len(held(cluster)) == 2


def test_a_claim_that_pods_use_in_turn_is_freed_after_each(cluster, controller):
    add_nodes(cluster, 1)
    claim = Claim("reused", Request())
    cluster.create(claim)
    for name in "vwxyz":
        cluster.create(claiming(Pod(name), claim))
        cluster.reaches(name, "a")
        assert claims(cluster)["reused"]["metadata"]["finalizers"]
        cluster.finish(name)
    eventually(lambda: held(cluster) == [])


def test_a_device_stays_taken_while_its_slice_changes(cluster, controller):
    add_nodes(cluster, 1)
    cluster.create(*Claimant("x", Request()), *Claimant("y", Request()))
    cluster.reaches("x", "a")
    cluster.remove(cluster.path("ResourceSlice", f"a-{NVIDIA}"))
    cluster.reaches("y", "Unschedulable: NeverFits")
    cluster.create(Slice("a", Gpus("a", 2)[::-1], generation=2))
    cluster.reaches("y", "a")
    assert held(cluster) == ["a/gpu-0", "a/gpu-1"]


def test_a_pod_gives_way_when_another_scheduler_takes_its_device(cluster, controller):
    add_nodes(cluster, 2)
    template = Template("one", Request())
    cluster.create(template, claiming(Job("j"), template), Claim("theirs", Request()))
    eventually(lambda: [cluster.state(pod) for pod in cluster.pods("j")] == ["a"])
    allocate(cluster, "theirs", "gpu-0")
    eventually(
        lambda: (
            cluster.reap()
            or sorted(itertools.chain(*map(devices_of, claims(cluster).values()))) == ["a/gpu-0", "a/gpu-1"]
        )
    )
    assert any("another scheduler" in event for event in cluster.events("j"))
    cluster.patch("ResourceClaim", "theirs", {"metadata": {"finalizers": None}})


def test_berth_and_kube_scheduler_fill_one_pool_without_giving_a_device_twice(cluster, controller):
    add_nodes(cluster, 8, "abcd")
    ours, template = cluster.namespace, Template("one", Request())
    cluster.enter(f"{ours}-theirs", managed=False)
    cluster.create(template, claiming(Job("j", parallelism=20, completions=20), template))
    cluster.namespace = ours
    cluster.create(template)
    cluster.start_scheduler()
    eventually(lambda: cluster.call("GET", "/api/v1/pods?fieldSelector=spec.nodeName!%3D")["items"])
    cluster.create(claiming(Job("j", parallelism=20, completions=20), template))

    def is_full():
        cluster.reap()
        pods = cluster.call("GET", "/api/v1/pods?fieldSelector=spec.nodeName!%3D")["items"]
        devices = [
            each
            for claim in cluster.call("GET", f"/apis/{VERSION}/resourceclaims")["items"]
            for each in devices_of(claim)
        ]
        return len(pods) == len(devices) == len(set(devices)) == 32

    try:
        eventually(is_full)
    finally:
        cluster.stop("kube-scheduler")


def test_run_makes_a_compute_domain_for_nodes_on_nvlink(cluster, controller, berth):
    version = "resource.nvidia.com/v1beta1"
    cluster.create(Definition("ComputeDomain", version))
    for name, clique in zip("abc", "122", strict=True):
        add_nodes(cluster, names=name, labels={CLIQUE: clique})
        cluster.create(Channel(name))
    words = ["run", "-d", "--name=j", "--image=i", "--nodes=2", "--gpus=4", "--gpu-link=nvlink", "--", "true"]
    told = eventually(lambda: (done := berth(*words, status=None)).returncode == 0 and done).stderr
    assert "warning" not in told and "Invalid" not in told
    name = cluster.get("ComputeDomain", "j", version=version)["spec"]["channel"]["resourceClaimTemplate"]["name"]
    cluster.create(Template(name, Request(of=CHANNEL)))  # As NVIDIA's controller does.
    eventually(lambda: sorted(map(cluster.state, cluster.pods("j"))) == ["b", "c"])
    assert held(cluster) == [
        f"{node}/{device}" for node in "bc" for device in ("channel-0", *(f"gpu-{i}" for i in range(4)))
    ]


def test_the_webhook_warns_of_a_claim_that_can_never_fit(cluster, controller):
    add_nodes(cluster)
    template = Template("five", Request(5))
    cluster.create(template)

    def warnings():
        cluster.call("POST", cluster.path("Job") + "?dryRun=All", with_images(claiming(Gang("g", 2, 0), template)))
        return "".join(cluster.warnings)

    eventually(lambda: "the most that a node has is 4" in warnings())

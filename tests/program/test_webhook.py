"""The webhook, the admission policies and the chart, against a real API server."""

import base64
import json
import ssl
import time

import pytest
import yaml
from control_plane import CHART, RefusedError
from harness import GPU, PROFILE, QUEUE, Container, Deployment, Job, Kueue, Object, Pod, Profile, Queues, eventually
from kube import ALLOCATION, Gang, Node, with_images


def refusal(act, *arguments):
    with pytest.raises(RefusedError) as caught:
        act(*arguments)
    return str(caught.value)


def seen_by_berth(cluster, *objects):
    """Creates them, and a queue last, whose status shows that the controller has caught up."""
    cluster.create(*objects, Queues("research", 8))
    eventually(lambda: cluster.get("LocalQueue", "research").get("status", {}).get("flavorsUsage"))


def test_a_profile_on_a_job_reaches_its_pods(cluster, controller):
    toleration = {"key": "gpu", "operator": "Exists"}
    scheduling = {"type": "Node", "node": {"nodeSelector": {"model": "x"}, "tolerations": [toleration]}}
    tainted = Node("b", 2, {"model": "x"}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    seen_by_berth(cluster, Node("a", 2), tainted, Profile("two", 2, cluster.namespace, scheduling=scheduling))
    cluster.create(Job("j", annotations={PROFILE: "two"}, labels={QUEUE: "research"}))
    assert cluster.warnings == [] and cluster.settled("j", 1) == ["b"]
    spec = cluster.pods("j")[0]["spec"]
    assert spec["containers"][0]["resources"]["limits"] == {GPU: "2"} and toleration in spec["tolerations"]
    assert 'did you mean "two"' in refusal(cluster.create, Pod("p", annotations={PROFILE: "twoo"}))


def test_a_deployments_waiting_pods_follow_its_queue_label(cluster, controller):
    deployment = Deployment("d", gpus=2)
    deployment["metadata"]["labels"] = {QUEUE: "one"}
    cluster.create(Node("a", 2), Queues("one", 1), deployment)
    name = eventually(lambda: cluster.pods()[0]["metadata"]["name"])
    cluster.reaches(name, "NeverFits")
    cluster.patch("Deployment", "d", {"metadata": {"labels": {QUEUE: "two"}}})
    eventually(lambda: '"two"' in cluster.state(name))
    cluster.patch("Deployment", "d", {"metadata": {"labels": {QUEUE: None}}})
    assert "its pods keep the label" in "".join(cluster.warnings)


def test_tolerations_that_every_flavor_has_are_added_at_once(cluster, controller):
    toleration = {"key": GPU, "operator": "Exists"}
    seen_by_berth(cluster)
    cluster.call("PATCH", "/apis/kueue.x-k8s.io/v1beta1/resourceflavors/any", {"spec": {"tolerations": [toleration]}})
    pod = with_images(Pod("p", gpus=1, labels={QUEUE: "research"}))
    assert eventually(
        lambda: toleration in cluster.call("POST", cluster.path("Pod") + "?dryRun=All", pod)["spec"]["tolerations"]
    )


def test_mistakes_are_warned_of_at_apply(cluster, controller):
    seen_by_berth(cluster, Node("a", 4), Kueue("WorkloadPriorityClass", "urgent") | {"value": 1})
    for item, says in [
        (Job("a", gpus=1, labels={QUEUE: "reserch"}), 'did you mean "research"'),
        (Job("b", labels={"kueue.x-k8s.io/queue-nam": "research"}), f'did you mean "{QUEUE}"'),
        (Job("c", gpus=1, labels={"kueue.x-k8s.io/priority-class": "urgnt"}), 'did you mean "urgent"'),
        (Job("d", gpus=8), "can never start with today's nodes and quotas: it needs 8 GPUs on one node"),
        (Gang("e", 3, gpus=2), "its 3 pods start together"),
        (Deployment("f", gpus=5), "the most that a node has is 4"),
        (Pod("g", gpus=1, annotations={"berth.dev/gpu-lnk": "numa"}), "gpu-link"),
        (Pod("h", gpus=1, schedulerName="volcano"), 'in place of "volcano"'),
    ]:
        cluster.create(item)
        assert says in " ".join(cluster.warnings), item
    cluster.create(Job("fine", gpus=4, labels={QUEUE: "research"}))
    assert cluster.warnings == []


def test_what_berth_cannot_place_and_wants_no_gpu_is_left_to_the_default_scheduler(cluster, controller):
    pod = Pod("p", labels={QUEUE: "q"}, volumes=[{"name": "v", "rbd": {"image": "i", "monitors": ["m"]}}])
    assert cluster.create(pod)["spec"]["schedulerName"] == "default-scheduler"
    assert "leaves this pod to default-scheduler" in cluster.warnings[0]


def test_any_vendors_gpus_are_taken(cluster, controller):
    node = Node("a", 0)
    node["status"]["allocatable"]["amd.com/gpu"] = "1"
    cluster.create(node, Pod("p", containers=[Container(resources={"limits": {"amd.com/gpu": 1}})]))
    cluster.reaches("p", "a")


def test_a_user_cannot_get_round_quota(cluster, start_controller):
    start_controller("--require-queue")
    seen_by_berth(cluster, Node("a", 16), Profile("one", 1, cluster.namespace))
    forged = {ALLOCATION: json.dumps({"version": 1}), "berth.dev/arrival": "-1"}
    assert "cannot set its own nodeName" in refusal(cluster.create, Pod("p", gpus=1, nodeName="a"))
    assert "cannot set its own nodeName" in refusal(
        cluster.create, Pod("p", annotations={PROFILE: "one"}, nodeName="a")
    )
    cluster.create(Pod("unqueued", gpus=1), Pod("all", gpus=8, labels={QUEUE: "research"}))
    assert "GPUs need a queue here" in cluster.reaches("unqueued", "Invalid")
    cluster.reaches("all", "a")
    for annotations in (forged, {ALLOCATION: None}):
        for part in ("all", "all/status"):
            assert "only berth writes" in refusal(
                cluster.patch, "Pod", part, {"metadata": {"annotations": annotations}}
            )
    for name, annotations in (("honest", {}), ("forger", forged)):
        cluster.create(Pod(name, gpus=8, labels={QUEUE: "research"}, annotations=annotations))
        cluster.reaches(name, "Quota")
    cluster.finish("all")
    cluster.reaches("honest", "a")


def test_while_berth_is_down_only_gpu_pods_are_refused(cluster):
    no_gpu = Pod("zero", containers=[Container(resources={"limits": {GPU: 0}})])
    for item in (Pod("plain"), Pod("queued", labels={QUEUE: "q"}), no_gpu):
        assert cluster.create(item)["spec"]["schedulerName"] == "default-scheduler"
    cluster.create(Job("later", gpus=1), Deployment("later", gpus=1))
    for item in (
        Pod("p", gpus=1),
        Pod("p", initContainers=[Container("i", gpus=1, image="i")]),
        Job("j", annotations={PROFILE: "x"}),
    ):
        assert "berth.dev" in refusal(cluster.create, item)


def test_the_certificate_and_its_authority_are_renewed_with_no_request_refused(cluster, start_controller):
    def authorities_stored():
        return base64.b64decode(cluster.get("Secret", "berth", namespace="berth-system")["data"]["ca.crt"])

    start_controller().stop()
    before = authorities_stored()
    cluster.patch(
        "Secret", "berth", {"data": {"ca.key": base64.b64encode(b"damaged").decode()}}, namespace="berth-system"
    )
    controller = start_controller("--certificate-lifetime=3s")
    eventually(lambda: authorities_stored() != before)
    # The certificate that is still being served needs its authority, key or no key.
    assert before.split(b"-----")[2] in authorities_stored()
    pod = with_images(Pod("p", gpus=1))
    served = set()
    while len(served) < 3:
        assert cluster.call("POST", cluster.path("Pod") + "?dryRun=All", pod)["spec"]["schedulerName"] == "berth"
        bundle = cluster.get("MutatingWebhookConfiguration", "berth")["webhooks"][0]["clientConfig"]["caBundle"]
        authorities = controller.log_file.with_suffix(".pem")
        authorities.write_bytes(base64.b64decode(bundle))
        served.add(ssl.get_server_certificate(("127.0.0.1", controller.port), ca_certs=authorities))
        time.sleep(0.1)
    controller.stop()
    start_controller()
    assert eventually(lambda: authorities_stored().count(b"BEGIN") == 2)


def test_bad_requests_to_the_controller_get_an_answer(controller):
    assert [controller.ask(route)[0] for route in ("/healthz", "/readyz", "/review", "/nothing")] == [
        200,
        200,
        405,
        404,
    ]
    assert [controller.ask("/review", body)[0] for body in (b"{", b"[]", b"[" * 9999)] == [400] * 3
    wide = {"request": {"object": {"kind": "Pod", "spec": dict.fromkeys(map(str, range(3000)), 1)}}}
    assert controller.ask("/review", json.dumps(wide).encode())[0] == 413
    for odd in ({}, {"kind": "Pod", "spec": 3, "metadata": []}, {"kind": "Job", "spec": {"template": "x"}}):
        status, answer = controller.ask("/review", json.dumps({"request": {"uid": "u", "object": odd}}).encode())
        assert (status, answer["response"]["uid"]) == (200, "u")


def test_the_chart_leaves_others_crds_alone_and_uninstalling_deletes_no_object(bare_cluster, run_controller):
    cluster, name = bare_cluster, "clusterqueues.kueue.x-k8s.io"
    cluster.create(Object("v1", "Namespace", "berth-system"), Node("a", 2), Pod("early", gpus=1, schedulerName="berth"))
    controller = run_controller(cluster.kubeconfig)
    cluster.reaches("early", "a")

    # Another's CRD, with only the older version.
    version = {"name": "v1beta1", "served": True, "storage": True, "subresources": {"status": {}}}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": "ClusterQueue", "plural": "clusterqueues"}
    spec = {"group": "kueue.x-k8s.io", "scope": "Cluster", "names": names, "versions": [version]}
    cluster.create(Object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec))
    theirs = cluster.get("CustomResourceDefinition", name)["spec"]
    cluster.install()
    cluster.install()
    controller.says("now has localqueues")
    cluster.create(Queues("default", 1).replace("v1beta2", "v1beta1"))
    eventually(lambda: cluster.get("LocalQueue", "default").get("status", {}).get("flavorsUsage"))
    cluster.create(Pod("late", gpus=2, schedulerName="berth"))
    assert "has a quota of 1" in cluster.reaches("late", "NeverFits")

    controller.stop()
    cluster.helm("uninstall", "berth")
    assert cluster.get("CustomResourceDefinition", name)["spec"] == theirs
    assert cluster.get("LocalQueue", "default") and cluster.state("early") == "a"
    cluster.install()


def test_the_controller_runs_as_no_root_with_probes_and_no_wildcard_right(shared_cluster):
    objects = list(
        filter(None, yaml.safe_load_all(shared_cluster.helm("template", "berth", str(CHART), "--kube-version=1.34.0")))
    )
    pods = [item["spec"]["template"]["spec"] for item in objects if item["kind"] == "Deployment"]
    assert pods and all(pod["securityContext"]["runAsNonRoot"] for pod in pods)
    assert all({"readinessProbe", "livenessProbe"} <= set(pod["containers"][0]) for pod in pods)
    rules = [rule for item in objects if item["kind"].endswith("Role") for rule in item["rules"]]
    own = [item for item in objects if item["kind"].endswith("Role") and "aggregate-to" not in str(item["metadata"])]
    deletable = {
        name for role in own for rule in role["rules"] if "delete" in rule["verbs"] for name in rule["resources"]
    }
    narrowed_by_policies = {"persistentvolumeclaims", "jobs", "pipelineruns"}
    assert "*" not in str(rules) and deletable == {"pods", "resourceclaims"} | narrowed_by_policies
    on_secrets = [rule for rule in rules if "secrets" in rule.get("resources", []) and rule["verbs"] != ["create"]]
    assert {name for rule in on_secrets for name in rule["resourceNames"]} == {
        "berth",
        "berth-model-key",
        "berth-notebook-key",
        "berth-use",
    }

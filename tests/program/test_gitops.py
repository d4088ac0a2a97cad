"""The chart as Argo CD applies it: rendered by `helm template`, which cannot look at the cluster."""

import subprocess

import pytest
import yaml
from control_plane import CHART, TOOLS, RefusedError
from harness import eventually, output_of
from sets import Definition

FLAVORS = "resourceflavors.kueue.x-k8s.io"


def render(*options):
    return output_of(TOOLS / "helm", "template", "berth", CHART, "-n", "berth-system", *options)


def rendered(kind):
    return {each["metadata"]["name"]: each for each in yaml.safe_load_all(render()) if each and each["kind"] == kind}


@pytest.mark.usefixtures("start_control_plane")
def test_each_render_is_the_same_and_has_the_claim_and_the_network_policies():
    assert render() == render() and "berth-monitor" in rendered("PersistentVolumeClaim")
    assert not any(secret.get("data") for secret in rendered("Secret").values())
    policies = rendered("NetworkPolicy")
    assert set(policies) == {"berth-agent", "berth-controller", "berth-monitor"}
    open_to_all = [
        rule["ports"] for each in policies.values() for rule in each["spec"]["ingress"] if "from" not in rule
    ]
    assert sorted(port["port"] for ports in open_to_all for port in ports) == ["api", "https"]


def test_a_sync_keeps_the_key_and_anothers_crd_and_the_controller_adds_the_rest(bare_cluster, run_controller):
    cluster = bare_cluster
    cluster.enter("berth-system", managed=False)
    theirs = cluster.create(Definition("ResourceFlavor", "kueue.x-k8s.io/v1beta2"))
    kubectl = [TOOLS / "kubectl", "--kubeconfig", cluster.write_kubeconfig("admin", {"token": "admin"})]
    manifests = render("--set", f"webhook.url=https://127.0.0.1:{cluster.webhook_port}")

    def sync():
        subprocess.run([*kubectl, "apply", "-f", "-"], input=manifests, text=True, check=True, capture_output=True)

    sync()
    token = cluster.call("POST", cluster.path("ServiceAccount", "berth/token"), {"spec": {}})["status"]["token"]
    run_controller(cluster.write_kubeconfig("berth", {"token": token}), port=cluster.webhook_port)
    key = eventually(lambda: cluster.get("Secret", "berth-notebook-key")["data"])
    eventually(lambda: "localqueues.kueue.x-k8s.io" in output_of(*kubectl, "get", "crds"))
    sync()
    assert cluster.get("Secret", "berth-notebook-key")["data"] == key
    assert cluster.get("CustomResourceDefinition", FLAVORS)["spec"] == theirs["spec"]
    with pytest.raises(RefusedError, match="only the CRDs that its chart lists"):
        cluster.create(Definition("Thing", "example.com/v1"), user=token)

"""Claims on real kubelets, with the tests' own DRA plugin. Each node has four GPUs, two under each PCIe root."""

import json
import subprocess

import pytest
from control_plane import CHART
from dra import NVIDIA, Gpus, NvidiaClasses, Request, Slice, Template, claiming
from harness import ROOT, Job, eventually
from kube import ALLOCATION, Class, Gang
from kubelets import start_kubelets

pytestmark = pytest.mark.full

STAYS = 'trap "exit 143" TERM; env | sed -n "s/^DEVICE_.*=//p" | sort; until [ -e /tmp/end ]; do sleep 0.2; done'


@pytest.fixture(scope="module")
def kubelets(program):
    with start_kubelets(program, 2, "DRAExtendedResource=true") as running:
        for node in ("node-1", "node-2"):
            plugin = [
                *running.prefix,
                "node",
                node,
                "--",
                "/usr/bin/python3",
                ROOT / "tests/cluster/dra_plugin.py",
                NVIDIA,
            ]
            assert subprocess.Popen(plugin, stdout=subprocess.PIPE, text=True).stdout.readline() == "registered\n"
            running.apply(Slice(node, Gpus(node, 4, roots="0101")))
            running.kubectl("label", "node", node, "berth.dev/gpu-price=3600")
        running.apply(*NvidiaClasses())
        running.helm("install", "berth", CHART, "--create-namespace", "--wait", "--set=replicas=1")
        running.enter("claims")
        yield running


def seen_by(kubelets, job, pods):
    """The devices that each pod sees, once all run. They are those that berth chose."""
    eventually(lambda: kubelets.phases(job) == ["Running"] * pods)
    seen = []
    for pod in kubelets.get("pods", "-l", f"job-name={job}")["items"]:
        (claim,) = json.loads(pod["metadata"]["annotations"][ALLOCATION])["claims"]
        seen.append(sorted(f"{each['pool']}/{each['device']}" for each in claim["devices"]))
        eventually(lambda name=pod["metadata"]["name"]: kubelets.kubectl("logs", name).stdout.split() == seen[-1])
    return sorted(seen)


def nodes_on_dashboard(kubelets, spawn):
    kubelets.kubectl("create", "serviceaccount", "viewer")
    kubelets.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--serviceaccount=claims:viewer")
    header = "Authorization: Bearer " + kubelets.kubectl("create", "token", "viewer").stdout.strip()
    forward = kubelets.inside("kubectl", "port-forward", "-n", "berth-system", "service/berth-dashboard", "8470")
    assert "8470" in spawn(*kubelets.prefix, *forward, stdout=subprocess.PIPE, text=True).stdout.readline()
    url = "http://localhost:8470/api/v1/nodes?namespace=claims"
    return json.loads(kubelets.cluster("exec", "--", "curl", "-sH", header, url).stdout)["items"]


def test_a_gang_with_claims_starts_whole_is_preempted_and_resumes(kubelets, spawn):
    pair = Template("pair", Request(2))
    kubelets.apply(Class("high", 100), pair, claiming(Gang("gang", 4, 0, script=STAYS), pair))
    pairs = [[f"{node}/gpu-{i}" for i in own] for node in ("node-1", "node-2") for own in ((0, 2), (1, 3))]
    assert seen_by(kubelets, "gang", 4) == pairs

    top = json.loads(kubelets.berth("top", "-o=json").stdout)
    holders = [[each["owner"] for each in card["holders"]] for node in top["nodes"] for card in node["gpus"]]
    assert holders == [["job/gang"]] * 8
    assert [card["holders"] for node in nodes_on_dashboard(kubelets, spawn) for card in node["cards"]] == [
        ["claims/job/gang"]
    ] * 8

    urgent = Job("urgent", STAYS, 3)
    urgent["spec"]["template"]["spec"]["priorityClassName"] = "high"
    kubelets.apply(urgent)
    assert len(seen_by(kubelets, "urgent", 1)[0]) == 3
    eventually(lambda: "Running" not in kubelets.phases("gang"))
    assert len([claim for claim in kubelets.get("resourceclaims")["items"] if claim["status"]]) == 1
    kubelets.end("urgent")
    assert seen_by(kubelets, "gang", 4) == pairs

    def bill():
        return {row["name"]: row for row in json.loads(kubelets.berth("usage", "--by=job", "-o=json").stdout)["rows"]}

    eventually(lambda: bill().keys() == {"job/gang", "job/urgent"})
    assert bill()["job/gang"]["cost"] >= 8
    kubelets.kubectl("delete", "jobs", "--all", "--cascade=foreground")
    eventually(lambda: not kubelets.get("resourceclaims")["items"])

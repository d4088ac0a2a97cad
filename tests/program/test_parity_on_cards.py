"""Stories that need a driver. Each is played on one server and on a kubelet with the agent, each with one H100."""

import subprocess

import pytest
from control_plane import CHART
from driver import H100, Driver, Layouts, write_values
from harness import eventually
from kubelets import start_kubelets
from sites import Site

VALUES = Layouts("single", all_small={"1g.10gb": 7})


@pytest.fixture(scope="module")
def installed(program):
    with start_kubelets(program, 1) as kubelets:
        driver = Driver(kubelets.home / "cluster/node-1/lib", 1, **H100)
        mount = "mkdir -p /run/nvidia/driver; mount --bind /var/lib/driver /run/nvidia/driver"
        kubelets.cluster("node", "node-1", "--", "sh", "-ec", f"{mount}; {driver.mount_proc('/var/lib/driver')}")
        own = {"replicas": 1, "agent": {"enabled": True}, "monitor": {"extraArgs": ["--sample-period=500ms"]}}
        values = write_values(kubelets.home / "values.yaml", VALUES | own)
        kubelets.helm("install", "berth", CHART, "--create-namespace", "--wait", "-f", values)
        yield kubelets, driver


@pytest.fixture(params=["server", "cluster"])
def site(request, berth):
    if request.param == "server":
        box = request.getfixturevalue("box")(VALUES, options=["--sample-period=500ms"])
        site = Site(berth)
        site.driver, site.node, site.on_node = box.driver, box.node["metadata"]["name"], []
        yield site
        return
    kubelets, driver = request.getfixturevalue("installed")
    kubelets.enter(request.node.name)
    site = Site(berth, kubelets)
    site.driver, site.node, site.on_node = driver, "node-1", [*kubelets.prefix, "node", "node-1", "--"]
    yield site
    kubelets.kubectl("delete", "jobs,pods", "--all", "--now")


def test_an_ended_job_keeps_its_cost_and_its_peaks_of_memory(site):
    site("label", "node", site.node, "berth.dev/gpu-price=3600")
    site.detach("a", "dd if=/dev/zero bs=100M count=1 | sleep 54321 & " + site.until("end"), "--gpus", 1)
    search = [*site.on_node, "pgrep", "-f", "^sleep 54321$"]
    site.driver.run(0, int(eventually(lambda: subprocess.run(search, capture_output=True).stdout)), mib=2000)
    eventually(lambda: any(job.get("memoryBytes") for job in site.json("top")["use"]["jobs"]))
    site("run", "--", "sleep", 3)
    site.driver.run(0)
    site.folder.joinpath("end").touch()
    (record,) = eventually(lambda: [each for each in site.json("history", "a")["items"] if each.get("cost", 0) >= 3])
    assert record["peakGpuMemoryBytes"] == 2000 << 20
    assert 100 << 20 < record["peakHostMemoryBytes"] < 150 << 20


def test_a_request_larger_than_any_card_suggests_a_number_of_cards(site):
    site.detach("a", "true", "--gpu-memory", "200Gi")
    eventually(lambda: "--gpus 3" in site("why", "a").stdout)


def test_mig_is_asked_for_alike_under_the_single_strategy(site):
    site("label", "node", site.node, "nvidia.com/mig.config=all-small", "--overwrite")
    eventually(lambda: "1g.10gb" in str(site.json("get", "node", site.node)["metadata"]["labels"]))
    site.detach("a", site.until("end"), "--mig", "1g.10gb")
    site.detach("b", site.until("end"), "--mig", "1g.10gb")
    site.reaches(a="Running", b="Running")

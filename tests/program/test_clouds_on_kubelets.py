"""Each machine that a stand-in cloud sells is a node with a real kubelet."""

import ctypes
import os
import shutil
import ssl
import subprocess

import pytest
from buying import CHART_OPTIONS, CLOUDS, CONTROLLER_OPTIONS, Paper, Shop, tell_the_story
from harness import PATIENCE, eventually
from kube import Cluster
from kubelets import Shared, start_kubelets
from pipelines import (
    EXAMPLE,
    Input,
    Pipeline,
    Step,
    outputs,
    phases,
    run,
    steps,
)

pytestmark = pytest.mark.full


def enter_network(namespace):
    assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


@pytest.fixture(scope="module")
def kubelets(program):
    """While it lasts, the tests and what they start are in the network of the control plane."""
    with start_kubelets(program, 0) as made, open("/proc/thread-self/ns/net") as own:
        with open(f"/proc/{(made.home / 'cluster/control/pid').read_text().strip()}/ns/net") as theirs:
            enter_network(theirs)
        made.started = 0
        yield made
        enter_network(own)


@pytest.fixture(scope="module")
def shared_cluster(kubelets):
    pki = kubelets.home / "cluster/pki"
    made = Cluster(kubelets.home)
    made.port, made.tls = 6443, ssl.create_default_context(cafile=pki / "ca.crt")
    made.tls.load_cert_chain(pki / "admin.crt", pki / "admin.key")
    made.kubeconfig = pki / "admin.conf"
    with (kubelets.home / "server.crt").open("a") as trusted, (pki / "ca.crt").open() as authority:
        shutil.copyfileobj(authority, trusted)
    made.berths_kubeconfig = made.install(*CHART_OPTIONS)
    return made


class Metal(Paper):
    def __init__(self, cluster, kubelets):
        super().__init__(cluster)
        self.kubelets = kubelets

    def boot(self, machine):
        self.kubelets.started += 1
        node = f"node-{self.kubelets.started}"
        self.kubelets.cluster("start-node", node, machine.labels)
        self.cluster.patch("Node", node, {"metadata": {"annotations": machine.annotations}})
        self.kubelets.cluster("gpus", node, 1)
        return node

    def halt(self, node):
        pods = super().halt(node)
        self.kubelets.cluster("stop-node", node)
        return pods

    def tick(self):
        pass


@pytest.fixture(autouse=True)
def administrator(cluster, kubelets, berth):
    pki = kubelets.home / "cluster/pki"
    admin = {"client-certificate": str(pki / "admin.crt"), "client-key": str(pki / "admin.key")}
    berth.env["KUBECONFIG"] = str(cluster.write_kubeconfig("user", admin, cluster.namespace))


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_job_brings_its_nodes_survives_a_preemption_and_the_nodes_go(
    cloud, cluster, kubelets, start_controller, berth
):
    shop = Shop(cluster, CLOUDS[cloud](cluster), Metal(cluster, kubelets))
    try:
        start_controller(*CONTROLLER_OPTIONS)
        tell_the_story(shop, berth)
    finally:
        shop.close()


def test_a_pipeline_brings_a_gpu_node_for_its_middle_step_alone(cluster, kubelets, start_controller, berth):
    shop = Shop(cluster, CLOUDS["nebius"](cluster), Metal(cluster, kubelets))
    try:
        kubelets.cluster("start-node", "node-9")
        (kubelets.home / "artifacts").mkdir()
        cluster.create(*Shared("berth-artifacts", kubelets.home / "artifacts"))
        start_controller(*CONTROLLER_OPTIONS, f"--pipelines=berth:{berth('version').stdout.split()[-1]}")
        shop.open()
        (berth.folder / "p.yaml").write_text(EXAMPLE.read_text().replace("busybox:1.36", "busybox:test"))
        follower = berth.popen("pipeline", "run", "p.yaml", "--name", "r")
        shop.until(lambda: shop.cloud.alive())
        assert phases(berth) == {"prepare": "Succeeded", "train": "Pending"}
        shop.until(lambda: phases(berth)["train"] == "Succeeded")
        shop.until(lambda: not shop.cloud.alive() and not shop.records())
        shown, told = follower.communicate(timeout=PATIENCE)
        assert follower.returncode == 0, shown + told
        assert "train: Waiting for nodes" in shown and len(shop.cloud.machines) == 1
        nodes = {path: step["status"]["node"] for path, step in steps(berth).items()}
        assert nodes["prepare"] == nodes["evaluate"] == "node-9" != nodes["train"] and outputs(berth)["evaluate"] == 0
        berth("pipeline", "outputs", "r", "--to", "out")
        assert (berth.folder / "out/train/model").read_text() == "3.000 2.000\n"
        assert "[prepare] 17 rows\n" in berth("logs", "run/r").stdout

        # A value that is too long for a last message, and a folder of artifacts.
        script = 'printf "%s" "$v" > $OUT; seq 30000 >> $OUT; mkdir -p $FILE/a/b; '
        script += "seq 900000 > $FILE/a/many; touch $FILE/none {{$.pipeline_root}}/x"
        text = "$(HOME) $$ {{$}}\n"
        run(berth, Pipeline({"a": Step(script, inputs={"v": Input("v")}, out=str, file="file")}, v=text), name="big")
        value, _ = berth.json("pipeline", "outputs", "big", "--to", "out")["outputs"]
        assert value["value"] == text + "".join(f"{n + 1}\n" for n in range(30000))
        copy = berth.folder / "out/a/file"
        assert (copy / "a/many").read_text().split() == [str(n + 1) for n in range(900000)]
        assert (copy / "a/b").is_dir() and (copy / "none").read_text() == ""
        berth("label", "run/big", "berth.dev/keep-for=0s")
        eventually(lambda: not steps(berth, "big"))
        assert [folder.name[:2] for folder in (kubelets.home / "artifacts").iterdir()] == ["r-"]
        berth("delete", "runs", "--all")
        eventually(lambda: not cluster.pods())
    finally:
        shop.close()


def test_a_step_that_ends_before_its_helper_has_started_keeps_its_outputs(cluster, kubelets, start_controller, berth):
    root = kubelets.home / "slow"
    root.mkdir()
    subprocess.run("tar -xOf ../berth.tar layer.tar | tar -x; cp /bin/busybox .", shell=True, cwd=root, check=True)
    entry = ["/busybox", "sh", "-c", '/busybox sleep 10; exec berth "$@"', "sh"]
    kubelets.cluster("image", "slow", root, *entry, env=os.environ | {"IMAGE_USER": "65532"})
    kubelets.cluster("start-node", "node-8")
    start_controller("--pipelines=slow:test")
    run(berth, Pipeline({"a": Step("printf quick > $OUT", out=str)}))
    assert outputs(berth) == {"a": "quick"}

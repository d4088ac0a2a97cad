"""Real JupyterLab and code-server on a real kubelet, with the agent on a stand-in driver and the chart's dashboard."""

import json
import re
import subprocess

import pytest
import yaml
from control_plane import CHART
from driver import Driver
from harness import GPU, Job, Kueue, Object, Profile, as_text, eventually
from kubelets import start_kubelets
from watching import idle_after, samples
from web import UUIDS, story

pytestmark = pytest.mark.full

L40S = {"name": lambda i: "NVIDIA L40S", "mib": lambda i: 46068, "pci": lambda i: 0x26B910DE}


@pytest.fixture(scope="module")
def kubelets(program, notebook_tools):
    with start_kubelets(program, 1) as kubelets:
        Driver(kubelets.home / "cluster/node-1/lib", 2, gauges=lambda i: [0, 30, 40], **L40S)
        kubelets.mount_driver("node-1")
        kubelets.make_host_image()
        programs = [str(notebook_tools), "/usr"]
        form = {
            "cpu": {"value": "100m"},
            "memory": {"value": "256Mi"},
            "image": {"value": "host:test"},
            "imageGroupOne": {"value": "host:test"},
            "dataVolumes": {"value": [{"mount": at, "existingSource": {"hostPath": {"path": at}}} for at in programs]},
            "environment": {
                "value": {"PATH": f"{notebook_tools}/bin:/usr/local/nvidia/bin:/usr/bin", "HOME": "/home/jovyan"}
            },
        }
        (kubelets.home / "form.yaml").write_text(yaml.safe_dump({"spawnerFormDefaults": form}))
        settings = [
            "--set=replicas=1,agent.enabled=true,monitor.extraArgs={--sample-period=500ms}",
            "--set=monitor.persistent=true,monitor.size=1Gi",
            f"--set-file=notebooks.form={kubelets.home}/form.yaml",
        ]
        kubelets.helm("install", "berth", CHART, "--create-namespace", "--wait", *settings)
        kubelets.enter("science")
        eventually(lambda: kubelets.get("node/node-1")["status"]["allocatable"][GPU] == "2")
        yield kubelets


def add_disk(kubelets, name):
    folder = kubelets.home / name
    folder.mkdir()
    spec = {"capacity": {"storage": "30Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(folder)}}
    kubelets.apply(Object("v1", "PersistentVolume", name, spec | {"storageClassName": "local"}))
    return folder


def open_notebook(kubelets, spawn, name):
    opening = kubelets.inside(kubelets.program, "notebook", "open", name)
    return spawn(*kubelets.prefix, *opening, stdout=subprocess.PIPE, text=True).stdout.readline().strip()


def status_of(kubelets, pod, path):
    """What anybody else in the cluster gets."""
    url = f"http://{kubelets.get('pod', pod)['status']['podIP']}:8888{path}"
    curl = ["curl", "--silent", "--noproxy", "*", "--output", "/dev/null", "--write-out", "%{http_code}", url]
    return kubelets.cluster("node", "node-1", "--", *curl).stdout


def test_the_labs_profile_gives_jupyterlab_two_cards_and_its_files_outlive_a_stop(kubelets, lab, spawn):
    flavor, queue, profile = lab
    mended = [
        Object("v1", "Namespace", "redhat-ods-applications"),
        flavor,
        re.sub(r" *- name: default-flavor.*\n", "", queue).rstrip() + "\n  namespaceSelector: {}",
        profile.replace("count: 2", "defaultCount: 2"),
    ]
    kubelets.kubectl("apply", "-f", "-", "-n", "redhat-ods-applications", input=as_text(mended))
    kubelets.apply(Kueue("LocalQueue", "default", {"clusterQueue": "cluster-queue-gpu"}))
    disk = add_disk(kubelets, "first")
    kubelets.kubectl("create", "serviceaccount", "ada")
    kubelets.kubectl("create", "rolebinding", "ada", "--clusterrole=edit", "--serviceaccount=science:ada")
    token = kubelets.kubectl("create", "token", "ada").stdout.strip()
    forward = kubelets.inside("kubectl", "port-forward", "-n", "berth-system", "service/berth-dashboard", "8470")
    assert "8470" in spawn(*kubelets.prefix, *forward, stdout=subprocess.PIPE, text=True).stdout.readline()

    def ask(path):
        url = f"http://localhost:8470/api/v1/{path}?namespace=science"
        return json.loads(kubelets.cluster("exec", "--", "curl", "-sH", f"Authorization: Bearer {token}", url).stdout)

    seen = json.loads(kubelets.cluster("exec", "--", *story("jupyter", "http://localhost:8470", "L40S", token)).stdout)
    assert len(set(re.findall(UUIDS, seen["listing"], re.M))) == 2 and seen["kept"] == seen["listing"]
    assert seen["vacancy"] == "1 free now" and "nvidia-smi" in (disk / "cards.ipynb").read_text()
    assert [card["holders"] for card in ask("nodes")["items"][0]["cards"]] == [["science/notebook/lab"]] * 2
    assert ask("queues")["items"][0]["quotas"][0]["used"] == 2 and ask("jobs")["total"] == ask("waiting")["total"] == 0
    assert "Started" in [event["reason"] for event in ask("namespaces/science/notebooks/lab")["events"]]
    assert "jupyterlab" in ask("namespaces/science/pods/lab-0/log")["text"]
    assert status_of(kubelets, "lab-0", "/notebook/science/lab/api/contents") == "403"
    assert "only they may open it" in kubelets.berth("notebook", "open", "lab", status=1).stderr
    kubelets.berth("notebook", "delete", "lab")


def test_vscode_opens_from_the_command_line_with_only_a_kubeconfig(kubelets, spawn):
    (add_disk(kubelets, "second") / "note.txt").write_text("hello")
    kubelets.berth("notebook", "create", "edit", "--type=vscode", "--detach")
    eventually(lambda: kubelets.get("notebook/edit")["status"]["readyReplicas"])
    link = open_notebook(kubelets, spawn, "edit")
    assert json.loads(kubelets.cluster("exec", "--", *story("vscode", link, "note.txt")).stdout) == "hello"
    assert status_of(kubelets, "edit-0", "/vscode-remote-resource?path=/home/jovyan/note.txt") == "401"


def test_a_notebook_lives_while_its_card_or_terminal_is_busy_and_then_makes_way_for_a_job(kubelets, spawn):
    gauges = kubelets.home / "cluster/node-1/lib/driver/usr/lib64/stand-in/1/gauges"
    gauges.write_text("80 300 70")
    disk = add_disk(kubelets, "third")
    kubelets.apply(Profile("both", 2, "science", idle_after("2s")))
    kubelets.berth("notebook", "create", "nap", "--hardware-profile=both", "--detach")
    eventually(lambda: kubelets.get("notebook/nap")["status"]["readyReplicas"])
    kubelets.apply(Job("next", gpus=2))

    def used(figure="gpuSecondsUsed"):
        rows = json.loads(kubelets.berth("usage", "--by=job", "-o", "json").stdout)["rows"]
        return sum(row[figure] for row in rows if row["name"] == "notebook/nap")

    before = used()
    eventually(lambda: used() > before + 0.8 * 5)
    assert kubelets.phases("next") == ["Pending"] and "2 GPUs are held, and 0.80 used" in kubelets.berth("top").stdout
    account = f"--serviceaccount={kubelets.namespace}:default"
    kubelets.kubectl("create", "clusterrolebinding", "scraper", "--clusterrole=system:monitoring", account)
    curl = ["curl", "-sH", f"Authorization: Bearer {kubelets.kubectl('create', 'token', 'default').stdout.strip()}"]
    pods = kubelets.get("pods", "-n", "berth-system", "-l", "app.kubernetes.io/component in (controller, monitor)")
    urls = [f"http://{pod['status']['podIP']}:9400/metrics" for pod in pods["items"]]
    text = kubelets.cluster("exec", "--", *curl, *urls).stdout
    assert (
        samples(text, "DCGM_FI_DEV_GPU_UTIL", pod="nap-0") == [0, 80]
        and sum(samples(text, "berth_waiting_workloads")) == 1
    )

    kubelets.cluster("exec", "--", *story("long-command", open_notebook(kubelets, spawn, "nap"), "jupyter"))
    gauges.write_text("0 30 40")
    before = used("gpuSecondsHeld")
    eventually(lambda: used("gpuSecondsHeld") > before + 2 * 8)
    assert kubelets.phases("next") == ["Pending"]

    (disk / "over").write_text("")
    eventually(lambda: kubelets.phases("next") == ["Succeeded"])
    assert "its GPUs were idle for" in kubelets.berth("why", "notebook/nap").stdout

"""The real llama.cpp and OpenAI's client, with the chart's controller and gateway on a real kubelet."""

import json

import pytest
from control_plane import CHART
from driver import Driver
from harness import GPU, Job, as_text, eventually
from kubelets import start_kubelets
from serving import ASK, ModelServer, write_gguf

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def kubelets(program, serving_tools):
    with start_kubelets(program, 1) as kubelets:
        Driver(kubelets.home / "cluster/node-1/lib", 2)
        kubelets.mount_driver("node-1")
        kubelets.make_host_image()
        (kubelets.home / "models").mkdir()
        write_gguf(kubelets.home / "models/tiny.gguf")
        settings = "--set=replicas=1,agent.enabled=true,extraArgs={--lease-duration=4s}"
        kubelets.helm("install", "berth", CHART, "--create-namespace", "--wait", settings)
        kubelets.enter("serving")
        eventually(lambda: kubelets.get("node/node-1")["status"]["allocatable"][GPU] == "2")
        yield kubelets


def Llama(kubelets, tools, name, **spec):
    words = [f"{tools}/bin/llama-server", "-m", f"{kubelets.home}/models/tiny.gguf", "--alias", name, "-t", "1"]
    model = ModelServer(name, [*words, "--host", "$(HOST)", "--port", "$(PORT)"], **spec)
    pod = model["spec"]["template"]["spec"]
    folders = {"usr": "/usr", "tools": str(tools), "models": f"{kubelets.home}/models"}
    pod["volumes"] = [{"name": volume, "hostPath": {"path": path}} for volume, path in folders.items()]
    mounts = [{"name": volume, "mountPath": path} for volume, path in folders.items()]
    pod["containers"][0] |= {"image": "host:test", "volumeMounts": mounts}
    return as_text([model])


def test_three_models_take_turns_on_two_cards_through_kills_of_all_parts(kubelets, serving_tools):
    kubelets.apply(*(Llama(kubelets, serving_tools, name) for name in "abc"))
    key = kubelets.berth("model", "key", "app").stdout.strip()

    def pods(*selector):
        return kubelets.get("pods", *selector)["items"]

    def berths(component):
        listed = kubelets.kubectl("get", "pods", "-n", "berth-system", "-o", "json").stdout
        return [pod for pod in json.loads(listed)["items"] if component in pod["metadata"]["labels"].values()]

    def ask(*models):
        url = f"http://{berths('dashboard')[0]['status']['podIP']}:8470/v1"
        client = ["env", "no_proxy=*", serving_tools / "bin/python", "-c", ASK, url, key, *models]
        done = kubelets.cluster("node", "node-1", "--", *client, status=None)
        assert done.returncode == 0 or not models, done.stderr
        return json.loads(done.stdout or "{}")

    def phases():
        models = json.loads(kubelets.berth("get", "models", "-o", "json").stdout)["items"]
        return {model["metadata"]["name"]: model["status"]["phase"] for model in models}

    def kill(pod):
        container = pod["status"]["containerStatuses"][0]["containerID"].partition("//")[2]
        kubelets.cluster("node", "node-1", "--", "ctr", "-n", "k8s.io", "task", "kill", "-s", "KILL", container)

    eventually(lambda: ask() == {"listed": ["a", "b", "c"]})
    assert pods() == []
    assert ask(*"abc") == {"listed": ["a", "b", "c"], "a": ["a", 12], "b": ["b", 12], "c": ["c", 12]}
    eventually(lambda: phases() == {"a": "Sleeping", "b": "Running", "c": "Running"})
    (replica,) = pods("-l", "berth.dev/model-server=b")
    direct = ["curl", "-s", "--noproxy", "*", "-d", "{}", f"http://{replica['status']['podIP']}:8000/v1/completions"]
    assert "Invalid API Key" in kubelets.cluster("node", "node-1", "--", *direct).stdout
    assert len(kubelets.get("networkpolicies")["items"]) == 3

    def tokens():
        usage = kubelets.berth("usage", "-o", "json", status=None).stdout
        return [row["completionTokens"] for row in json.loads(usage or '{"models": []}')["models"]]

    eventually(lambda: tokens() == [12, 12, 12])
    kill(replica)
    assert ask("b")["b"] == ["b", 12]
    running = {pod["metadata"]["uid"] for pod in pods() if pod["status"]["phase"] == "Running"}
    for component in ("dashboard", "controller"):
        kill(berths(component)[0])
    eventually(lambda: berths("dashboard")[0]["status"]["containerStatuses"][0]["restartCount"] == 1 and ask())
    assert ask("c", "b")["b"] == ["b", 12]
    assert {pod["metadata"]["uid"] for pod in pods() if pod["status"]["phase"] == "Running"} == running
    assert ask("a")["a"] == ["a", 12]

    kubelets.apply(Job("train", gpus=2))
    kubelets.apply(*(Llama(kubelets, serving_tools, name, idleAfter="1s") for name in "abc"))
    kubelets.kubectl("wait", "job/train", "--for=condition=Complete", "--timeout=60s")
    assert set(phases().values()) == {"Sleeping"}
    kubelets.berth("model", "revoke", "app")
    eventually(lambda: ask() == {})

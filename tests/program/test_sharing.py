"""The GPU Operator's files in `check`, `plan` and a simulated server."""

import csv
import re
import subprocess

import pytest
import yaml
from control_plane import CHART, TOOLS
from driver import Layouts, PluginConfig, Sharing, asking, mig, write_values
from harness import GPU, Deployment, Object, Pod, Queues, Simulated, as_text, eventually

DYNAMIC = {"berth.dev/mig": "dynamic"}


def H100(config=None, gpus=1, labels=None):
    return Simulated("a", "H100-80GB", gpus, ({"nvidia.com/mig.config": config} if config else {}) | (labels or {}))


def ConfigMap(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def with_values(berth, command, values, *objects, **settings):
    options = ("--values", write_values(berth.folder / "values.yaml", values)) if values is not None else ()
    return berth(*command, *options, "-f", "-", input=as_text(objects), **settings)


def plan(berth, values, *objects):
    answer = yaml.safe_load(with_values(berth, ("plan", "-o", "json"), values, *objects).stdout)
    return {pod["name"]: pod for pod in answer["pods"]}, answer["nodes"][0]


def offered(node):
    return {
        key.removeprefix("nvidia.com/"): int(n)
        for key, n in node["allocatable"].items()
        if "nvidia" in key and n != "0"
    }


def test_the_guide_to_gpu_sharing_plays_through(start_server, berth):
    values = write_values(berth.folder / "values.yaml", Sharing("timeSlicing", 4))
    start_server("--simulate", "--values", values)
    berth.apply(H100())

    def offers(wanted, **labels):
        def holds():
            node = berth.json("get", "node/a")
            has = {
                key.removeprefix("nvidia.com/").replace(".", "_").replace("-", "_"): v
                for key, v in node["metadata"]["labels"].items()
            }
            return offered(node["status"]) == wanted and has.items() >= labels.items()

        eventually(holds)

    def in_each_pod(script, *deployments):
        berth.apply(*deployments)
        pods = berth.json("get", "pods")["items"]
        outputs = [
            berth("exec", f"pod/{pod['metadata']['name']}", "--", "sh", "-c", script).stdout.strip() for pod in pods
        ]
        berth("delete", "deployments", "--all")
        eventually(lambda: not berth.json("get", "pods")["items"])
        return outputs

    def demo(replicas, name="demo"):
        return Deployment(name, "sleep 1000", gpus=1, replicas=replicas)

    offers({"gpu": 4}, gpu_sharing_strategy="time-slicing")
    uuids = in_each_pod("nvidia-smi --query-gpu=uuid --format=csv,noheader", demo(4))
    assert uuids == [uuids[0]] * 4 and uuids[0].startswith("GPU-")

    for replicas, percentage in ((4, "25.0"), (3, "33.0")):
        write_values(values, Sharing("mps", replicas))
        offers({"gpu": replicas}, gpu_sharing_strategy="mps", mps_capable="true")
        ask = "echo get_default_active_thread_percentage | nvidia-cuda-mps-control"
        assert in_each_pod(ask, demo(replicas)) == [percentage] * replicas

    write_values(values, {"mig": {"strategy": "single"}})
    berth("label", "node", "a", "nvidia.com/mig.config=all-1g.10gb", "--overwrite")
    offers({"gpu": 7}, mig_config_state="success")
    assert len({re.search(r"MIG 1g.10gb .*(MIG-.*)", each)[1] for each in in_each_pod("nvidia-smi -L", demo(4))}) == 4

    berth("label", "node", "a", "nvidia.com/mig.config=all-disabled", "--overwrite")
    offers({"gpu": 1})
    write_values(values, Layouts(large_plus_small={"3g.40gb": 1, "1g.10gb": 2}))
    berth("label", "node", "a", "nvidia.com/mig.config=large-plus-small", "--overwrite")
    offers({"mig-3g.40gb": 1, "mig-1g.10gb": 2})
    listings = in_each_pod(
        "nvidia-smi -L", asking(demo(1, "heavy"), mig("3g.40gb")), asking(demo(2, "light"), mig("1g.10gb"))
    )
    assert sorted(re.search(r"MIG (\S+)", each)[1] for each in listings) == ["1g.10gb", "1g.10gb", "3g.40gb"]
    assert len(set(listings)) == 3


def test_a_config_map_is_chosen_by_node_and_a_bad_edit_is_refused(start_server, berth):
    values = {"devicePlugin": {"config": {"name": "slices", "default": "two"}}}
    start_server("--simulate", "--values", write_values(berth.folder / "values.yaml", values))
    slices = ConfigMap("slices", two=PluginConfig(replicas=2), five=PluginConfig(replicas=5))
    berth.apply(slices, Simulated("a", "T4", 1), Simulated("b", "T4", 1, {"nvidia.com/device-plugin.config": "five"}))
    counts = lambda: [node["status"]["allocatable"][GPU] for node in berth.json("get", "nodes")["items"]]  # noqa: E731
    assert counts() == ["2", "5"]
    assert "replicas" in berth.apply(ConfigMap("slices", two=PluginConfig(replicas=1)), status=1).stderr
    assert '"five" does not exist' in berth.apply(ConfigMap("slices", two=PluginConfig(replicas=3)), status=1).stderr
    berth("delete", "configmap/slices")
    assert counts() == ["2", "5"] and '"slices" does not exist' in berth("top").stdout


def test_a_server_does_not_start_with_bad_values(berth):
    values = write_values(berth.folder / "values.yaml", {"mig": {"strategy": "mixd"}})
    assert "values.yaml:2:" in berth("serve", "--simulate", "--values", values, status=1).stderr


def test_a_server_restarts_with_its_last_good_values(start_server, berth):
    values = write_values(berth.folder / "values.yaml", Sharing(replicas=4))
    server = start_server("--simulate", "--values", values)
    berth.apply(H100())
    server.kill()
    write_values(values, "mig: [")
    server.start()
    eventually(lambda: "not valid YAML" in berth("top").stdout)
    assert offered(berth.json("get", "node/a")["status"]) == {"gpu": 4}
    server.kill()
    assert "pass --values" in start_server("--simulate").log.read_text()


@pytest.mark.parametrize(("model", "profile", "milli"), [("H100-80GB", "3g.40gb", "428"), ("A30", "2g.12gb", "500")])
def test_history_has_an_instance_as_a_share_and_replays(start_server, berth, model, profile, milli):
    start_server("--simulate")
    berth.apply(Simulated("a", model, 1, DYNAMIC))
    berth("run", "--mig", profile, "--", "true")
    for what in ("history", "cluster"):
        (berth.folder / what).write_text(berth("export", what).stdout)
    (row,) = csv.DictReader((berth.folder / "history").read_text().splitlines())
    assert (row["num_gpu"], row["gpu_milli"]) == ("1", milli)
    berth("simulate", "--jobs", "history", "-f", "cluster", "--fill", "--placements", "placed")
    assert (berth.folder / "placed").read_text().endswith(",a,0\n")


@pytest.mark.parametrize(
    ("values", "has_agent"),
    [
        ({}, False),
        ({"devicePlugin": {"config": None, "mps": None}, "hostPaths": None, "migManager": None}, True),
        ({"gpu-operator": Sharing()}, True),
        ({"mig": {"strategy": "mixed"}, "devicePlugin": {"enabled": False}}, False),
    ],
)
def test_the_chart_runs_the_agent_if_the_values_ask_for_its_work(folder, values, has_agent):
    if not (TOOLS / "helm").exists():
        pytest.skip("Helm is not in .tools")
    command = [
        TOOLS / "helm",
        "template",
        CHART,
        "--kube-version=1.34.0",
        "-f",
        write_values(folder / "v.yaml", values),
    ]
    assert ("kind: DaemonSet" in subprocess.check_output(command, text=True)) == has_agent


def test_the_labels_are_nvidias(berth):
    def labels(values, node):
        return {
            key[11:]: value
            for key, value in plan(berth, values, node)[1]["labels"].items()
            if key.startswith("nvidia.com/")
        }

    renamed = labels(Sharing(renameByDefault=True), H100(gpus=2))
    assert [renamed[f"gpu.{key}"] for key in ("product", "count", "replicas", "memory")] == [
        "NVIDIA-H100-80GB-HBM3",
        "2",
        "4",
        "81559",
    ]
    mixed = labels({"mig": {"strategy": "mixed"}}, H100("all-1g.10gb.me", 2))
    assert [mixed[key] for key in ("gpu.count", "gpu.replicas", "mig.strategy")] == ["2", "0", "mixed"]
    assert [mixed[f"mig-1g.10gb.me.{key}"] for key in ("count", "product", "memory", "slices.gi")] == [
        "2",
        "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb.me",
        "9984",
        "1",
    ]


@pytest.mark.parametrize(
    ("values", "objects", "finding"),
    [
        ({}, [H100("all-1g.5gb")], r"error: .*1g.5gb is a profile of the A100-40GB; this card has 1g.10gb"),
        (Layouts(x={"4g.40gb": 2}), [H100("x")], r"error: .*2 of 4g.40gb, and the card holds at most 1"),
        (Layouts(x={"3g.40gb": 2, "1g.10gb": 1}), [], r"values.yaml:\d+:\d+: warning: this does not fit the H100-80GB"),
        (Layouts("single", x={"3g.40gb": 1, "1g.10gb": 1}), [H100("x")], r"error: the MIG strategy single takes one"),
        (Layouts(x={}), [H100("all-1g.10gb")], r"error: .*replaces the built-in names with all-disabled, x"),
        (None, [H100("mine")], r"warning: MIG config \"mine\" does not exist.*--values"),
        ({}, [Simulated("a", "T4", 1, {"nvidia.com/mig.config": "all-1g.10gb"})], r"error: .*Tesla T4, without MIG"),
        (
            {},
            [
                Object(
                    "v1", "Node", "n", labels={f"{GPU}.product": "NVIDIA-H200", "nvidia.com/mig.config": "all-1g.10gb"}
                )
            ],
            "error: .*H200",
        ),
        (Sharing("mps"), [H100("all-1g.10gb")], r"error: MPS does not go with MIG"),
        (Sharing("mps", 20), [Simulated("a", "V100", 1)], r"error: MPS takes at most 16"),
        (Sharing(replicas=1), [], r"values.yaml:\d+:\d+: error: .*replicas"),
        ({}, [ConfigMap("slices", any=PluginConfig())], r"warning: nothing reads ConfigMap \"slices\""),
        (
            {"devicePlugin": {"config": {"name": "c", "default": "a"}}},
            [ConfigMap("c", a="flags: {migStrategy: mixed}")],
            r"warning: .*the default of mig.strategy makes it single",
        ),
        (
            {"devicePlugin": {"config": {"name": "c", "default": "b"}}},
            [ConfigMap("c", a=PluginConfig())],
            r'error: .*"b" does not exist',
        ),
        (
            {},
            [H100("all-1g.10gb"), asking(Pod("p"), mig("1g.10gb"))],
            r"warning: no node will offer .*instances are named nvidia.com/gpu",
        ),
        ({}, [asking(Pod("p"), mig("1g.10gb"))], r"warning: no node will offer"),
        (
            Sharing(renameByDefault=True),
            [H100(), Pod("p", gpus=1)],
            r"warning: no node will offer nvidia.com/gpu; they offer nvidia.com/gpu.shared",
        ),
        (Layouts(x={"3g.20gb": 1}), [H100()], r"warning: this does not fit the NVIDIA H100.*profile of the A100-40GB"),
        (Layouts("single", x={"3g.40gb": 1, "1g.10gb": 1}), [], r"warning: the MIG strategy single takes one"),
        (Sharing("mps", 64), [], r"error: .*48"),
        ({"devicePlugin": {"configs": {}}}, [], r'error: .*did you mean "config"'),
        ({"mgi": {"strategy": "mixed"}}, [], r'error: .*did you mean "mig"'),
        ({"strategy": "mixed"}, [], r"warning: .*move it under mig"),
        ({"deviceplugin": {}}, [], r'error: .*did you mean "devicePlugin"'),
        (
            None,
            ["version: v1\nmig-configs: {x: [{devices: all, mig-enabled: true, mig-device: {}}]}"],
            r':2:\d+: error: .*did you mean "mig-devices"',
        ),
        (None, [yaml.safe_dump(Sharing())], r"error: these are Helm values; pass them with --values"),
    ],
)
def test_check(berth, values, objects, finding):
    done = with_values(berth, ("check",), values, *objects, Queues("q", 1), status=int("error" in finding))
    assert re.search(finding, done.stdout), done.stdout


def test_a_finding_points_into_the_text_that_a_config_map_holds(berth):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  a: |\n"
    text += "    version: v1\n    flags:\n      migStrategy: both\n"
    assert ":8:20: error: " in berth.check(text)


def test_other_config_maps_are_not_berths(berth):
    assert "skipped 1 object" in berth("check", "-f", "-", input=as_text([ConfigMap("app", url="x")])).stderr


def test_quota_is_charged_for_the_instance_that_a_share_gets(berth):
    hardware = {"berth.dev/gpu-memory": "21Gi", "berth.dev/isolation": "hardware"}
    pods = [Pod(name, labels={"kueue.x-k8s.io/queue-name": "q"}, annotations=hardware) for name in "abc"]
    placed, _ = plan(berth, None, H100(gpus=2, labels=DYNAMIC), Queues("q", 1), *pods)
    assert [placed[name].get("parts") for name in "ab"] == [["3g.40gb at 4"], ["4g.40gb at 0"]]
    assert placed["c"]["reason"] == "Quota" and "0.5 GPUs" in placed["c"]["message"]


def test_a_node_with_nvidias_stack_is_scheduled_on_what_it_advertises(berth):
    node = Object("v1", "Node", "n") | {"status": {"allocatable": {"cpu": 8, mig("1g.10gb"): 2, f"{GPU}.shared": 1}}}
    pods = [asking(Pod(f"m{i}"), mig("1g.10gb")) for i in range(3)] + [asking(Pod("s"), f"{GPU}.shared")]
    placed, _ = plan(berth, Sharing(), node, *pods)
    assert [pod["reason"] for pod in placed.values()] == ["", "", "Capacity", ""]


# By file: a node, and what it then offers. The values beside a ConfigMap are the least that name it.
VALUES = {
    "configmap-catalog-time-slicing": ("T4", {"device-plugin.config": "time-sliced-99"}, {"gpu": 396}),
    "configmap-docs-per-node": (
        "A100-40GB",
        {"device-plugin.config": "a100-40gb", "mig.config": "all-balanced"},
        {"mig-1g.5gb": 16, "mig-2g.10gb": 8, "mig-3g.20gb": 12},
    ),
    "configmap-partitioning-guide-mps-4": ("L4", {"device-plugin.config": "mps-sliced"}, {"gpu": 16}),
    "configmap-selectel-sliced-mig": (
        "A100-40GB",
        {"device-plugin.config": "a100-40gb", "mig.config": "all-7g.40gb"},
        {"mig-7g.40gb": 28},
    ),
    "plugin-chart-values-nos-renamed": ("T4", {}, {"gpu.shared": 28}),
    "subchart-values-hyperpod": ("H200", {"mig.config": "all-disabled"}, {"gpu": 4}),
    "values-aicr-gke-cos": ("H100-80GB", {"mig.config": "all-3g.40gb"}, {"gpu": 8}),
    "values-chart-defaults": ("A30", {"mig.config": "all-1g.6gb"}, {"gpu": 16}),
    "values-eks-jupyterhub-sharing": ("A10", {}, {"gpu": 16}),
    "values-nos-mixed": ("A100-80GB", {"mig.config": "all-1g.10gb"}, {"gpu": 4}),
}


def test_every_values_file_of_the_corpus(shared, berth):
    corpus = {path.stem: path for path in shared.glob("corpus/gpu-operator-values/*.yaml")}
    for name, (model, labels, wanted) in VALUES.items():
        text = corpus.pop(name).read_text()
        node = Simulated("a", model, 4, {f"nvidia.com/{key}": value for key, value in labels.items()})
        values, objects = text, [node]
        if name.startswith("configmap-"):
            config = {"name": yaml.safe_load(text)["metadata"]["name"]}
            values, objects = {"mig": {"strategy": ""}, "devicePlugin": {"config": config}}, [node, text]
        with_values(berth, ("check",), values, *objects)
        assert offered(plan(berth, values, *objects)[1]) == wanted, name

    # Its layout has several profiles, and it leaves the strategy at single.
    custom = corpus.pop("values-docs-custom-mig").read_text()
    assert "set mig.strategy to mixed" in with_values(berth, ("check",), custom, H100("custom-mig", 4), status=1).stdout
    node = plan(berth, custom + "\nmig: {strategy: mixed}", H100("custom-mig", 4))[1]
    assert offered(node) == {"gpu": 1, "mig-1g.10gb": 2, "mig-2g.20gb": 2, "mig-3g.40gb": 2, "mig-4g.40gb": 1}
    assert "this is a mig-parted file" in berth("check", "--values", corpus.pop("values-selectel-mig"), status=1).stdout
    assert not corpus


MODELS = {"A30": 0x20B710DE, "A100-40GB": 0x20B010DE, "A100-80GB": 0x20B210DE, "H100-80GB": 0x233010DE}
MODELS |= {"H100-NVL": 0x232110DE, "H200": 0x233510DE, "B200": 0x290110DE, "B300": 0x318210DE}


def test_every_layout_of_the_corpus_on_every_model(shared, berth):
    """A node has the instances that a second reading of the file gives, unless it says why it cannot."""
    taken = 0
    for path in sorted(shared.glob("corpus/mig-parted/*.yaml")):
        document = yaml.safe_load(text := path.read_text())
        values = {"mig": {"strategy": "mixed"}}
        if "kind" in document:
            values["migManager"] = {"config": {"name": document["metadata"]["name"]}}
            document = yaml.safe_load(document["data"]["config.yaml"])
        with_values(berth, ("check",), values, text)
        pairs = [(model, name) for name in document["mig-configs"] for model in MODELS]
        nodes = [Simulated(f"n{i}", model, 8, {"nvidia.com/mig.config": name}) for i, (model, name) in enumerate(pairs)]
        done = with_values(berth, ("plan", "-o", "json"), values, text, *nodes)
        fitted = set()
        for (model, name), node in zip(pairs, yaml.load(done.stdout, yaml.CSafeLoader)["nodes"], strict=True):
            if node["labels"]["nvidia.com/mig.config.state"] == "success":
                assert offered(node) == expected(document["mig-configs"][name], MODELS[model]), (path.name, name, model)
                fitted.add(name)
                taken += 1
        assert "all-disabled" in fitted or "dgx" in path.name
    assert taken > 200


def expected(rules, pci_id):
    cards = [None] * 8
    for rule in rules:
        filters = rule.get("device-filter", [])
        if not filters or pci_id in [int(each, 16) for each in ([filters] if isinstance(filters, str) else filters)]:
            for card in range(8) if rule["devices"] == "all" else rule["devices"]:
                cards[card] = rule["mig-devices"] if rule["mig-enabled"] else None
    counts = {"gpu": cards.count(None)}
    for profile, count in (item for card in cards if card for item in card.items()):
        name = "mig-" + profile.replace("+", ".")
        counts[name] = counts.get(name, 0) + count
    return {name: count for name, count in counts.items() if count}

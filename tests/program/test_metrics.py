"""/metrics, and the files of deploy/monitoring, with Debian's Prometheus."""

import json
import re
import shutil
import subprocess
from urllib.parse import quote

import pytest
import yaml
from control_plane import free_port
from harness import ROOT, Group, Queues, eventually
from watching import Alarm, samples
from web import fetch, origin_of

FILES = ROOT / "deploy/monitoring"


@pytest.fixture
def url(watched, berth):
    """Of a server where a job runs, one was evicted and waits, and an alarm fires."""
    high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
    berth.apply(
        Queues("default", 4, preemption={"withinClusterQueue": "LowerPriority"}),
        high,
        Alarm("x"),
        Group("g", maxNodes=0),
    )
    berth.detach("low", "sleep 1000", "--gpus", 4)
    berth.detach("train", "echo on; sleep 1000", "--gpus", 2, "--priority", "high")
    berth.first_line("train")
    berth("label", "job/train", "berth.dev/simulated-compute=80", "berth.dev/simulated-memory=50")
    url = origin_of(berth("dashboard").stdout) + "/metrics"
    eventually(lambda: samples(fetch(url).text, "berth_pod_gpus_used") == [1.6])
    return url


def test_cards_have_dcgm_exporters_names_and_promtool_passes_them(url, prometheus_tools):
    text = fetch(url).text
    assert subprocess.run([prometheus_tools / "promtool", "check", "metrics"], input=text, text=True).returncode == 0
    assert samples(text, "DCGM_FI_DEV_GPU_UTIL", pod="train-0", namespace="default", Hostname="a") == [80, 80]
    assert sorted(samples(text, "DCGM_FI_DEV_FB_USED")) == [0, 0, 23034, 23034]
    assert samples(text, "berth_waiting_workloads", queue="default") == samples(text, "berth_evictions_total") == [1]
    assert samples(text, "berth_queue_usage") == samples(text, "berth_wait_seconds_count") == [2]
    assert fetch(url, Host="other.example").status == 421


def test_prometheus_scrapes_it_and_each_panel_and_rule_finds_its_metrics(url, berth, spawn, prometheus_tools):
    config = yaml.safe_load((FILES / "prometheus.yaml").read_text())
    config["scrape_configs"][0] |= {"scrape_interval": "1s", "static_configs": [{"targets": [url.split("/")[2]]}]}
    (berth.folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    shutil.copy(FILES / "rules.yaml", berth.folder)
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb", f"--web.listen-address={address}"]
    prometheus = spawn(prometheus_tools / "prometheus", *options, cwd=berth.folder, stderr=subprocess.PIPE, text=True)
    assert any("Server is ready" in line for line in prometheus.stderr)

    def ask(query):
        return json.loads(fetch(f"http://{address}/api/v1/query?query={quote(query)}").text)["data"]["result"]

    assert eventually(lambda: ask('DCGM_FI_DEV_GPU_UTIL{pod="train-0"}'))[0]["metric"]["modelName"] == "NVIDIA L40S"
    for panel in json.loads((FILES / "grafana.json").read_text())["panels"]:
        for target in panel["targets"]:
            eventually(lambda query=target["expr"]: ask(query))
    names = set(re.findall(r"berth_\w+|DCGM_\w+", (FILES / "rules.yaml").read_text()))
    assert {name for name in names if not ask(name)} == {"berth_leader"}  # Only a cluster has that.


def test_promtool_passes_the_rules_and_they_fire_for_an_idle_job(berth, prometheus_tools):
    labels = '{namespace="n", pod="p", workload="job/a", user="u"}'
    summary = "job/a of u, in n, holds GPUs that it does not use."
    alert = {
        "exp_labels": {"severity": "info", "namespace": "n", "workload": "job/a", "user": "u"},
        "exp_annotations": {"summary": summary},
    }
    test = {
        "interval": "1m",
        "input_series": [
            {"series": f"berth_pod_gpus_{name}{labels}", "values": f"{value}x70"}
            for name, value in (("held", 2), ("used", 0))
        ],
        "alert_rule_test": [
            {"eval_time": at, "alertname": "GpusHeldAndIdle", "exp_alerts": alerts}
            for at, alerts in (("59m", []), ("61m", [alert]))
        ],
    }
    (berth.folder / "test.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(FILES / "rules.yaml")], "tests": [test]})
    )
    for words in (["check", "config", FILES / "prometheus.yaml"], ["test", "rules", berth.folder / "test.yaml"]):
        assert subprocess.run([prometheus_tools / "promtool", *words]).returncode == 0

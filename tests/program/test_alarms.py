"""Alarms on one server, with destinations on loopback."""

import json
import re

import pytest
from control_plane import free_port
from harness import Queues, as_text, eventually
from watching import IDLE, Alarm
from web import fetch

BUSY = ("berth.dev/simulated-compute=90", "berth.dev/simulated-memory=90", "--overwrite")


def status_of(berth, name="x"):
    return berth.json("get", "alarm", name)["status"]


@pytest.fixture
def articles(shared):
    """The alarm of source document 003, in its own spelling."""
    (article,) = shared.glob("source-documents/003_*.txt")
    block = article.read_text().partition('resource "oci_monitoring_alarm"')[2].partition("\n}")[0]
    return dict(re.findall(r'^ +(\w+) += "(.*)"$', block, re.M))


def test_the_articles_alarm_is_taken_with_warnings_and_exported_as_oci_wants_it(berth, articles):
    alarm = Alarm("gpu-underutilized", articles["query"], "ocid1.onstopic.oc1..x")
    del alarm["spec"]["pendingDuration"]
    alarm["spec"] |= articles
    said = berth.check(alarm, status=0)
    assert all(
        slip in said for slip in ("GpuMemoryUsage", "single quotes", "INFORMATIONAL", "instanceId", "oci_compute")
    )
    hcl = " ".join(berth("export", "terraform", "-f", "-", input=as_text([alarm])).stdout.split())
    assert r'query = "GpuMemoryUtilization[5m]{resourceId = \"INSTANCE_OCID\"}.mean() < 20" severity = "INFO"' in hcl
    assert 'namespace = "gpu_infrastructure_health"' in hcl and 'pending_duration = "PT30M"' in hcl
    assert 'destinations = ["ocid1.onstopic.oc1..x"]' in hcl
    assert "whole minutes" in berth("export", "terraform", "-f", "-", input=as_text([Alarm("x")]), status=1).stderr


def test_a_message_is_neither_lost_nor_sent_anew_across_a_kill(watched, berth, endpoint):
    berth.apply(
        Queues("training", 4),
        Alarm("x", 'GpuMemoryUtilization[1s]{queue = "training"}.mean() < 20', endpoint.url, body="Look."),
    )
    endpoint.status = 503
    berth.detach("train", "sleep 1000", "--gpus", 2, "--queue", "training")
    eventually(lambda: "it answered 503" in status_of(berth)["message"])
    watched.kill()
    endpoint.status = 200
    watched.start()
    fired = endpoint.gets(1)
    assert fired == endpoint.refused[0] and fired["cost"] >= 2
    assert [fired[key] for key in ("type", "job", "owner", "body")] == [
        "OK_TO_FIRING",
        "job/train",
        berth.json("usage", "--by", "user")["rows"][0]["name"],
        "Look.",
    ]

    eventually(lambda: status_of(berth)["undelivered"] == 0)
    watched.kill()
    watched.start()
    eventually(lambda: status_of(berth)["state"] == "Firing")
    berth("label", "job/train", *BUSY)
    cleared = endpoint.gets(2)
    assert (cleared["type"], cleared["dedupeKey"], len(endpoint.accepted)) == ("FIRING_TO_OK", fired["dedupeKey"], 2)


def test_slack_gets_text_at_an_address_from_a_file(watched, berth, endpoint):
    (berth.folder / "url").write_text(endpoint.url + "\n")
    (berth.folder / "token").write_text("secret\n")
    slack = {"slack": {"urlFile": str(berth.folder / "url"), "tokenFile": str(berth.folder / "token")}}
    berth.detach("train", "sleep 1000", "--gpus", 4)
    berth.apply(Alarm("x", IDLE, slack, body="<!channel>", severity="CRITICAL"))
    text = endpoint.gets(1)["text"]
    assert re.fullmatch(r"\*FIRING \(CRITICAL\): x\*\njob/train of .* It has cost \$\d.*\n&lt;!channel&gt;", text)
    assert endpoint.headers["Authorization"] == "Bearer secret"


def test_a_real_alertmanager_gets_the_alert_and_its_end(root, watched, berth, spawn, prometheus_tools):
    (berth.folder / "am.yaml").write_text("{route: {receiver: none}, receivers: [{name: none}]}")
    address = f"127.0.0.1:{free_port()}"
    options = [
        "--config.file=am.yaml",
        "--storage.path=am",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    ]
    # Debian's build reads its templates from /usr/share alone.
    unpacked = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0/../share" /usr/share && exec "$@"',
        prometheus_tools,
    ]
    spawn(*unpacked, prometheus_tools / "prometheus-alertmanager", *options, cwd=berth.folder)
    berth.detach("train", "sleep 1000", "--gpus", 4)
    berth.apply(Alarm("x", IDLE, {"alertmanager": f"http://{address}"}))
    eventually(lambda: (status := status_of(berth))["state"] == "Firing" and status["undelivered"] == 0)
    (alert,) = json.loads(fetch(f"http://{address}/api/v2/alerts").text)
    assert [alert["labels"][key] for key in ("alertname", "workload", "severity")] == ["x", "job/train", "warning"]
    berth("label", "job/train", *BUSY)
    eventually(lambda: json.loads(fetch(f"http://{address}/api/v2/alerts").text) == [])


def test_only_an_administrator_sets_or_sees_destinations(root, watched, berth, endpoint):
    user = berth.as_user(61001)
    berth.apply(Alarm("x", IDLE, endpoint.url))
    assert "only root" in user.apply(Alarm("y", IDLE, endpoint.url), status=1).stderr
    user("delete", "alarm/x", status=1)
    for words in (["get", "alarms", "-o", "yaml"], ["describe", "alarm/x"], ["export"]):
        assert endpoint.url not in user(*words, status=None).stdout
    assert endpoint.url in berth("describe", "alarm/x").stdout


@pytest.mark.parametrize(
    ("alarm", "message"),
    [
        (Alarm("x", "GpuUtilization[5m].mean()"), "needs a comparison"),
        (Alarm("x", IDLE, "file:///etc/hostname"), "begins with http"),
        (Alarm("x", IDLE, {"email": "a"}), "webhook, slack, alertmanager or oci"),
        (Alarm("x", pendingDuration="P1M"), "write it as PT30M"),
        (Alarm("x", severity="LOW"), "WARNING"),
    ],
)
def test_a_wrong_alarm_is_refused_with_its_place(server, berth, alarm, message):
    assert re.search(rf":\d+:\d+: error: .*{message}", berth.apply(alarm, status=1).stderr)
    assert berth.json("get", "alarms")["items"] == []

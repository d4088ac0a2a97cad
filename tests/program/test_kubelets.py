"""The chart and the image on real kubelets, by helm, kubectl and berth alone."""

import re
import signal
import subprocess

import pytest
from control_plane import CHART
from harness import GPU, PATIENCE, PROFILE, Job, Kueue, Object, Pod, Queues, as_text, eventually
from kube import Class, Gang
from kubelets import start_kubelets

WAITS_FOR_FILE = 'trap "exit 143" TERM; echo "$GPUS"; until [ -e /tmp/end ]; do sleep 0.1; done'


@pytest.fixture(scope="module")
def running(program):
    with start_kubelets(program, 3) as kubelets:
        for node in ("node-1", "node-2", "node-3"):
            kubelets.cluster("gpus", node, 2)
            kubelets.kubectl("label", "node", node, f"{GPU}.count=2")
        kubelets.kubectl("create", "namespace", "berth-system")
        kubelets.kubectl("label", "namespace", "berth-system", "pod-security.kubernetes.io/enforce=restricted")
        kubelets.helm("install", "berth", CHART, "--wait")
        yield kubelets


@pytest.fixture
def kubelets(running, request):
    running.enter(request.node.name)
    yield running
    print(
        running.kubectl(
            "logs", "-n", "berth-system", "-l", "app.kubernetes.io/name=berth", "--tail=40", status=None
        ).stdout
    )
    running.kubectl("delete", "jobs,pods", "--all", "--now")


def test_the_lab_starts_two_stations_and_a_third_when_one_ends(kubelets, lab):
    flavor, queue, profile = lab
    mended = [
        Object("v1", "Namespace", "redhat-ods-applications"),
        flavor.replace('nvidia.com/gpu.count: "2"', "kubernetes.io/os: linux"),
        re.sub(r" *- name: default-flavor.*\n", "", queue).rstrip() + "\n  namespaceSelector: {}",
        profile.replace("count: 2", "defaultCount: 2"),
        Kueue("LocalQueue", "default", {"clusterQueue": "cluster-queue-gpu"}),
    ]
    assert "0 errors" in kubelets.berth("check", "-f", "-", input=as_text(mended)).stderr
    kubelets.kubectl("apply", "-f", "-", "-n", "redhat-ods-applications", input=as_text(mended[:4]))
    kubelets.apply(mended[4])
    eventually(lambda: kubelets.get("localqueue/default").get("status"))
    for name in ("first", "second", "third"):
        assert kubelets.apply(Job(name, WAITS_FOR_FILE, annotations={PROFILE: "profile-dual-l40s"})).stderr == ""
    eventually(
        lambda: (
            [kubelets.phases(name) for name in ("first", "second", "third")] == [["Running"], ["Running"], ["Pending"]]
        )
    )
    cards = [
        eventually(lambda job=job: kubelets.kubectl("logs", job).stdout).strip().split(",")
        for job in ("job/first", "job/second")
    ]
    assert [len(each) for each in cards] == [2, 2] and len({*cards[0], *cards[1]}) == 4
    reason = 'it needs 2 GPUs; queue "cluster-queue-gpu" is using 4 of its 4 in flavor "flavor-dual-gpu"'
    for what in (["job/third"], ["pods", "-l", "job-name=third"]):
        eventually(lambda what=what: reason in kubelets.kubectl("describe", *what).stdout)
    eventually(
        lambda: (
            kubelets.kubectl("get", "clusterqueues", "--no-headers").stdout.split()[:4]
            == ["cluster-queue-gpu", "2", "1", "Ready"]
        )
    )

    for _ in range(6):  # The API server picks either replica.
        asked = kubelets.berth("why", "job/third")
        assert reason in asked.stdout and "No likely start" in asked.stdout and asked.stderr == ""
    top = kubelets.berth("top").stdout
    assert re.search(r"node-\d +2 +\S+ +job/first", top) and "4/4" in top

    kubelets.end("first")
    eventually(lambda: kubelets.phases("third") == ["Running"])
    kubelets.end("second")
    assert kubelets.berth("logs", "job/second").stdout.strip().split(",") == cards[1]
    done = kubelets.berth(
        "run",
        "--gpus",
        2,
        "--image",
        "busybox:test",
        "--",
        "sh",
        "-c",
        "echo $GPUS; sleep 1; printf end; exit 7",
        status=7,
    )
    assert re.fullmatch(r"GPU-node-\d-0,GPU-node-\d-1\nend", done.stdout), done.stderr
    assert "container main exited with status 7" in kubelets.berth("get", "jobs", "-o", "wide").stdout


@pytest.mark.full
def test_a_preempted_gang_stops_first_and_runs_again_with_no_retry_spent(kubelets):
    kubelets.apply(Class("high", 100), Gang("low", 3, 2, script=WAITS_FOR_FILE, backoffLimit=0))
    eventually(lambda: kubelets.phases("low") == ["Running"] * 3)
    done = kubelets.berth("run", "--gpus", 2, "--priority", "high", "--image", "busybox:test", "--", "echo", "urgent")
    assert done.stdout == "urgent\n"
    eventually(lambda: kubelets.phases("low") == ["Running"] * 3 and not kubelets.get("job/low")["spec"]["suspend"])
    assert "failed" not in kubelets.get("job/low")["status"]
    assert "It was evicted" in kubelets.berth("why", "low").stdout
    assert sorted(line.split("]")[0][:6] for line in kubelets.berth("logs", "low").stdout.splitlines()) == [
        "[low-0",
        "[low-1",
        "[low-2",
    ]


@pytest.mark.full
def test_a_claim_is_bound_where_its_pod_goes_and_the_next_pod_follows_it(kubelets):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    kubelets.apply(Object("v1", "PersistentVolumeClaim", "data", spec))
    for name, script in (("writer", "echo kept >/data/file"), ("reader", "cat /data/file")):
        pod = Pod(name, script, 1, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}])
        pod["spec"]["containers"][0]["volumeMounts"] = [{"name": "v", "mountPath": "/data"}]
        kubelets.apply(pod)
        kubelets.berth("wait", f"pod/{name}")
    assert kubelets.berth("logs", "reader").stdout == "kept\n"


@pytest.mark.full
def test_run_says_why_it_waits_streams_every_line_once_and_ends_its_job_on_ctrl_c(kubelets, spawn):
    kubelets.apply(Queues("default", 1), Job("ahead", WAITS_FOR_FILE, 1))
    eventually(lambda: kubelets.phases("ahead") == ["Running"])
    script = "i=0; while :; do echo $((i += 1)); sleep 0.05; done"
    words = kubelets.inside(
        kubelets.program,
        "run",
        "--name",
        "j",
        "--gpus",
        1,
        "--image",
        "busybox:test",
        "--",
        "sh",
        "-c",
        "trap exit TERM; " + script,
    )
    run = spawn(
        "timeout",
        "--foreground",
        str(PATIENCE),
        *kubelets.prefix,
        *words,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert "Waiting for quota" in run.stderr.readline()
    kubelets.end("ahead")
    lines = [run.stdout.readline() for _ in range(20)]
    node = kubelets.get("pods", "-l", "job-name=j")["items"][0]["spec"]["nodeName"]
    kubelets.cluster("node", node, "--", "sh", "-c", "kill $(cat /run/kubelet.pid)")
    lines += [run.stdout.readline() for _ in range(100)]
    assert lines == [f"{number}\n" for number in range(1, 121)]
    run.send_signal(signal.SIGINT)
    assert run.wait(PATIENCE) == 130 and kubelets.phases("j") == ["Failed"]
    assert "Cancelled" in kubelets.berth("get", "jobs").stdout and "120\n" in kubelets.berth("logs", "j").stdout


@pytest.mark.full
def test_an_upgrade_and_an_uninstall_disturb_no_job(kubelets):
    kubelets.apply(Job("j", WAITS_FOR_FILE, 1), Kueue("LocalQueue", "mine", {"clusterQueue": "none"}))
    eventually(lambda: kubelets.phases("j") == ["Running"])
    kubelets.helm("upgrade", "berth", CHART, "--set", "requireQueue=true", "--wait")
    controllers = ("pods", "-n", "berth-system", "-l", "app.kubernetes.io/component=controller")
    eventually(lambda: len(kubelets.get(*controllers)["items"]) == 2)
    assert "GPUs need a queue" in kubelets.apply(Job("late", gpus=1)).stderr
    kubelets.helm("uninstall", "berth", "--wait")
    assert kubelets.phases("j") == ["Running"] and kubelets.get("localqueue/mine")
    kubelets.helm("install", "berth", CHART, "--wait")
    kubelets.kubectl("wait", "job/late", "--for=condition=Complete")

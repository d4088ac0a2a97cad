"""Teams that compete, on a real API server with the chart's default values. Ada is a tenant, with `edit`."""

import datetime
import json

import pytest
import yaml
from cluster_monitor import ask_for_preview
from control_plane import RefusedError
from harness import QUEUE, Deployment, Job, Kueue, Limit, Object, Pod, Queues, eventually
from kube import Gang, Grant, Node, with_images
from pipelines import Pipeline, Step, run

RECLAIM = {"cohortName": "lab", "preemption": {"reclaimWithinCohort": "Any"}}
IN_A, IN_B = {QUEUE: "a"}, {QUEUE: "b"}


@pytest.fixture
def teams(cluster):
    """Queues `a` and `b`, with 4 each of one node's 8 cards."""
    cluster.create(Grant("ada", "edit"), Node("n", 8), Queues("a", 4, **RECLAIM))
    cluster.create(*list(yaml.safe_load_all(Queues("b", 4, **RECLAIM)))[1:])
    eventually(lambda: cluster.may("ada", "create", "pods", group=""))


def start_job(cluster, job, count):
    cluster.create(job)
    name = job["metadata"]["name"]
    assert cluster.settled(name, count) == ["n"] * count
    for pod in cluster.pods(name):
        cluster.start_pod(pod["metadata"]["name"])


def die_of_sigterm(cluster):
    ended = {"name": "main", "state": {"terminated": {"exitCode": 143}}}
    for name in cluster.terminating():
        cluster.patch("Pod", f"{name}/status", {"status": {"phase": "Failed", "containerStatuses": [ended]}})
    cluster.reap()


@pytest.mark.parametrize("is_gang", [False, True])
def test_a_job_with_the_usual_failure_policy_survives_an_eviction(cluster, teams, controller, is_gang):
    rules = [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
        {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}},
    ]
    settings = {"labels": IN_A, "podFailurePolicy": {"rules": rules}}
    start_job(cluster, Gang("j", 2, 4, **settings) if is_gang else Job("j", gpus=4, parallelism=2, **settings), 2)
    cluster.create(Pod("own", gpus=4, labels=IN_B))
    eventually(lambda: len(cluster.terminating()) == 1 + is_gang)
    for name in cluster.terminating():
        assert "DisruptionTarget" in [each["type"] for each in cluster.get("Pod", name)["status"]["conditions"]]
    die_of_sigterm(cluster)
    cluster.reaches("own", "n")
    assert any(state.startswith("Quota") for state in cluster.settled("j", 2))
    assert cluster.get("Job", "j")["status"].get("failed", 0) == 0


def test_taking_back_one_card_stops_one_pod_and_spends_no_retry(cluster, teams, controller):
    start_job(cluster, Job("j", gpus=1, labels=IN_A, parallelism=8, backoffLimit=0), 8)
    cluster.create(Pod("own", gpus=1, labels=IN_B))
    assert len(eventually(cluster.terminating)) == 1
    die_of_sigterm(cluster)
    cluster.reaches("own", "n")
    assert cluster.settled("j", 8).count("n") == 7 and cluster.get("Job", "j")["status"].get("failed", 0) == 0


def test_work_without_a_queue_is_a_guest_whatever_its_class(cluster, teams, controller, berth):
    assert "runs as a guest" in berth("run", "-d", "--name", "loose", "--image", "x", "--gpus", 8, "--", "true").stderr
    assert cluster.settled("loose", 1) == ["n"]
    cluster.create(Pod("own", gpus=4, labels=IN_B))
    eventually(cluster.terminating)
    cluster.reap()
    cluster.reaches("own", "n")
    cluster.create(Pod("pushy", gpus=8, priorityClassName="system-cluster-critical"), user="ada")
    assert "as a guest" in cluster.reaches("pushy", "Unschedulable: Capacity") and cluster.terminating() == []


def test_a_pod_of_another_scheduler_is_no_guest(cluster, teams, controller):
    own = cluster.namespace
    cluster.enter(f"{own}-other", managed=False)
    cluster.create(Pod("foreign", gpus=8, nodeName="n"))
    cluster.namespace = own
    cluster.create(Pod("own", gpus=4, labels=IN_B))
    cluster.reaches("own", "Unschedulable: Capacity")
    assert "deletionTimestamp" not in cluster.get("Pod", "foreign", namespace=f"{own}-other")["metadata"]


def test_neither_a_disruption_budget_nor_a_grace_period_keeps_borrowed_quota(cluster, teams, start_controller, berth):
    start_controller("--reclaim-within=10s")
    budget = Object("policy/v1", "PodDisruptionBudget", "all", {"selector": {}, "minAvailable": 100})
    cluster.create(budget, Pod("deaf", gpus=8, labels=IN_A, terminationGracePeriodSeconds=2592000), user="ada")
    cluster.reaches("deaf", "n")
    cluster.start_pod("deaf")
    eventually(lambda: cluster.get("PodDisruptionBudget", "all")["status"]["currentHealthy"])
    cluster.create(Pod("own", gpus=4, labels=IN_B))
    eventually(lambda: "protects pods that it could evict, until" in cluster.state("own"))
    starts_by = cluster.reaches("own", "Preempting").rpartition("it starts by ")[2]
    created = cluster.get("Pod", "own")["metadata"]["creationTimestamp"]
    assert (datetime.datetime.fromisoformat(starts_by) - datetime.datetime.fromisoformat(created)).seconds < 60
    eventually(lambda: cluster.get("Pod", "deaf")["metadata"]["deletionGracePeriodSeconds"] == 1)
    cluster.reap()
    cluster.reaches("own", "n")


def test_a_gang_that_cannot_start_gives_its_cards_back(cluster, teams, start_controller, berth):
    start_controller("--start-timeout=1s")
    cluster.create(Gang("typo", 2, 2, labels=IN_A), user="ada")
    assert cluster.settled("typo", 2) == ["n", "n"]
    stuck = {"name": "main", "state": {"waiting": {"reason": "CreateContainerConfigError", "message": "no map"}}}
    cluster.patch("Pod", f"{cluster.pods()[0]['metadata']['name']}/status", {"status": {"containerStatuses": [stuck]}})
    eventually(lambda: len(cluster.terminating()) == 2)
    cluster.reap()
    eventually(lambda: "CreateContainerConfigError: no map" in berth("describe", "job/typo").stdout)
    assert cluster.settled("typo", 2) == ["n", "n"]


def test_spend_and_past_use_outlive_the_leader(cluster, start_controller, berth):
    cluster.create(Node("n", 2, {"berth.dev/gpu-price": "3600"}))
    cluster.create(Queues("a", 2, admissionScope={"admissionMode": "UsageBasedAdmissionFairSharing"}))
    cluster.create(Kueue("LocalQueue", "light", {"clusterQueue": "a"}))
    scope = {"namespace": cluster.namespace, "localQueue": "a"}
    cluster.create(Limit("money", monthly={"dollars": 2}, **scope))
    leader = start_controller()
    cluster.create(Pod("heavy", gpus=2, labels=IN_A))
    cluster.reaches("heavy", "n")
    cluster.create(Pod("again", gpus=2, labels=IN_A))
    cluster.reaches("again", "Budget")
    cluster.remove(cluster.path("Pod", "heavy"))
    eventually(lambda: cluster.get("UsageLimit", "money")["status"]["use"][0]["dollars"] > 2)
    leader.kill()
    start_controller()
    cluster.create(Pod("blocker", gpus=2), Pod("late", gpus=2, labels=IN_A))
    assert "of $2.00 this month" in cluster.reaches("late", "Budget")
    cluster.reaches("blocker", "n")
    cluster.remove(cluster.path("UsageLimit", "money"))
    eventually(cluster.terminating)
    cluster.create(Pod("light", gpus=2, labels={QUEUE: "light"}))
    cluster.reap()
    cluster.reaches("again", "n")
    cluster.finish("again")
    eventually(lambda: "n" in map(cluster.state, ("light", "late")))
    assert cluster.state("light") == "n"
    eventually(lambda: berth.json("get", "lq", "a")["status"]["fairSharing"]["pastUse"])


def test_a_cap_and_a_time_limit_hold_on_a_cluster(cluster, teams, controller):
    cluster.create(Limit("a", clusterQueue="a", gpus=1, maxTime="1h"))
    cluster.create(Pod("first", gpus=1, labels=IN_A), Pod("second", gpus=1, labels=IN_A), user="ada")
    assert "may hold 1 at once" in cluster.reaches("second", "Quota")
    eventually(lambda: cluster.get("Pod", "first")["spec"]["activeDeadlineSeconds"] == 3600)
    with pytest.raises(RefusedError, match="forbidden"):
        cluster.call("DELETE", cluster.path("UsageLimit", "a"), user="ada")


def test_a_preview_tells_nothing_of_a_user_whom_the_job_claims(cluster, teams, start_controller):
    cluster.create(Limit("own", users=["ada"], gpus=1))
    controller = start_controller()
    cluster.create(Pod("first", gpus=1, labels=IN_A), Pod("second", gpus=1, labels=IN_A), user="ada")
    assert "ada" in cluster.reaches("second", "Quota")
    job = with_images(Job("j", gpus=1, labels=IN_A))
    job["spec"]["template"]["metadata"] = {"annotations": {"berth.dev/owner": "ada"}}
    status, preview = ask_for_preview(cluster, controller, job)
    assert status == 200 and "ada" not in str(preview) and "waiting" not in preview


def test_a_grace_period_does_not_get_round_a_time_limit(cluster, teams, controller):
    cluster.create(Limit("time", maxTime="1h"))
    eventually(
        lambda: (
            cluster.create(Pod(f"probe-{len(cluster.made)}", gpus=9, labels=IN_A, activeDeadlineSeconds=9999))
            and "at most" in str(cluster.warnings)
        )
    )
    cluster.create(Pod("deaf", gpus=1, labels=IN_A, terminationGracePeriodSeconds=2592000), user="ada")
    cluster.reaches("deaf", "n")
    cluster.patch("Pod", "deaf/status", {"status": {"phase": "Running", "startTime": "2020-01-01T00:00:00Z"}})
    eventually(lambda: cluster.get("Pod", "deaf")["metadata"].get("deletionGracePeriodSeconds") == 1)


@pytest.mark.parametrize("demand", ["restricted", "limits"])
def test_run_notebooks_and_pipelines_work_in_a_hardened_namespace(cluster, teams, start_controller, berth, demand):
    start_controller("--notebooks", "--pipelines=berth:test")
    if demand == "restricted":
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        cluster.patch("Namespace", cluster.namespace, {"metadata": {"labels": labels}})
    else:
        cluster.create(Object("v1", "ResourceQuota", "q", {"hard": {"limits.memory": "64Gi", "limits.cpu": 32}}))
        hard = cluster.get("ResourceQuota", "q")["spec"]["hard"]
        cluster.patch("ResourceQuota", "q/status", {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}})
    berth("run", "-d", "--name", "j", "--image", "x", "--gpus", 1, "--queue", "a", "--", "true")
    berth("notebook", "create", "n", "--image", "x", "--gpus", 1, "--queue", "a", "-d")
    run(berth, Pipeline({"a": Step(gpus=1, out=int)}), "--queue", "a", "-d")
    eventually(lambda: len(cluster.pods()) == 3)
    berth("delete", "notebook/n", "run/r")


def test_a_refused_pod_of_a_pipeline_is_told_in_the_servers_words(cluster, teams, start_controller, berth):
    start_controller("--pipelines=berth:test")
    cluster.create(Object("v1", "ResourceQuota", "none", {"hard": {"pods": 0}}))
    cluster.patch("ResourceQuota", "none/status", {"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}})
    run(berth, Pipeline({"a": Step(gpus=1)}), "-d")
    eventually(lambda: "exceeded quota: none" in berth("why", "run/r").stdout)
    berth("delete", "run/r")


@pytest.mark.parametrize(("right", "wrong"), [("nominalQuota: 4", "nominalQuota: four"), ("cohortName", "cohortname")])
def test_a_misspelt_queue_is_refused_by_the_api_server(cluster, controller, right, wrong):
    with pytest.raises(RefusedError, match="four|cohortname"):
        cluster.create(Queues("q", 4, **RECLAIM).replace(right, wrong))


def test_the_controllers_ports_name_no_workload(cluster, teams, controller):
    cluster.create(Pod("secret-model", gpus=8, labels=IN_A), Pod("secret-next", gpus=8, labels=IN_A))
    cluster.reaches("secret-next", "Quota")
    routes = ["top", f"vacancies?namespace={cluster.namespace}", f"why?namespace={cluster.namespace}&name=secret-next"]
    assert "secret-model" not in json.dumps([controller.ask(f"/api/v1/{route}") for route in routes])


def test_doctor_names_a_queue_in_a_namespace_that_is_not_opted_in(cluster, controller, berth):
    cluster.enter(f"{cluster.namespace}-out", managed=False)
    cluster.create(Queues("q", 1))
    checks = {each["subject"]: each for each in berth.json("doctor", status=None)["checks"]}
    assert checks["quota"]["verdict"] == "problem" and cluster.namespace in checks["quota"]["message"]


def test_doctor_does_not_believe_the_last_report_of_an_agent_that_is_gone(cluster, controller, berth):
    cluster.create({"apiVersion": "berth.dev/v1alpha1", "kind": "GpuNode", "metadata": {"name": "left"}})
    try:
        cluster.patch("GpuNode", "left/status", {"status": {"agent": {"ready": True}}})
        checks = {each["subject"]: each for each in berth.json("doctor", status=None)["checks"]}
    finally:
        cluster.remove(cluster.path("GpuNode"))
    assert checks["agents"]["verdict"] == "problem" and "it has no pod" in checks["agents"]["message"]


def test_doctor_tells_of_agents_that_run_and_have_reported_nothing(cluster, controller, berth):
    cluster.create(Pod("agent", labels={"app.kubernetes.io/name": "berth", "app.kubernetes.io/component": "agent"}))
    checks = {each["subject"]: each for each in berth.json("doctor", status=None)["checks"]}
    assert f"kubectl logs -n {cluster.namespace} agent" in checks["agents"]["message"]


def test_top_counts_no_pod_that_is_anothers_and_has_no_gpu(cluster, teams, controller):
    cluster.create(Pod("system", nodeName="n"), Pod("train", gpus=1, labels=IN_A))
    cluster.reaches("train", "n")
    assert eventually(lambda: controller.ask("/api/v1/top")[1]["runningPods"]) == 1


def test_a_rollout_that_waits_for_its_own_quota_is_told_of_max_surge(cluster, controller, berth):
    served = Deployment("d", gpus=1)
    served["metadata"]["labels"] = IN_A
    cluster.create(Node("n", 2), Queues("a", 1), served)
    eventually(lambda: cluster.state(cluster.pods()[0]) == "n")
    cluster.start_pod(cluster.pods()[0]["metadata"]["name"])
    cluster.patch("Deployment", "d", {"spec": {"template": {"metadata": {"annotations": {"new": "1"}}}}})
    eventually(lambda: "maxSurge" in berth("why", "deployment/d").stdout)

"""Moving work to make room, and work that is lost, on one server and on a real API server."""

import json

from harness import Deployment, Group, Job, Object, Pod, Queues, Simulated, as_text, eventually
from kube import Class, Gang, Node

SAVES = {"berth.dev/checkpoint-every": "stop"}
STAYS = "exec sleep 1000"


def nodes_of(berth):
    pods = [pod for pod in berth.json("get", "pods")["items"] if pod["status"]["phase"] == "Running"]
    return {pod["metadata"]["name"].rpartition("-")[0]: pod["spec"]["nodeName"] for pod in pods}


def scatter(berth, second):
    """Node a gets a job that cannot move, and node b gets `second`. Each has two cards free."""
    berth.apply(Simulated("a", "L40S", 4), Job("fixed", STAYS, 2), Job("filler", STAYS, 2))
    berth.apply(Simulated("b", "L40S", 4), second)
    berth("delete", "job/filler")


def test_a_deployment_is_moved_for_a_job_that_needs_a_whole_node(start_server, berth):
    start_server("--simulate")
    scatter(berth, Deployment("web", STAYS, 2))
    berth.detach("large", STAYS, "--gpus", 4)
    eventually(lambda: nodes_of(berth) == {"fixed": "a", "web": "a", "large": "b"})


def test_a_job_that_saves_is_moved_after_a_restart_of_the_server_and_fails_nothing(start_server, berth):
    server = start_server("--simulate")
    scatter(berth, Job("saver", STAYS, 2, annotations=SAVES, backoffLimit=0))
    server.kill()
    server.start()
    berth.detach("large", STAYS, "--gpus", 4)
    eventually(lambda: nodes_of(berth) == {"fixed": "a", "saver": "a", "large": "b"})
    assert "it is moved to a, to make room for job/large (Moved)" in berth("describe", "job/saver").stdout
    assert {row["gpuSecondsLost"] for row in berth.json("usage", "--by", "job")["rows"]} == {0}


def test_a_pinned_deployment_is_not_moved_after_a_restart(start_server, berth):
    server, web = start_server("--simulate"), Deployment("web", STAYS, 2)
    web["spec"]["template"]["spec"]["nodeName"] = "b"
    scatter(berth, web)
    server.kill()
    server.start()
    berth.detach("large", STAYS, "--gpus", 4)
    assert berth.state_of("large") == "Capacity"


def test_the_replicas_of_a_deployment_are_not_all_moved_at_once(start_server, berth):
    start_server("--simulate")
    scatter(berth, Deployment("web", STAYS, 1, 2))
    berth.detach("large", STAYS, "--gpus", 4)
    assert berth.state_of("large") == "Capacity"


def test_on_a_cluster_the_pods_of_an_evicted_gang_are_marked_as_disrupted(cluster, controller):
    """The monitor counts their work as lost by that."""
    urgent = Job("urgent", gpus=1)
    urgent["spec"]["template"]["spec"]["priorityClassName"] = "high"
    cluster.create(Node("a", 2), Class("high", 9), Gang("low", 2))
    eventually(lambda: [cluster.state(pod) for pod in cluster.pods()] == ["a", "a"])
    cluster.create(urgent)
    for name in eventually(lambda: len(cluster.terminating()) == 2 and cluster.terminating()):
        assert "DisruptionTarget" in json.dumps(cluster.get("Pod", name)["status"])


def test_a_deployment_can_refuse_to_be_moved(start_server, berth):
    start_server("--simulate")
    scatter(berth, Deployment("web", STAYS, 2, annotations={"karpenter.sh/do-not-disrupt": "true"}))
    berth.detach("large", STAYS, "--gpus", 4)
    assert berth.state_of("large") == "Capacity"


def test_an_almost_empty_bought_node_is_emptied_and_goes(start_server, berth):
    start_server("--simulate")
    berth.apply(Group("g", "L40S", 4, idleTime="1s"), Job("fixed", STAYS, 3), Job("filler", STAYS, 1))
    eventually(lambda: len(nodes_of(berth)) == 2)
    berth.apply(Deployment("web", STAYS, 1))
    eventually(lambda: len(set(nodes_of(berth).values())) == 2)
    berth("delete", "job/filler")
    eventually(lambda: len(berth.json("get", "nodes")["items"]) == 1 and nodes_of(berth).keys() == {"fixed", "web"})


def test_usage_shows_what_an_eviction_lost_and_not_what_a_cancel_ended(server, berth):
    berth.apply(Class("high", 9), Job("low", STAYS, 4))
    eventually(lambda: berth.json("usage")["rows"][:1] and berth.json("usage")["rows"][0]["gpuSecondsHeld"] > 1)
    berth.detach("urgent", STAYS, "--gpus", 4, "--priority", "high")
    eventually(lambda: "urgent" in nodes_of(berth))
    berth("cancel", "job/low", "job/urgent")
    eventually(lambda: not nodes_of(berth))
    server.kill()
    server.start()
    rows = {row["name"]: row for row in berth.json("usage", "--by", "job")["rows"]}
    assert rows["job/low"]["gpuSecondsLost"] == rows["job/low"]["gpuSecondsHeld"] > 1
    assert rows["job/urgent"]["gpuSecondsLost"] == 0


def test_many_ask_why_at_once_and_some_hang_up(server, berth):
    berth.apply(*(Job(f"j{i}", STAYS, 4, activeDeadlineSeconds=3600 + i) for i in range(40)))
    askers = [berth.popen("why", "job/j39") for _ in range(12)]
    for asker in askers[::2]:
        asker.kill()
    assert all("Likely start" in asker.communicate()[0] for asker in askers[1::2])


def test_bad_periods_are_refused(berth):
    job = Job("j", annotations={"berth.dev/checkpoint-every": "hourly"})
    assert "write how often the job saves" in berth("check", "-f", "-", input=as_text([job]), status=1).stdout
    queue = Object("kueue.x-k8s.io/v1beta2", "ClusterQueue", "q", {}, annotations={"berth.dev/min-run-time": "long"})
    assert '"long"' in berth("check", "-f", "-", input=as_text([queue]), status=1).stdout


def test_simulate_counts_only_the_time_since_a_checkpoint_as_lost(berth):
    reclaims = {"cohortName": "lab", "preemption": {"reclaimWithinCohort": "Any"}}
    site = as_text([Simulated("n", "L40S", 4), Queues("owner", 4, **reclaims), Queues("other", 0, **reclaims)])
    rows = "name,submit_s,duration_s,num_gpu,tenant\nlong,0,36000,4,other\nown,9000,3600,4,owner\n"
    berth.folder.joinpath("jobs.csv").write_text(rows)
    for options, lost in (([], 10), (["--checkpoint-every=1h"], 2), (["--resume"], 0)):
        run = berth.json("simulate", "--jobs", "jobs.csv", "-f", "-", "--grace=0s", *options, input=site)
        assert (run["lostGpuHours"], run["usefulGpuHours"], run["shortOfFairPercent"]) == (lost, 44, 0)
        assert (run["withinQuota"]["jobs"], run["withinQuota"]["waitSeconds"]["longest"]) == (1, 0)


def test_on_a_cluster_a_replica_moves_within_its_budget_and_its_place_is_held(cluster, controller):
    cluster.create(Node("a", 4), Pod("fixed", gpus=2), Pod("filler", gpus=2))
    cluster.reaches("filler", "a")
    cluster.create(Node("b", 4), Deployment("web", gpus=2))

    def replicas():
        return {pod["metadata"]["name"]: pod for pod in cluster.pods() if pod["metadata"]["name"].startswith("web")}

    (old,) = eventually(replicas)
    cluster.reaches(old, "b")
    cluster.start_pod(old)
    budget = {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 0}
    cluster.create(Object("policy/v1", "PodDisruptionBudget", "web", budget))
    eventually(lambda: cluster.get("PodDisruptionBudget", "web")["status"].get("currentHealthy") == 1)
    cluster.remove(cluster.path("Pod", "filler"))
    cluster.create(Pod("large", gpus=4))
    cluster.reaches("large", "Unschedulable: Capacity")

    cluster.patch("PodDisruptionBudget", "web", {"spec": {"maxUnavailable": 1}})
    cluster.reaches("large", "Preempting")
    cluster.create(Pod("thief", gpus=2))
    eventually(lambda: "it is moved to a" in json.dumps(cluster.events(old)))
    cluster.remove(cluster.path("Pod", old))
    cluster.reaches("large", "b")
    (new,) = eventually(lambda: replicas().keys() - {old})
    cluster.reaches(new, "a")
    cluster.reaches("thief", "Unschedulable: Capacity")

"""Schedules of pipelines and the pruning of runs, on one server and against a real API server."""

import datetime
import time
from pathlib import Path

import pytest
import yaml
from harness import Object, Simulated, eventually, faketime
from kube import Node
from kubelets import Shared
from pipelines import Constant, Pipeline, Step, end_pods, outputs, phases, run, steps

RUN = "{{$.pipeline_job_name}}"
GATED = Pipeline({"a": Step(f"until [ -s {RUN} ]; do sleep 0.05; done; exit $(cat {RUN})")})
WRITER = Pipeline({"a": Step("echo made > $FILE", file="file", cachingOptions={"enableCache": True})})
HELPER = "--pipelines=berth:test"


def schedule(berth, *options, pipeline=GATED, **settings):
    """Each day, at an hour that is far from now."""
    line = f"0 {(time.gmtime().tm_hour + 12) % 24} * * *"
    return berth("pipeline", "schedule", "-", "--name", "s", "--cron", line, *options, input=pipeline, **settings)


def runs(berth):
    return {each["metadata"]["name"]: each["status"]["phase"] for each in berth.json("get", "runs")["items"]}


def status(berth):
    return berth.json("get", "schedule/s")["status"]


class Site:
    def next_run(self):
        """Lets the schedule's time come. Returns its last run after that."""
        due = eventually(lambda: status(self.berth)["nextScheduleTime"])
        self.reach(due)
        return eventually(lambda: self.reap() or self.has_passed(due) and status(self.berth)).get("lastRun")

    def end(self, name, code=0):
        eventually(lambda: self.end_step(name, code) or runs(self.berth)[name] != "Running")

    def reap(self):
        """Ends the pods that are told to stop, where nothing else does."""


class OnServer(Site):
    """A day passes while the server is stopped."""

    def __init__(self, berth, start_server):
        self.berth, self.days = berth, 0
        self.server = start_server("--simulate", env=faketime() | {"FAKETIME": "+0"})
        berth.apply(Simulated("a", "A10", 1))

    def restart(self, days=0):
        self.server.kill()
        self.days += days
        self.server.settings["env"]["FAKETIME"] = f"+{self.days}d"
        self.server.start()

    def reach(self, due):
        self.restart(days=1)

    def has_passed(self, due):
        return status(self.berth)["nextScheduleTime"] > due

    def end_step(self, name, code):
        # This is called again and again, and the step must never find the file empty.
        (draft := self.berth.folder / "code").write_text(str(code))
        draft.replace(self.berth.folder / name)


class OnCluster(Site):
    """The next time is moved into the last hour."""

    def __init__(self, berth, cluster, start_controller):
        self.berth, self.cluster, self.start = berth, cluster, lambda: start_controller(HELPER, "--lease-duration=2s")
        self.past = datetime.datetime.now(datetime.UTC).replace(second=0) - datetime.timedelta(hours=1)
        self.controller = self.start()

    def restart(self):
        self.controller.kill()
        self.controller = self.start()

    def reach(self, due):
        self.past += datetime.timedelta(minutes=1)
        self.cluster.patch("PipelineSchedule", "s/status", {"status": {"nextScheduleTime": f"{self.past:%FT%TZ}"}})

    def has_passed(self, due):
        return status(self.berth)["nextScheduleTime"] == due

    def end_step(self, name, code):
        end_pods(self.cluster, code)

    def reap(self):
        for pod in self.cluster.pods():
            if "activeDeadlineSeconds" in pod["spec"]:
                self.cluster.patch("Pod", f"{pod['metadata']['name']}/status", {"status": {"phase": "Failed"}})


@pytest.fixture
def on_server(berth, start_server):
    return OnServer(berth, start_server)


@pytest.fixture
def on_cluster(berth, cluster, start_controller):
    cluster.create(Node("a", 1))
    yield OnCluster(berth, cluster, start_controller)
    for kind in ("PipelineSchedule", "PipelineRun"):
        cluster.remove(cluster.path(kind))


@pytest.fixture(params=["on_server", "on_cluster"])
def site(request):
    return request.getfixturevalue(request.param)


def test_a_time_gets_one_run_and_none_while_the_last_is_going(site, berth):
    assert "its first run is in" in schedule(berth).stdout
    first = site.next_run()
    site.restart()
    assert site.next_run() == first
    assert f"was skipped, since pipelinerun/{first} had not ended" in berth("get", "schedules").stdout
    site.end(first)
    second = site.next_run()
    assert "message" not in status(berth) and first < second
    berth("delete", "schedule/s")
    site.end(second)
    assert runs(berth) == {first: "Succeeded", second: "Succeeded"}


@pytest.mark.parametrize(("rule", "fate"), [("allow", "Running"), ("replace", "Failed")])
def test_a_run_goes_on_beside_the_next_or_makes_way_for_it(site, berth, rule, fate):
    schedule(berth, "--overlap", rule)
    first, second = site.next_run(), site.next_run()
    assert runs(berth)[first] == fate and second != first


def test_a_schedule_keeps_its_last_runs_of_each_outcome_and_one_that_is_labelled(site, berth):
    schedule(berth, "--keep-runs", 1)
    names = []
    for code in (0, 1, 0, 0):
        names.append(site.next_run())
        site.end(names[-1], code)
        berth("label", f"run/{names[0]}", "berth.dev/keep-for=forever", "--overwrite")
    eventually(lambda: names[2] not in runs(berth))
    assert runs(berth) == {names[0]: "Succeeded", names[1]: "Failed", names[3]: "Succeeded"}


def test_a_held_schedule_has_no_next_time(site, berth):
    schedule(berth)
    berth("hold", "schedule/s")
    eventually(lambda: "berth release" in status(berth)["message"] and "nextScheduleTime" not in status(berth))
    berth("release", "schedule/s")
    assert site.next_run() in runs(berth)


def test_after_a_long_stop_only_the_latest_time_runs_and_with_the_callers_variables(on_server, berth):
    when = {"when": Constant("{{$.pipeline_job_schedule_time_utc}}")}
    step = Step('printf "$MINE $when" > $OUT', inputs=when, out=str, cachingOptions={"enableCache": True})
    schedule(berth, pipeline=Pipeline({"a": step}), env={"MINE": "mine"})
    first = datetime.datetime.fromisoformat(eventually(lambda: status(berth)["nextScheduleTime"]))
    on_server.restart(days=5)
    name = eventually(lambda: status(berth)["lastRun"])
    berth("wait", f"run/{name}")
    assert outputs(berth, name) == {"a": f"mine {first + datetime.timedelta(days=4):%FT%TZ}"} and len(runs(berth)) == 1


def test_a_restored_schedule_is_held_and_is_its_users_alone(on_server, berth, root):
    schedule(berth)
    assert "belongs to" in berth.as_user(2001)("hold", "schedule/s", status=1).stderr
    berth("backup", "saved")
    on_server.server.kill()
    berth.state.rename(berth.folder / "old")
    berth("restore", "saved")
    on_server.restart(days=2)
    assert "berth release" in eventually(lambda: status(berth)["message"]) and not runs(berth)


def test_a_wrong_schedule_is_refused(on_server, berth):
    assert "is no hour" in berth("pipeline", "schedule", "-", "--cron", "0 24 * * *", input=GATED, status=2).stderr
    assert "--cron" in berth("pipeline", "schedule", "-", input=GATED, status=2).stderr
    assert "not both" in schedule(berth, "--keep-for=1d", "--keep-runs=1", status=2).stderr
    assert "--param n" in schedule(berth, pipeline=Pipeline({"a": Step()}, n=int), status=1).stderr
    spec = {"schedule": "@daily", "timeZone": "Asia/Tokyo", "run": {"pipeline": yaml.safe_load(GATED)}}
    assert "is in UTC" in berth.apply(Object("berth.dev/v1alpha1", "PipelineSchedule", "s", spec), status=1).stderr
    assert not berth.json("get", "schedules")["items"]


def test_an_expired_run_stays_while_a_kept_one_has_its_artifacts(on_server, berth):
    run(berth, WRITER, "--keep-for=1d", name="old")
    run(berth, WRITER, "--cache", "--keep-for=3d", name="cached")
    run(berth, Pipeline({"a": Step()}), "--keep-for=1d", name="witness")
    run(berth, Pipeline({"a": Step()}), name="unlabelled")
    artifact = Path(outputs(berth, "cached")["a"])
    assert artifact == Path(outputs(berth, "old")["a"])
    on_server.restart(days=2)
    eventually(lambda: "witness" not in runs(berth))
    assert set(runs(berth)) == {"old", "cached", "unlabelled"}
    assert artifact.read_text() == "made\n"
    on_server.restart(days=2)
    eventually(lambda: set(runs(berth)) == {"unlabelled"} and not artifact.parent.parent.exists())
    on_server.server.command.append("--keep-runs-for=4d")
    on_server.restart(days=1)
    eventually(lambda: not runs(berth))


def test_a_cached_run_stays_while_it_alone_holds_what_a_schedule_names(on_server, berth):
    run(berth, WRITER, name="first")
    run(berth, WRITER, "--cache", "--keep-for=1d", name="cached")
    run(berth, Pipeline({"a": Step()}), "--keep-for=1d", name="witness")
    artifact = outputs(berth, "cached")["a"]
    berth("delete", "run/first")
    schedule(berth, "-p", f"p={artifact}", pipeline=Pipeline({"a": Step()}, p=str))
    berth("hold", "schedule/s")
    on_server.restart(days=2)
    eventually(lambda: "witness" not in runs(berth))
    assert "cached" in runs(berth) and Path(artifact).exists()


def test_a_retry_makes_a_scheduled_run_the_latest(on_server, berth):
    schedule(berth, "--keep-runs", 1)
    on_server.end(failed := on_server.next_run(), 1)
    on_server.end(later := on_server.next_run())
    berth("hold", "schedule/s")
    on_server.restart(days=1)
    (berth.folder / failed).write_text("0")
    berth("pipeline", "retry", failed)
    eventually(lambda: later not in runs(berth))
    assert runs(berth) == {failed: "Succeeded"}


def test_the_cache_hands_out_nothing_of_an_expired_run(on_server, berth):
    run(berth, WRITER, "--keep-for=0s", name="old")
    run(berth, WRITER, "--cache")
    assert "cachedFrom" not in steps(berth)["a"]["status"] and phases(berth) == {"a": "Succeeded"}


@pytest.mark.full
def test_on_a_cluster_a_run_goes_only_after_a_job_has_removed_its_artifacts(on_cluster, cluster, berth):
    cluster.create(*Shared("berth-artifacts", "/srv/artifacts"))
    run(berth, WRITER, "-d", "--keep-for=0s")
    on_cluster.end("r")
    folder = str(Path(outputs(berth)["a"]).parent.parent)
    eventually(lambda: cluster.pods("r-prune-1"))
    berth("label", "run/r", "berth.dev/keep-for=forever", "--overwrite")
    eventually(lambda: not cluster.pods("r-prune-1"))
    berth("label", "run/r", "berth.dev/keep-for=0s", "--overwrite")
    for attempt, phase in ((1, "Failed"), (2, "Succeeded")):
        (pod,) = eventually(lambda job=f"r-prune-{attempt}": cluster.pods(job))
        (helper,) = pod["spec"]["containers"]
        assert helper["args"][-2:] == ["remove", folder] and helper["securityContext"]["runAsNonRoot"] == (attempt == 1)
        on_cluster.restart()
        assert "r" in runs(berth)
        cluster.patch("Pod", f"{pod['metadata']['name']}/status", {"status": {"phase": phase}})
    eventually(lambda: not runs(berth) and not cluster.pods())

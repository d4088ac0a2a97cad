"""A researcher's commands. Each story is played on one server and on real kubelets, and must end alike."""

import json
import re
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from datetime import datetime

import pytest
from constraints import Claim
from control_plane import CHART
from harness import GPU, PATIENCE, Job, Kueue, Queues, Simulated, as_text, eventually, output_of
from kube import with_images
from kubelets import start_kubelets
from sites import MODELS, Site, Terminal
from web import story

INDEX = "$JOB_COMPLETION_INDEX"
LISTENER = """
import http.server, sys
class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(200)
        self.end_headers()
server = http.server.HTTPServer((sys.argv[1], 0), Hook)
print(server.server_port)
server.handle_request()
server.handle_request()
"""

long_on_a_cluster = pytest.mark.parametrize(
    "site", ["server", pytest.param("cluster", marks=pytest.mark.full)], indirect=True
)


@pytest.fixture(scope="module")
def kubelets(program):
    with start_kubelets(program, 2) as running:
        for node, product in {"node-1": "NVIDIA-L40S", "node-2": "NVIDIA-H100-80GB-HBM3"}.items():
            running.cluster("gpus", node, 2)
            running.kubectl("label", "node", node, f"{GPU}.product={product}")
        running.helm("install", "berth", CHART, "--create-namespace", "--wait")
        yield running


@pytest.fixture(params=["server", "cluster"])
def site(request, berth):
    if request.param == "server":
        request.getfixturevalue("start_server")("--simulate")
        berth.apply(*(Simulated(node, model, 2) for node, model in MODELS.items()))
        yield Site(berth)
        return
    kubelets = request.getfixturevalue("kubelets")
    kubelets.enter(request.node.name)
    yield Site(berth, kubelets)
    kubelets.kubectl("delete", "jobs,pods", "--all", "--now")


@contextmanager
def rest_of(site):
    """Yields a function that calls a route of the REST API, with further options of curl."""
    dashboard = site.popen("dashboard", "--token", *(["--listen=127.0.0.1:0"] if site.kubelets else []))
    try:
        url = dashboard.stderr.readline().split()[-1]
        token = f"Authorization: Bearer {dashboard.stdout.readline().strip()}"
        curl = [*site.inside, "curl", "-s", "--noproxy", "*", "-H", token]
        yield lambda path, *options: json.loads(output_of(*curl, *options, url + path))
    finally:
        dashboard.kill()
        dashboard.communicate()


def test_a_shell_waits_for_its_cards_follows_the_window_and_gives_them_back(site):
    site.detach("first", site.until("end"), "--gpus", 2, "--node", "node-1")
    site.reaches(first="Running")
    shell = Terminal(site, "run", "-it", "--name", "shell", "--gpus", 2, "--node", "node-1", "--", "sh")
    shell.shows("Waiting for capacity")
    assert not shell.is_raw()
    site.folder.joinpath("end").touch()
    eventually(shell.is_raw)
    eventually(lambda: shell.type("stty size\n") or shell.has("30 100"))
    shell.resize(40, 120)
    eventually(lambda: shell.type("stty size\n") or shell.has("40 120"))
    shell.type("sh -c 'echo began$((1+1)); exec sleep 1000'\n")
    shell.shows("began2")
    shell.type("\x03")
    eventually(lambda: shell.type("echo alive$((2+2))\n") or shell.has("alive4"))
    shell.type("exit 7\n")
    assert shell.process.wait(PATIENCE) == 7 and not shell.is_raw()
    site.run("next", "true", "--gpus", 2, "--node", "node-1")


def test_a_shell_whose_terminal_hangs_up_ends(site):
    shell = Terminal(site, "run", "-it", "--name", "shell", "--gpus", 1, "--", "sh")
    eventually(shell.is_raw)
    shell.hang_up()
    shell.process.wait(PATIENCE)
    eventually(lambda: site.rows("get", "jobs")["shell"]["STATUS"] in ("Cancelled", "Failed"))


@long_on_a_cluster
def test_a_command_that_ends_while_its_terminal_is_joined_gives_its_status(site):
    for short in [Terminal(site, "run", "-it", "--", "sh", "-c", f"sleep {i / 4}; echo hi; exit 3") for i in range(6)]:
        assert short.process.wait(PATIENCE) == 3, short.has("") and short.screen


def test_exec_passes_input_output_and_the_exit_status(site):
    site.detach("a", site.until("end"), "--gpus", 1)
    site.reaches(a="Running")
    done = site("exec", "a", "--", "sh", "-c", "echo 'out & 100%'; echo err >&2; exit 3", status=3)
    assert (done.stdout, done.stderr) == ("out & 100%\n", "err\n")
    text = "0123456789\n" * 500_000
    assert site("exec", "-i", "a", "--", "cat", input=text).stdout == text
    shell = Terminal(site, "exec", "-it", "a", "--", "sh")
    eventually(lambda: shell.is_raw() and (shell.type("stty size\n") or shell.has("30 100")))
    shell.type("exit 5\n")
    assert shell.process.wait(PATIENCE) == 5


def test_a_sweep_outlives_its_failures_and_only_those_run_again(site):
    script = f"echo {INDEX} >> {site.folder}/ran; echo is {INDEX}; [ $(({INDEX} % 4)) != 0 -o -e {site.folder}/mended ]"
    done = site.run("s", script, "--array", "3-6,8%3", "--gpus", 1, status=1)
    assert sorted(done.stdout.splitlines()) == [f"[index {index}] is {index}" for index in (3, 4, 5, 6, 8)]
    assert "2 of its 5 indexes failed: 4,8" in done.stderr
    row = site.rows("get", "jobs")["s"]
    assert (row["STATUS"], row["DONE"], row["GPUS"], row["EXIT"]) == ("Failed", "3/5,failed:2", "3", "1")
    assert site("logs", "s", "--index", 8).stdout == "is 8\n"
    site.folder.joinpath("mended").touch()
    assert sorted(site("rerun", "--failed", "s").stdout.splitlines()) == ["[index 4] is 4", "[index 8] is 8"]
    assert sorted(site.folder.joinpath("ran").read_text().split()) == list("3445688")
    assert "none found that has failed" in site("rerun", "--failed", "--all", status=1).stderr


def test_each_line_of_a_file_is_the_arguments_of_an_index_and_has_its_own_output(site):
    site.folder.joinpath("trials").write_text("--lr 0.1\n\n# none\n'a  b' \"it's\" $(id) $HOME * ; $$\n")
    output = f"{site.folder}/my logs/%j-%a.txt"
    site("run", "--name", "s", "--args-file", "trials", "--output", output, "--", "printf", "<%s>", "$$")
    assert site.folder.joinpath("my logs/s-0.txt").read_text() == "<$$><--lr><0.1>"
    assert site.folder.joinpath("my logs/s-1.txt").read_text() == "<$$><a  b><it's><$(id)><$HOME><*><;><$$>"
    assert site("logs", "s", "--index", 1).stdout == f"berth: the output goes to {site.folder}/my logs/s-1.txt\n"
    assert "printf '<%s>' '$$'" in site("describe", "s").stdout


@long_on_a_cluster
def test_a_job_is_tried_again_and_gives_its_last_status(site):
    script = f"echo x >> {site.folder}/tries; exit $((2 + $(wc -l < {site.folder}/tries)))"
    site.run("a", script, "--retries", 1, status=4)


@long_on_a_cluster
def test_a_failure_policy_and_the_limits_on_indexes_hold(site):
    rules = [{"action": "FailIndex", "onExitCodes": {"operator": "In", "values": [42]}}]
    indexed = {"completionMode": "Indexed", "completions": 4, "gpus": 1, "annotations": {"berth.dev/gang": "false"}}
    policy = {"backoffLimitPerIndex": 5, "podFailurePolicy": {"rules": rules}}
    jobs = [
        Job("a", f"[ {INDEX} != 1 ] || exit 42", parallelism=2, **policy, **indexed),
        Job("b", "exit 1", backoffLimitPerIndex=0, maxFailedIndexes=1, **indexed),
    ]
    site.apply(*map(with_images, jobs))
    site.reaches(a="FailedIndexes", b="MaxFailedIndexesExceeded")
    first, second = (site.json("get", name)["status"] for name in "ab")
    assert (first["completedIndexes"], first["failedIndexes"], second["failedIndexes"]) == ("0,2,3", "1", "0,1")


@long_on_a_cluster
def test_a_job_waits_for_another_without_holding_cards(site):
    site.detach("a", site.until("end") + "; exit 1", "--gpus", 1, "--node", "node-1")
    site.detach("b", "true", "--gpus", 2, "--node", "node-2", "--after", "a")
    site.detach("c", "true", "--after-any", "job/a")
    site.reaches(a="Running", b="Dependency", c="Dependency")
    assert "it starts once job/a has succeeded" in site("why", "b").stdout
    site.run("passes", "true", "--gpus", 2, "--node", "node-2")
    site.folder.joinpath("end").touch()
    site.reaches(b="DependencyFailed", c="Complete")
    assert "job/a, which it waited for, has failed" in site("why", "b").stdout
    assert "would never start" in site.run("d", "true", "--after", "a", status=125).stderr
    site.run("e", "true", "--after", "c,passes")
    assert "cycle" in site.run("f", "true", "--after", "f", status=125).stderr
    assert "nothing" in site.run("g", "true", "--after", "nothing", status=125).stderr
    cycle = [with_images(Job(name, gpus=1, annotations={"berth.dev/after": other})) for name, other in ("xz", "zx")]
    assert "which is a cycle" in site.apply(*cycle, status=1).stderr
    site.apply(cycle[0])
    assert "job/z waits for job/x, which waits for job/z" in site.apply(cycle[1], status=1).stderr


@long_on_a_cluster
def test_a_chain_is_run_again_in_its_order_and_only_once(site):
    stem = "resnet50-imagenet-augment-ablation-with-warm-up-seed"
    site.detach(f"{stem}-2", site.until("end") + f"; sleep 1; [ -e {site.folder}/mended ] && touch {site.folder}/model")
    site.detach(f"{stem}-1", f"[ -e {site.folder}/model ]", "--after", f"{stem}-2")
    site.folder.joinpath("end").touch()
    eventually(lambda: [row["STATUS"] for row in site.rows("get", "jobs").values()] == ["Failed"] * 2)
    assert "run that again first" in site("rerun", f"{stem}-1", status=1).stderr
    site.folder.joinpath("mended").touch()
    copies = site("rerun", "-d", "--status", "Failed").stdout.split()
    assert [name[-14:] for name in copies] == ["seed-2-rerun-1", "seed-1-rerun-1"]
    site("wait", *copies)
    assert "none found" in site("rerun", "--status", "Failed", status=1).stderr


@long_on_a_cluster
def test_jobs_are_held_changed_and_cancelled_by_name_label_and_state(site):
    site.apply(Kueue("WorkloadPriorityClass", "urgent") | {"value": 100, "spec": None})
    wanted = ("--gpus", 2, "--node", "node-1")
    site.detach("first", site.until("end"), *wanted)
    site.reaches(first="Running")
    for name in "abc":
        site.detach(name, f"echo {name} >> {site.folder}/order", *wanted, "--label", f"set={name != 'c'}")
        site.reaches(**{name: "Capacity"})

    def places():
        return {name: row["PLACE"] for name, row in site.rows("get", "jobs", "--status", "waiting").items()}

    eventually(lambda: places() == {"a": "1", "b": "2", "c": "3"})
    assert site("set", "c", "--priority", "urgent").stdout == "job/c changed\n"
    eventually(lambda: places() == {"a": "2", "b": "3", "c": "1"})
    assert site.rows("get", "c")["c"]["PRIORITY"] == "urgent"
    assert site("hold", "-l", "set=True").stdout == "job/a held\njob/b held\n"
    site.reaches(a="Held", b="Held")
    site.folder.joinpath("end").touch()
    site.reaches(c="Complete", a="Held")
    site("release", "b")
    site.reaches(b="Complete")
    user = site.rows("get", "a")["a"]["USER"]
    assert site("cancel", "--status", "Held", "--user", "nobody-else").stdout == ""
    assert site("cancel", "--status", "Held", "--user", user).stdout == "job/a cancelled\n"
    site.reaches(a="Cancelled")
    site("rerun", "a")
    assert site.folder.joinpath("order").read_text().split() == ["c", "b", "a"]


@long_on_a_cluster
def test_a_time_limit_is_raised_and_lowered_while_the_job_runs(site):
    site.detach("a", site.until("never"), "--time", "0:00:20")  # It counts from the bind, and a start can be slow.
    site.reaches(a="Running")
    site("set", "a", "--time", "2-00:00")
    time.sleep(22)
    assert site.state_of("a") == "Running"
    site("set", "a", "--time", "5s")
    site.reaches(a="DeadlineExceeded")


def test_cards_are_chosen_by_model_and_node(site):
    def node_of(name, *options):
        site.detach(name, site.until("end"), "--gpus", 2, *options)
        site.reaches(**{name: "Running"})
        return site("get", "pods", "-l", f"job-name={name}", "-o", "jsonpath={.items[*].spec.nodeName}").stdout

    assert node_of("a", "--gpu-model", "h100,L40S") == "node-2"
    assert node_of("b", "--gpu-model", "H100,L40S") == "node-1"
    refused = site.run("c", "true", "--gpus", 1, "--gpu-model", "A10", status=125).stderr
    assert "the models are: H100-80GB-HBM3, L40S" in refused
    assert "the nodes are: node-1, node-2" in site.run("c", "true", "--node", "node-3", status=125).stderr


@long_on_a_cluster
def test_a_snapshot_runs_the_code_as_it_was_submitted_also_in_a_rerun(site):
    files = {".gitignore": "data/\nstate/\n*.log\n", "src/main.sh": "echo old; ls", "data/big": ""}
    for name, text in files.items():
        site.folder.joinpath(name).parent.mkdir(exist_ok=True)
        site.folder.joinpath(name).write_text(text)
    site.detach("gate", site.until("end"))
    site("run", "-d", "--name", "a", "--snapshot", "--after", "gate", "--", "sh", "src/main.sh")
    site.folder.joinpath("src/main.sh").write_text("echo new")
    site.folder.joinpath("end").touch()
    assert site("logs", "-f", "a").stdout == "old\nsrc\n"
    assert site("rerun", "a").stdout == "old\nsrc\n"


def test_the_queue_is_watched_sorted_and_filtered(site):
    site.detach("b", site.until("end"), "--gpus", 1)
    site.run("a", "exit 3", status=3)
    site.reaches(b="Running")
    watcher = site.popen("get", "jobs", "-w", "--sort-by", ".metadata.name")
    try:
        assert [watcher.stdout.readline().split()[0] for _ in range(3)] == ["NAME", "a", "b"]
        site.folder.joinpath("end").touch()
        eventually(lambda: watcher.stdout.readline().split()[:2] == ["b", "Complete"])
    finally:
        watcher.kill()
        watcher.communicate()
    columns = site("get", "jobs", "--status", "Failed", "-o", "custom-columns=N:.metadata.name,E:.status.exitCode,X:.x")
    assert columns.stdout.split() == ["N", "E", "X", "a", "3", "<none>"]
    template = 'jsonpath={range .items[?(@.status.exitCode==0)]}{.metadata.name}{"\\n"}{end}'
    assert site("get", "jobs", "-o", template).stdout == "b\n"
    assert site("get", "jobs", "--field-selector", "metadata.name!=b", "-o", "name").stdout == "job/a\n"
    assert re.fullmatch(r"\d+s", site.rows("get", "b")["b"]["TIME"])
    site("wait", "b", "--for", 'jsonpath={.status.conditions[?(@.type=="Complete")].status}=True')
    site("label", "b", "kept=yes")
    assert site("delete", "a", "b").stdout == "job/a deleted\njob/b deleted\n"


def test_the_history_outlives_the_job(site):
    site.run("a", "sleep 2; exit 3", "--gpus", 2, status=3)
    eventually(lambda: site.json("history", "a")["items"][0]["gpuSecondsHeld"] >= 2)
    site("delete", "a")
    (record,) = site.json("history", "a")["items"]
    assert (record["command"], record["state"], record["exitCode"]) == ("sh -c 'sleep 2; exit 3'", "Failed", 3)
    assert site.rows("history")["a"]["EXIT"] == "3"
    month = ("--month", record["endTime"][:7])
    (row,) = site.json("usage", *month, "--by", "job", "--by", "user")["rows"]
    assert (row["job"], row["user"]) == ("job/a", record["user"])
    assert site("usage", *month, "--by", "user,job", "-o", "csv").stdout.startswith("user,job,gpuSecondsHeld")
    assert site.json("usage", "--since", "2020-01-01", "--until", "2020-12-31")["rows"] == []


@long_on_a_cluster
def test_a_command_hears_of_the_start_and_the_end(site):
    heard = f"echo $BERTH_JOB $BERTH_EVENT >> {site.folder}/heard"
    site.folder.joinpath("heard").touch()
    site.run("a", "sleep 2", "--notify", heard)
    site.run("b", "true", "--notify", heard, "--notify-on", "failure")
    site.run("c", "exit 1", "--notify", heard, "--notify-on", "end", status=1)
    expected = ["a end", "a start", "c failure"]
    eventually(lambda: sorted(site.folder.joinpath("heard").read_text().splitlines()) == expected)


def test_a_webhook_hears_of_the_start_and_the_failure(site, spawn):
    hook = spawn(*site.inside, "/usr/bin/python3", "-uc", LISTENER, site.address, stdout=subprocess.PIPE, text=True)
    url = f"http://{site.address}:{hook.stdout.readline().strip()}/hook"
    if site.kubelets:
        site.kubelets.make_image_with("curl")
        site.options[1] = "curl:test"
    site.run("a", "sleep 2; exit 1", "--notify", url, status=1)
    notices = [json.loads(line) for line in hook.communicate(timeout=PATIENCE)[0].splitlines()]
    assert sorted((notice["job"], notice["event"]) for notice in notices) == [("a", "failure"), ("a", "start")]


@long_on_a_cluster
def test_the_likely_start_and_the_timeline_count_indexes_that_have_no_pod_yet(site):
    def hours_to_wait():
        start = datetime.fromisoformat(site.json("why", "mine")["likelyStart"]["time"])
        return round((start.timestamp() - time.time()) / 3600)

    there = ("--gpus", 1, "--node", "node-1", "--time", "1h")
    site.detach("s", site.until(f"end{INDEX}"), "--array", "0-5%2", *there)
    eventually(lambda: site.rows("get", "jobs")["s"]["DONE"] == "0/6,running:2")
    site.detach("mine", site.until("end"), *there)
    site.reaches(mine="Capacity")
    # Kubernetes is slow to make the next pod, so there a job slips in when the first index ends.
    assert hours_to_wait() == (1 if site.kubelets else 3)
    with rest_of(site) as rest:
        runs = rest(f"timeline?namespace={site.namespace}")["runs"]
    assert Counter(run["job"] for run in runs if run["job"] in ("job/s", "job/mine")) == {"job/s": 6, "job/mine": 1}
    if not site.kubelets:
        site("hold", "s")
        assert hours_to_wait() == 1


@pytest.mark.parametrize("site", ["cluster"], indirect=True)
def test_a_preview_counts_the_claim_for_checkpoints(site):
    def preview(order):
        return rest(f"namespaces/{site.namespace}/job-preview", "--json", json.dumps(order))["message"]

    def file_with(place):
        return {"file": as_text([with_images(Job("j", gpus=1, annotations={"berth.dev/checkpoint": place}))])}

    with rest_of(site) as rest:
        eventually(lambda: preview(file_with(f"{site.namespace}/run")) == "")
        assert 'claim "mistyped" does not exist' in preview(file_with("mistyped/run"))
        site.kubelets.apply(Claim("berth-checkpoints", ""))
        order = {"command": "true", "options": {"gpus": "1", "image": "busybox:test"}}
        eventually(lambda: 'claim "berth-checkpoints" is not bound' in preview(order))


def test_a_script_submits_changes_and_cancels_over_rest(site):
    with rest_of(site) as rest:

        def post(path, body=None):
            return rest(f"namespaces/{site.namespace}/jobs{path}", "--json", json.dumps(body or {}))

        waiting = Job("a", gpus=3)
        assert post("", with_images(waiting))["name"] == "a"
        post("/a/set", {"time": "1:30:00"})
        assert "5400" in site("get", "a", "-o", "json").stdout
        post("/a/hold")
        site.reaches(a="Held")
        post("/a/release")
        site.reaches(a="NeverFits")
        post("/a/cancel")
        site.reaches(a="Cancelled")
        assert "failed" in post("/a/rerun", {"failed": "yes"})["error"]
        rerun = post("/a/rerun")
        assert rerun.get("name") == "a-rerun-1", rerun


def test_a_tenant_submits_changes_follows_and_reruns_a_job_by_keyboard(site, spawn):
    site.detach("first", site.until("end"), "--gpus", 2, "--gpu-model", "L40S", "--time", "1h")
    site.reaches(first="Running")
    if kubelets := site.kubelets:
        kubelets.kubectl("create", "serviceaccount", "ada")
        kubelets.kubectl("create", "rolebinding", "ada", "--clusterrole=edit", f"--serviceaccount={site.namespace}:ada")
        forward = kubelets.inside("kubectl", "port-forward", "-n", "berth-system", "service/berth-dashboard", "8470")
        assert "8470" in spawn(*kubelets.prefix, *forward, stdout=subprocess.PIPE, text=True).stdout.readline()
        words = ["http://localhost:8470", kubelets.kubectl("create", "token", "ada").stdout.strip()]
    else:
        words = [site("dashboard").stdout.strip()]
    seen = json.loads(output_of(*site.inside, *story("work", *words), timeout=5 * PATIENCE))
    assert seen["preview"].startswith("Waiting for capacity") and "Likely start" in seen["preview"]
    assert re.match(r"0 (Another's job )*first mine Free at ", seen["lane"])  # Earlier stories' jobs are others'.
    assert seen["savedLines"] == 100000


@long_on_a_cluster
def test_nothing_starts_on_a_cordoned_node_or_runs_into_maintenance(site):
    there = ("--gpus", 1, "--node", "node-1")
    try:
        site("drain", "node-1", "--at", "2h", "--for", "1h")
        site.detach("long", site.until("end"), *there, "--time", "3h")
        eventually(lambda: "maintenance from" in site("why", "long").stdout)
        site.detach("short", site.until("short"), *there, "--time", "1h")
        site.reaches(short="Running")
        assert site("set", "short", "--time", "90m").stderr == ""
        assert "is evicted before that limit" in site("set", "short", "--time", "3h").stderr
        site.folder.joinpath("short").touch()
        site("uncordon", "node-1")
        site.reaches(long="Running")
        site("cordon", "node-1")
        site.detach("later", "true", *there)
        site.reaches(long="Running", later="Capacity")
        site("drain", "node-1")
        site.reaches(long="Capacity")
    finally:
        site("uncordon", "node-1")
    site.reaches(long="Running", later="Complete")


def test_a_waiting_job_moves_to_another_queue(site):
    site.apply(Queues("small", 1), Queues("large", 2))
    site.detach("a", "true", "--gpus", 2, "--queue", "small")
    site.reaches(a="NeverFits")
    assert "nowhere" in site("set", "a", "--queue", "nowhere", status=1).stderr
    site("set", "a", "--queue", "large")
    site.reaches(a="Complete")
    assert list(site.rows("get", "jobs", "--queue", "large")) == ["a"]

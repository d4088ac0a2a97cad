"""`simulate` over time, and `export`."""

import csv
import re
from html.parser import HTMLParser

import pytest
from harness import ROOT, Job, Queues, Simulated, as_text

RECLAIM = {"cohortName": "lab", "preemption": {"reclaimWithinCohort": "Any"}}
HEADER = "name,submit_s,duration_s,num_gpu,tenant\n"


def replay(berth, rows, *objects, options=(), header=HEADER):
    berth.folder.joinpath("jobs.csv").write_text(header + rows)
    site = as_text([Simulated("n", "L40S", 4, replicas=2), *objects])
    return berth.json("simulate", "--jobs", "jobs.csv", "-f", "-", *options, input=site)


def mean_waits(run, of):
    return {group["name"]: group["waitSeconds"]["mean"] for group in run[of]}


def test_waits_and_allocation_are_those_worked_out_by_hand(berth):
    run = replay(berth, "a,0,100,4,x\ngang,10,50,8,y\nlast,200,10,1,x\n")
    assert mean_waits(run, "teams") == {"x": 0, "y": 90}
    assert mean_waits(run, "sizes") == {"1 GPU": 0, "2 to 4 GPUs": 0, "gang": 90}
    assert (run["allocatedPercent"], run["allocatedPercentWhileJobsWait"], run["spanSeconds"]) == (48.21, 50, 210)


def test_a_job_that_can_never_start_does_not_stretch_the_run(berth):
    rows = "early,0,10,99,x\na,5000,100,8,x\nlate,9000,10,99,x\n"
    run = replay(berth, rows)
    assert (run["allocatedPercent"], run["spanSeconds"], run["jobs"], run["finished"]) == (100, 100, 3, 1)
    assert '"early"' in run["firstRefusal"]


@pytest.mark.parametrize(("options", "lost", "span"), [([], 8 * 0.5, 3 * 3600), (["--resume"], 0, 2.5 * 3600)])
def test_a_victim_starts_anew_or_resumes(berth, options, lost, span):
    queues = [Queues("owner", 8, **RECLAIM), Queues("guest", 0, **RECLAIM)]
    run = replay(berth, "g,0,7200,8,guest\no,1740,1800,4,owner\n", *queues, options=["--grace", "1m", *options])
    assert (run["evictionsByReason"], run["lostGpuHours"], run["spanSeconds"]) == (
        {"InCohortReclamation": 1},
        lost,
        span,
    )
    assert mean_waits(run, "teams") == {"guest": 1800, "owner": 60}


@pytest.mark.parametrize("start", [0, 86400])
def test_quota_is_reclaimed_in_the_instant_it_was_borrowed_whenever_the_trace_begins(berth, start):
    jobs = [(2, "a", 0), (1, "c", 1), (3, "a", 1), (1, "a", 0), (4, "b", 0)]
    rows = "".join(f"j{i},{start},100,{gpus},{team},{priority}\n" for i, (gpus, team, priority) in enumerate(jobs))
    queues = [Queues(name, gpus, **RECLAIM) for name, gpus in (("a", 4), ("b", 5), ("c", 0))]
    run = replay(berth, rows, *queues, header=HEADER.strip() + ",priority\n")
    assert run["evictionsByReason"] == {"InCohortReclamation": 1}


def test_a_job_that_can_never_run_is_counted_and_explained(berth):
    run = replay(berth, "fine,0,10,1,x\nhuge,0,10,64,x\n", Queues("x", 99, queueingStrategy="StrictFIFO"))
    assert (run["jobs"], run["finished"]) == (2, 1)
    assert run["firstRefusal"].startswith('job "huge" (NeverFits): its 16 pods start together')


def test_columns_line_up_beside_a_name_with_accents(berth):
    replay(berth, "a,0,10,1,équipe-été\nb,0,10,1,equipe-ete\n")
    shown = berth("simulate", "--jobs", "jobs.csv", "-f", "-", input=as_text([Simulated("n", "L40S", 4)])).stdout
    plain, accented = sorted(line for line in shown.splitlines() if "quipe" in line)
    assert accented.replace("é", "e") == plain


def test_estimates_are_exact_when_limits_are_true(berth):
    rows = "a,0,100,8,x\nb,10,50,8,x\nc,20,10,8,x\n"
    estimates = replay(berth, rows, options=["--estimates", "--durations-as-limits"])["estimates"]
    assert (estimates["given"], estimates["p90ErrorSeconds"]) == (2, 0)
    assert replay(berth, rows, options=["--estimates"])["estimates"]["given"] == 0


def test_openb_times_are_read_and_a_list_without_them_is_refused(berth):
    header = "name,num_gpu,gpu_milli,creation_time,deletion_time,scheduled_time\n"
    assert replay(berth, "a,1,500,0,7300,100\n", header=header)["gpuHours"] == 1
    trace = ["--nodes", ROOT / "examples/trace/nodes.csv", "--jobs", ROOT / "examples/trace/jobs.csv"]
    assert "--fill needs no times" in berth("simulate", *trace, status=1).stderr


def test_seconds_follow_the_spreadsheets_decimal_sign_or_are_refused(berth):
    header = HEADER.replace(",", ";")
    assert replay(berth, "a;0;1,5;1;x\n", header=header)["spanSeconds"] == 1.5
    berth.folder.joinpath("jobs.csv").write_text(header + "a;0;1.500;1;x\n")
    refused = berth("simulate", "--jobs", "jobs.csv", "-f", ROOT / "examples/teams.yaml", status=1)
    assert 'jobs.csv:2:5: error: duration_s is "1.500"' in refused.stderr


def test_the_report_compares_runs_and_loads_nothing(berth):
    trace = (ROOT / "examples/trace/week.csv").read_text() + "odd,0,1,1,<script>alert(1)</script>\n"
    what_if = ["--what-if", ROOT / "examples/trace/one-more-node.yaml", "--report", "page.html"]
    now, more = berth.json("simulate", "--jobs", "-", "-f", ROOT / "examples/teams.yaml", *what_if, input=trace)["runs"]
    assert (now["gpus"], more["gpus"], more["name"]) == (32, 40, "one-more-node")
    assert more["waitSeconds"]["mean"] < now["waitSeconds"]["mean"]

    page, tags = berth.folder.joinpath("page.html").read_text(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(page)
    assert (tags.count("svg"), tags.count("polyline"), tags.count("script")) == (9, 6, 0)
    assert not re.search(r"src=|href=|url\(|nan\b", page)


def test_a_servers_history_replays_on_its_exported_cluster(server, berth):
    berth.apply(Queues("team", 4), Job("gang", gpus=2, completionMode="Indexed", completions=2, parallelism=2))
    berth("run", "--name", "part", "--queue", "team", "--gpu-memory", "10Gi", "--time", "1h", "--", "echo", "secret")
    berth.detach("still", "sleep 1000", "--gpus", 1)
    berth("wait", "job/gang")
    berth("delete", "job/gang")

    history = berth("export", "history").stdout
    assert "secret" not in history
    columns = ("name", "queue", "pods", "num_gpu", "gpu_memory_mib", "time_limit_s")
    assert [[row[column] for column in columns] for row in csv.DictReader(history.splitlines())] == [
        ["default/job/gang", "", "2", "2", "", ""],
        ["default/job/part", "team", "1", "1", "10240", "3600"],
        ["default/job/still", "", "1", "1", "", ""],
    ]
    berth.folder.joinpath("cluster.yaml").write_text(berth("export", "cluster").stdout)
    run = berth.json("simulate", "--jobs", "-", "-f", "cluster.yaml", input=history)
    assert (run["gpus"], run["finished"]) == (4, 3)

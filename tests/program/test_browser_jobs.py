"""The dashboard's cluster, queues, timeline and jobs, in real Chromium, on one server."""

import re

import pytest
from harness import QUEUE, ROOT, Job, Profile, Queues, Simulated, as_text, eventually
from kube import Gang
from web import Visitor, play_one

SLEEP = "sleep 1000"


def test_machines_that_are_booting_show_with_their_job_and_price(start_server, berth):
    start_server("--simulate")
    berth.apply(re.sub(r"bootTime: \w+", "bootTime: 1h", (ROOT / "examples/groups/simulated.yaml").read_text()))
    berth.detach("big", "true", "--nodes", 2, "--gpus", 8)
    page = play_one(berth, "fleet", "booting")
    assert len(re.findall(r"Booting job/big \d+s \$23.60", page)) == 2 and "No nodes yet" not in page


def test_shares_count_as_top_counts_them_and_show_their_size(server, berth):
    for name in "abcd":
        berth.detach(name, SLEEP, "--gpu-fraction", 0.55)
    assert (
        re.search(r"24.7 GiB, 55%", play_one(berth, "fleet", "shares")) and "2.2 GPUs are held" in berth("top").stdout
    )


def test_a_job_waits_as_one_however_many_pods_it_has(server, berth):
    berth.apply(Queues("team", 4))
    berth.detach("first", SLEEP, "--gpus", 4, "--queue", "team")
    team = {"gpus": 1, "labels": {QUEUE: "team"}}
    berth.apply(
        Job("many", parallelism=30, **team), Job("a", **team), Job("b", **team), Gang("gang", 2, labels={QUEUE: "team"})
    )
    assert "not shown" not in play_one(berth, "fleet", "waitingJobs") and "4 jobs waiting" in berth("top").stdout


def test_a_long_queue_is_in_turn_order_and_is_searched_and_paged_whole(server, berth):
    berth.apply(Queues("team", 4))
    berth.detach("first", SLEEP, "--gpus", 4, "--queue", "team")
    berth.apply(*(Job(f"j{number:03}", gpus=1, labels={QUEUE: "team"}) for number in range(560)))
    berth.detach("urgent", "true", "--gpus", 1, "--queue", "team", "--priority", 50)
    seen = play_one(berth, "fleet", "turns")
    assert seen.pop("next").startswith("1 urgent root 50 1 ")
    found = [f"j55{last}" for last in "9876543210"]
    assert seen == {"first": "urgent", "ofSecondPage": "j099", "found": found, "search": "j55"}


def test_a_node_is_cordoned_drained_and_opened_again(server, berth):
    berth.detach("j", SLEEP, "--gpus", 1)
    assert "it is running" in play_one(berth, "fleet", "drain")
    assert berth.json("get", "job/j")["status"]["evictions"] == 1


def test_the_timeline_says_when_each_card_comes_free(start_server, berth):
    start_server("--simulate")
    berth.apply(Simulated("a", "T4", 2))
    berth("run", "--name", "past", "--gpus", 2, "--", "sleep", 1)
    berth.detach("endless", SLEEP, "--gpus", 1)
    berth.detach("limited", SLEEP, "--gpus", 1, "--time", "1h")
    berth.detach("next", "true", "--gpus", 1, "--time", "2h")
    endless, limited = sorted(play_one(berth, "fleet", "timeline"), key=len)
    assert endless == ["past ended", "endless held", "No end known"]
    assert limited[:-1] == ["past ended", "limited held", "next reserved"] and limited[-1].startswith("Free at ")


def test_a_card_is_not_free_on_the_timeline_while_its_node_has_maintenance(start_server, berth):
    start_server("--simulate")
    berth.apply(Simulated("a", "T4", 1))
    berth("drain", "a", "--for", "2h")
    assert play_one(berth, "fleet", "timeline")[0][-1].startswith("Free at ")


def test_a_used_link_says_so_and_every_view_fits_a_phone(server, berth):
    berth.apply(Queues("team", 4))
    berth.detach("j", SLEEP, "--gpus", 1)
    Visitor(used := berth("dashboard").stdout.strip())
    seen = play_one(berth, "fleet", "narrow", used)
    assert max(seen["widths"].values()) <= 390, seen
    assert seen["refusal"].startswith('"No such" is not a valid name, since it has a capital letter')


@pytest.mark.parametrize("rank", [0, 3])
def test_a_gang_opens_on_the_rank_that_failed_first(start_server, berth, rank):
    start_server("--simulate")
    berth.apply(Simulated("h", "H100-80GB", 8, replicas=6))
    script = f"echo rank $NODE_RANK; [ $NODE_RANK != {rank} ] || {{ sleep 1; exit 1; }}; {SLEEP}"
    berth("run", "--name", "gang", "--nodes", 6, "--gpus", 8, "--span-fabrics", "--", "sh", "-c", script, status=None)
    log, picker = play_one(berth, "job", "failedRank")
    assert log == f"rank {rank}" and picker[rank].endswith(": Failed first") and len(picker) == 6


def test_a_job_without_a_forecast_says_all_that_why_does_without_flags(server, berth):
    berth.detach("first", SLEEP, "--gpus", 2)
    berth.detach("late", "true", "--gpus", 4)
    assert "Would start now with --gpus 2" in berth("why", "late").stdout
    said = play_one(berth, "job", "noForecast")
    assert "Would start now with 2 GPUs" in said and "job/first has no time limit" in said and "--" not in said


def test_a_job_keeps_its_queue_use_and_cost_while_it_stops_and_afterwards(watched, berth):
    berth.apply(Queues("team", 4))
    script = "trap : TERM; echo; until [ -e end ]; do sleep 0.05; done"
    berth.detach("j", script, "--gpus", 1, "--queue", "team", "--time", "1h", "--memory", "1Gi")
    eventually(lambda: berth("logs", "j", status=None).stdout)
    spec, record = play_one(berth, "job", "ended")
    assert script in spec and "Time limit 1h 0m" in spec and "Memory a pod 1Gi" in spec
    assert re.search(r"Cancelled .* Queue team .* Cost \$\d", record)


def test_an_action_spares_a_job_that_has_taken_the_name(server, berth):
    berth("run", "--name", "j", "--", "true")
    assert "replaced by another" in play_one(berth, "job", "replaced") and berth.state_of("j") == "Running"


def test_a_sweep_is_a_grid_that_leads_to_each_log(server, berth):
    script = "echo trial $JOB_COMPLETION_INDEX; [ $JOB_COMPLETION_INDEX != 15 ]"
    berth("run", "--name", "sweep", "--array", "10-79", "--", "sh", "-c", script, status=None)
    assert play_one(berth, "job", "sweep") == ["1 failed 0 running 69 succeeded 0 not run", "15"]


def test_a_long_log_is_read_whole_by_scrolling_back_and_is_searched_and_saved(server, berth):
    text = berth("run", "--name", "j", "--", "seq", "--format=é %.0f", 400000, encoding="utf-8").stdout
    seen = play_one(berth, "job", "longLog")
    assert seen.pop("found").startswith("Found in 11 lines. 39999: é 39999 399990: é 399990")
    assert seen == {"lines": 400000, "whole": True, "saved": len(text)}


def test_earlier_output_is_loaded_though_the_top_was_reached_during_a_poll_for_more(server, berth):
    berth("run", "--name", "j", "--", "seq", 100000)
    lines = play_one(berth, "job", "topDuringPoll")
    assert lines == list(range(lines[0], 100001))


def test_a_log_has_no_gap_where_a_part_was_dropped_during_a_fetch(server, berth):
    berth("run", "--name", "j", "--", "true")
    assert play_one(berth, "job", "earlierWhileDropping") in (["second", "third"], ["first", "second", "third"])


def test_a_job_is_submitted_from_a_file_as_notepad_saves_it(server, berth):
    good, bad = berth.folder / "good.yaml", berth.folder / "bad.yaml"
    good.write_text(as_text([Job("j", "echo hXllo", 1)]).replace("X", "é"), "utf-16", newline="\r\n")
    bad.write_text(as_text([Job("j", paralelism=2)]))
    assert "did you mean" in play_one(berth, "job", "fromFile", good, bad)


def test_the_lines_before_a_long_progress_bar_are_shown(server, berth):
    script = "echo before; seq --format='step %.0f' 500000 | tr '\\n' '\\r'; echo; echo after"
    berth("run", "--name", "j", "--", "sh", "-c", script)
    assert play_one(berth, "job", "progressBar") == "before step 500000 after"


def test_the_form_leaves_the_gpus_to_a_profile_and_names_its_fields_in_errors(server, berth):
    berth.apply(Profile("pair", 2))
    assert "Indexes of a sweep" in (refusal := play_one(berth, "job", "withProfile")) and "--" not in refusal
    assert "2 GPUs are held" in berth("top").stdout

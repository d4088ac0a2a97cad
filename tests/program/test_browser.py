"""The dashboard in real Chromium, with real JupyterLab and code-server, on one server."""

import re
from pathlib import Path

from harness import Job, Kueue, Profile, Queues, Simulated, eventually
from pipelines import (
    Pipeline,
    Step,
    run,
)
from watching import Alarm
from web import UUIDS, origin_of, play


def test_the_labs_profile_gives_jupyterlab_two_cards_and_its_files_outlive_a_stop(
    start_server, berth, lab, notebook_tools
):
    start_server("--simulate", env={"PATH": f"{notebook_tools}/bin:/usr/bin:/bin"})
    berth.apply(
        Simulated("dual", "L40S", 2, replicas=3),
        lab[0],
        lab[1].rstrip() + "\n  namespaceSelector: {}",
        lab[2],
        Kueue("ResourceFlavor", "default-flavor"),
        Kueue("LocalQueue", "default", {"clusterQueue": "cluster-queue-gpu"}),
    )
    seen = play("jupyter", berth("dashboard").stdout.strip(), "L40S")
    assert len(set(re.findall(UUIDS, seen["listing"], re.M))) == 2 and seen["kept"] == seen["listing"]
    assert seen["vacancy"] == "2 free now"


def test_vscode_opens_through_the_proxy(server, berth, notebook_tools):
    berth("notebook", "create", "edit", "--type", "vscode", env={"PATH": f"{notebook_tools}/bin:/usr/bin:/bin"})
    Path(berth.json("get", "notebook/edit")["status"]["workspace"], "note.txt").write_text("hello")
    assert play("vscode", berth("notebook", "open", "edit").stdout.strip(), "note.txt") == "hello"


def test_a_page_of_another_origin_gets_nothing(stand_in_jupyter, server, berth):
    berth("notebook", "create", "lab")
    links = berth("dashboard").stdout.strip(), berth("notebook", "open", "lab").stdout.strip()
    assert play("other-origin", *links) == ["", ""]
    status = berth.json("get", "notebook/lab")["status"]
    seen = Path(status["workspace"], "seen").read_text()
    assert "/notebook/default/lab/" in seen and "intruder" not in seen and status["phase"] == "Running"


def test_a_sign_out_ends_all_of_a_browsers_sessions_even_if_it_was_offline(stand_in_jupyter, server, berth):
    berth("notebook", "create", "lab")
    assert play("sign-out", *(berth("dashboard").stdout.strip() for _ in range(2))) == [401, 401]


def test_each_view_is_live_takes_the_keyboard_and_keeps_markup_as_text(server, berth):
    markup = "<img src=x onerror=alert(1)>"
    berth.apply(Queues("team", 4), Profile("one", 1, annotations={"opendatahub.io/display-name": markup}))
    berth.detach("first", f"echo '{markup}'; sleep 1000", "--gpus", 4, "--queue", "team", "--time", "1h")
    berth.apply(Job("second", "sleep 1000", gpus=2, labels={"kueue.x-k8s.io/queue-name": "team"}))
    link = berth("dashboard").stdout.strip()
    assert play("views", link, markup) == [origin_of(link).removeprefix("http://")]


def test_a_runs_graph_is_live_and_shows_each_steps_times_cards_and_log(server, berth):
    train = Step("[ -e data ] || { echo '<b>no data</b>'; exit 1; }; echo trained", "prepare", gpus=2)
    run(
        berth, Pipeline({"prepare": Step(), "train": train, "evaluate": Step(after="prepare train")}), "-d", name="demo"
    )
    facts = play("pipeline", berth("dashboard").stdout.strip(), berth.folder / "data")
    assert re.fullmatch(r"(?i)Waited \d+s Ran \d+s GPUs 2 Node a Card numbers \d,\d Try 2 Job demo-train-\w+-2", facts)


def test_the_usage_page_plots_held_against_used_and_leads_from_an_alarm_to_its_job(watched, berth):
    marks = lambda compute: {"berth.dev/simulated-compute": compute, "berth.dev/simulated-memory": "20"}  # noqa: E731
    berth.apply(Job("busy", "sleep 1000", 3, marks("90")), Job("stalled", "sleep 1000", 1, marks("1")), Alarm("x"))
    eventually(lambda: berth.json("get", "alarm/x")["status"]["state"] == "Firing")
    facts = play("usage", berth("dashboard").stdout.strip())
    assert re.fullmatch(r"GPUs used 0.01 of 1 GPU memory 9 GiB of 45 GiB Power 63 W .* Cost so far \$[\d.]+", facts)

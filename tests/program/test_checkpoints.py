"""Checkpoint folders outlive their jobs, and a job goes on from one only when asked."""

import signal
from pathlib import Path

import pytest
from harness import PATIENCE, Job, Simulated, eventually

COUNT = 'cd "$BERTH_CHECKPOINT_DIR"; echo x >> runs; wc -l < runs'


def count(berth, *options, **settings):
    return berth("run", "--name", "llama", *options, "--", "sh", "-c", COUNT, **settings)


def kept(berth):
    return berth.json("checkpoint", "list")["items"]


def test_a_job_that_saves_at_its_time_limit_is_deleted_and_goes_on(server, berth):
    script = """trap 'echo x >> "$BERTH_CHECKPOINT_DIR/runs"; exit' TERM; sleep 1000 & wait"""
    berth("run", "--name", "llama", "--time", "1s", "--", "sh", "-c", script, status=143)
    folder = berth.json("get", "job/llama")["status"]["checkpoints"]
    assert "--resume" in count(berth, status=125).stderr
    assert folder in berth("delete", "job/llama").stderr
    server.kill()
    server.start()
    assert [(each["workload"], each["path"], each["bytes"]) for each in kept(berth)] == [("job/llama", folder, 2)]
    assert count(berth, "--resume").stdout == "2\n" and kept(berth) == []


def test_resume_waits_for_a_job_that_is_still_saving(server, berth):
    count(berth)
    berth("delete", "job/llama")
    save = 'while [ ! -e go ]; do sleep 0.05; done; seq 5 > "$BERTH_CHECKPOINT_DIR/runs"; exit'
    berth.detach("llama", f"trap '{save}' TERM; echo up; sleep 1000 & wait")
    berth.first_line("llama")
    berth("delete", "job/llama", "--wait=false")
    assert "still stopping" in count(berth, "--resume", status=125).stderr
    berth.folder.joinpath("go").touch()
    eventually(lambda: len(kept(berth)) == 2)
    assert count(berth, "--resume").stdout == "6\n"


def test_the_same_name_starts_anew_unless_asked_and_then_takes_the_latest(server, berth):
    assert "no kept checkpoint" in count(berth, "--resume", status=125).stderr
    for options, runs in (([], 1), (["--resume"], 2), (["--resume"], 3), ([], 1)):
        assert count(berth, *options).stdout == f"{runs}\n"
        berth("delete", "job/llama")
    berth.apply(Job("llama", COUNT, annotations={"berth.dev/resume": "true"}))
    assert berth.first_line("llama") == "2"
    berth("delete", "job/llama")
    assert "2 folders" in berth("checkpoint", "delete", "llama", status=1).stderr
    berth("checkpoint", "delete", kept(berth)[0]["path"])
    folder = Path(kept(berth)[0]["path"])
    berth("checkpoint", "delete", "job/llama")
    assert kept(berth) == [] and not folder.exists()


def test_pruning_keeps_a_model_and_removes_an_empty_folder(start_server, berth):
    start_server("--simulate", "--keep-for", "1s")
    berth.apply(Simulated("a", "T4", 1))
    folder = berth("run", "--", "sh", "-c", 'cd "$BERTH_CHECKPOINT_DIR"; echo weights > model; pwd').stdout.strip()
    berth("run", "--", "true")
    eventually(lambda: not berth.json("get", "all")["items"])
    assert list(berth.state.joinpath("checkpoints").iterdir()) == [Path(folder)]
    assert Path(folder, "model").read_text() == "weights\n"


def test_nobody_sees_resumes_or_removes_anothers_checkpoints(root, server, berth):
    owner, other = berth.as_user(61001), berth.as_user(61002)
    count(owner)
    owner("delete", "job/llama")
    (folder,) = kept(berth)
    assert kept(other) == []
    count(other, "--resume", status=125)
    berth("checkpoint", "delete", "llama", status=1)
    other("checkpoint", "delete", folder["path"], status=1)
    other.apply(Job("llama", COUNT, annotations={"berth.dev/resumed-from": folder["id"]}))
    assert other.first_line("llama") == "1" and kept(owner) == [folder | {"keptSince": kept(owner)[0]["keptSince"]}]


@pytest.mark.parametrize("ending", ["INT", "TERM", "cancel"])
def test_a_cancelled_job_keeps_its_record_its_log_and_its_checkpoints(server, berth, ending):
    script = """trap 'echo saved | tee "$BERTH_CHECKPOINT_DIR/model"; exit' INT TERM; echo up; sleep 1000 & wait"""
    run = berth.popen("run", "--name", "j", "--gpus", 4, "--", "sh", "-c", script)
    assert run.stdout.readline() == "up\n"
    if ending == "cancel":
        assert berth("cancel", "j").stdout == "job/j cancelled\n"
    else:
        run.send_signal(signal.Signals[f"SIG{ending}"])
    assert run.wait(PATIENCE) == (130 if ending == "INT" else 143)
    assert berth.state_of("j") == "Cancelled" and "Cancelled" in berth("get", "jobs").stdout
    assert berth("logs", "j").stdout == "up\nsaved\n" and berth.json("top")["runningPods"] == 0
    assert Path(berth.json("get", "job/j")["status"]["checkpoints"], "model").exists()
    berth("wait", "job/j", status=1)


def test_a_job_that_is_cancelled_while_it_waits_never_starts(server, berth):
    berth.detach("first", "sleep 1000", "--gpus", 4)
    berth.detach("second", "touch ran", "--gpus", 4)
    berth("cancel", "jobs", "second", "first")
    berth("run", "--gpus", 4, "--", "test", "!", "-e", "ran")
    assert berth.state_of("second") == "Cancelled"

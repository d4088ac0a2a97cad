"""The server is killed, the disk fills up, and the state folder is fought over."""

import os
import random
import resource
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from harness import PATIENCE, Job, Queues, Simulated, eventually, is_alive

GATED = "echo before; until [ -e go ]; do sleep 0.05; done; echo after; exit 5"


def test_a_job_runs_on_and_keeps_its_cards_and_quota(server, berth):
    berth.apply(Queues("default", 3))
    berth.detach("old", GATED, "--gpus", 2)
    berth.detach("next", "true", "--gpus", 2)
    server.kill()
    server.start()
    assert (berth.state_of("old"), berth.state_of("next")) == ("Running", "Quota")
    berth.folder.joinpath("go").touch()
    berth("wait", "job/next")
    assert berth("logs", "old").stdout == "before\nafter\n"


def test_output_and_status_from_while_the_server_was_down_are_there(server, berth):
    run = berth.popen("run", "--name", "j", "--", "sh", "-c", GATED)
    assert run.stdout.readline() == "before\n"
    server.kill()
    berth.folder.joinpath("go").touch()
    assert run.stdout.readline() == "after\n"
    eventually(lambda: any("end 5" in path.read_text() for path in berth.state.glob("pods/*.journal")))
    server.start()
    assert run.wait(PATIENCE) == 5
    assert berth.json("get", "pod/j-0")["status"]["exitCode"] == 5


def test_a_job_from_before_a_restart_can_be_ended(server, berth):
    berth.detach("j", "echo $$; exec sleep 1000")
    pid = berth.first_line("j")
    server.process.terminate()
    assert server.process.wait() == 0 and is_alive(pid)
    server.start()
    berth("delete", "job/j")
    assert not is_alive(pid)


def test_a_killed_supervisor_leaves_no_process_on_the_card(server, berth):
    berth.detach("j", "setsid sleep 1000 & echo $PPID $!; wait", "--gpus", 4)
    supervisor, stray = berth.first_line("j").split()
    os.kill(int(supervisor), signal.SIGKILL)
    berth("run", "--gpus", 4, "--", "true")
    assert berth.state_of("pod/j-0") == "Lost" and eventually(lambda: not is_alive(stray))


def test_jobs_run_on_and_start_after_the_helper_that_forks_supervisors_is_killed(server, berth):
    berth.detach("j", "cut -d' ' -f4 /proc/$PPID/stat; sleep 1000")
    os.kill(int(berth.first_line("j")), signal.SIGKILL)
    assert berth("run", "--", "echo", "hi").stdout == "hi\n" and berth.state_of("j") == "Running"


@pytest.mark.parametrize("kills", [10, pytest.param(200, marks=pytest.mark.full)])
def test_each_acknowledged_job_runs_exactly_once_through_random_kills(server, berth, kills):
    chance = random.Random(kills)
    acknowledged = set()
    for kill in range(kills):
        names = [f"j{kill}-{i}" for i in range(8)]
        # The lock fails a job that is given a card which another still has.
        script = 'flock -n "$BERTH_GPU_UUIDS" sleep 0.01 && echo $BERTH_POD >> ran'
        clients = {
            name: berth.popen("run", "-d", "--name", name, "--gpus", 1, "--", "sh", "-c", script) for name in names
        }
        if kill % 5 == 0:  # So that some get through, however slow the machine.
            clients[names[0]].wait(PATIENCE)
        time.sleep(chance.uniform(0, 0.06))
        server.kill()
        server.start()
        acknowledged |= {name for name, client in clients.items() if client.communicate()[0]}
    berth("wait", "jobs", "--all")
    stored = [job["metadata"]["name"] for job in berth.json("get", "jobs")["items"]]
    assert acknowledged and acknowledged == set(stored)
    assert sorted(berth.folder.joinpath("ran").read_text().split()) == sorted(f"{name}-0" for name in stored)


def test_a_disk_that_takes_no_more_refuses_work_and_loses_none(server, berth):
    berth.detach("old", GATED)
    berth.first_line("old")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    assert "nothing was stored" in berth.apply(Job("refused"), status=1).stderr
    berth.folder.joinpath("go").touch()
    assert berth("get", "jobs", "-o", "name").stdout == "job/old\n"
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    berth("wait", "job/old", "--for=condition=Failed")
    assert berth.json("get", "pod/old-0")["status"]["exitCode"] == 5


def test_a_write_that_fails_on_a_disk_with_room_is_refused_with_its_cause(server, berth):
    server.kill()
    with closing(sqlite3.connect(berth.state / "berth.db")) as store:
        for write, row in (("INSERT", "NEW.name = 'refused'"), ("DELETE", "OLD.name = 'kept'")):
            fault = "BEGIN SELECT RAISE(ABORT, 'bad sector'); END"
            store.execute(f"CREATE TRIGGER on_{write} BEFORE {write} ON objects WHEN {row} {fault}")
    server.start()
    berth("run", "--name", "kept", "--", "true")
    untouched = berth.state.joinpath("reserve").stat().st_mtime_ns
    said = berth.apply(Job("refused"), status=1).stderr
    assert "nothing was stored" in said and "bad sector" in said
    assert berth.state.joinpath("reserve").stat().st_mtime_ns == untouched
    assert "bad sector" in berth("delete", "job/kept", status=1).stderr
    assert berth("run", "--", "echo", "unharmed").stdout == "unharmed\n"
    server.kill()
    with closing(sqlite3.connect(berth.state / "berth.db")) as store:
        store.execute("DROP TRIGGER on_DELETE")
    server.start()
    assert berth.state_of("kept") == "Complete"


def test_a_pod_whose_files_are_removed_never_runs_twice(server, berth):
    berth.detach("live", "echo $$ >> live; " + GATED, "--gpus", 2)
    berth.detach("ends", "echo $$ >> ends; echo up; until [ -e end ]; do sleep 0.05; done")
    berth.first_line("live"), berth.first_line("ends")
    server.kill()
    berth.folder.joinpath("end").touch()
    eventually(lambda: any("end 0" in path.read_text() for path in berth.state.glob("pods/*.journal")))
    for path in berth.state.glob("pods/*"):
        path.unlink()
    server.start()
    assert (berth.state_of("live"), berth.state_of("pod/ends-0")) == ("Running", "Lost")
    assert berth("logs", "live").stdout == "before\n" and "removed" in berth("logs", "ends", status=1).stderr
    berth.folder.joinpath("go").touch()
    berth("wait", "job/live", "--for=condition=Failed")
    assert berth.json("get", "pod/live-0")["status"]["exitCode"] == 5
    assert [len(berth.folder.joinpath(name).read_text().split()) for name in ("live", "ends")] == [1, 1]


@pytest.mark.parametrize("files", ["lock", "berth.sock", "berth.db", "berth.db-wal", "[bl]*[kbml]"])
def test_a_file_that_is_removed_under_a_live_server_is_put_back(server, berth, files):
    berth.detach("before", "sleep 1000")
    for path in list(berth.state.glob(files)):
        path.unlink()
    eventually(lambda: "is put back" in server.log.read_text() and berth("top", status=None).returncode == 0)
    assert "is using" in berth("serve", "--simulate", status=1).stderr
    berth.detach("after", "sleep 1000")
    server.kill()
    server.start()
    assert (berth.state_of("before"), berth.state_of("after")) == ("Running", "Running")


def test_the_removal_of_the_bills_under_a_live_server_is_logged(server, berth):
    berth.state.joinpath("usage.db").unlink()
    assert eventually(lambda: "usage.db was removed" in server.log.read_text())


@pytest.mark.parametrize("stored", [False, True])
def test_run_carries_on_when_the_server_dies_before_it_answers(server, berth, stored):
    # The client talks to a relay, which passes its request on or not, and then hangs up.
    relay = berth.as_user(None, state=berth.folder / "relay")
    relay.state.mkdir()
    with closing(socket.socket(socket.AF_UNIX)) as listener, closing(socket.socket(socket.AF_UNIX)) as upstream:
        listener.bind(str(relay.state / "berth.sock"))
        listener.listen()
        run = relay.popen("run", "--", "sh", "-c", "echo once | tee -a ran", stdin=subprocess.DEVNULL)
        with listener.accept()[0] as client:
            request = client.recv(1 << 20)
            if stored:
                upstream.connect(str(berth.state / "berth.sock"))
                upstream.sendall(request)
                assert b"uid" in upstream.recv(1 << 20)
            relay.state.joinpath("berth.sock").unlink()
            relay.state.joinpath("berth.sock").symlink_to(berth.state / "berth.sock")
    assert run.communicate(timeout=PATIENCE)[0] == "once\n" and run.returncode == 0
    assert len(berth.json("get", "jobs")["items"]) == 1 and berth.folder.joinpath("ran").read_text() == "once\n"


def test_at_a_shutdown_jobs_save_before_the_server_stops_and_then_go_on(start_server, berth):
    systemctl = berth.folder / "systemctl"
    systemctl.write_text(f"#!/bin/sh\n[ -e {berth.folder}/down ] && echo stopping && exit 1; echo running\n")
    systemctl.chmod(0o755)
    server = start_server("--simulate", env={"PATH": f"{berth.folder}:{berth.env['PATH']}"})
    berth.apply(Simulated("a", "T4", 1))
    script = "[ -e saved ] && exit; trap 'sleep 0.5; touch saved; exit 1' TERM; echo up; sleep 1000 & wait"
    berth.detach("saves", script, "--gpus", 1)
    berth.detach("waits", "touch started", "--gpus", 1)
    berth.first_line("saves")
    berth.folder.joinpath("down").touch()
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0
    assert berth.folder.joinpath("saved").exists() and not berth.folder.joinpath("started").exists()
    berth.folder.joinpath("down").unlink()
    server.start()
    berth("wait", "job/saves", "job/waits")


def test_a_second_server_is_refused(server, berth):
    assert f"a berth server (pid {server.process.pid})" in berth("serve", "--simulate", status=1).stderr
    berth("run", "--", "true")


@pytest.mark.parametrize(
    ("change", "says"), [("PRAGMA user_version = 2", "has format 2"), ("PRAGMA application_id = 7", "not berth's")]
)
def test_a_database_of_another_format_is_left_untouched(server, berth, change, says):
    server.process.terminate()
    server.process.wait()
    path = berth.state / "berth.db"
    original = path.read_bytes()
    with closing(sqlite3.connect(path)) as database:
        database.execute(change)
    changed = path.read_bytes()
    assert says in berth("serve", "--simulate", status=1).stderr and path.read_bytes() == changed
    path.write_bytes(original)


def test_old_jobs_go_with_their_logs(start_server, berth):
    start_server("--simulate", "--keep-count", 2)
    berth.apply(Simulated("a", "T4", 1))
    for name in "abc":
        berth("run", "--name", name, "--", "echo", name)
    eventually(lambda: berth("get", "jobs", "-o", "name").stdout == "job/b\njob/c\n")
    eventually(lambda: len(list(berth.state.glob("pods/*.log"))) == 2)
    assert berth("logs", "b").stdout == "b\n"


def test_the_state_folder_may_be_deep_but_not_open_to_others(start_server, berth):
    deep = berth.as_user(None, state=Path(berth.folder, *["long-name"] * 20))
    start_server(client=deep)
    assert deep("run", "--", "echo", "hi").stdout == "hi\n"
    berth.state.mkdir()
    berth.state.chmod(0o777)
    assert "others can write" in berth("serve", status=1).stderr

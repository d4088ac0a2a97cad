"""The disk of the state folder is small, fills up for a moment, or stays full."""

import subprocess

import pytest
from harness import PATIENCE, Job, eventually

GATED = "echo before; until [ -e go ]; do sleep 0.05; done; "


@pytest.fixture
def disk(root, berth):
    berth.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m,mode=755", "berth", berth.state], check=True)
    yield berth.state
    subprocess.run(["umount", "--lazy", berth.state], check=True)


def fill(disk):
    subprocess.run(
        ["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k", "oflag=append", "conv=notrunc"], capture_output=True
    )


def test_a_flood_of_output_does_not_fill_a_small_disk(disk, server, berth):
    berth.detach("flood", "yes | head -c 100000000; echo last; touch flooded; sleep 1000")
    eventually(berth.folder.joinpath("flooded").exists)
    assert berth("run", "--", "echo", "unharmed").stdout == "unharmed\n"
    eventually(lambda: berth("logs", "flood", "--tail", 1).stdout == "last\n")


@pytest.mark.parametrize(("lines", "lost"), [(100_000, False), (3_000_000, True)])
def test_output_waits_in_memory_while_the_disk_is_full_and_a_gap_is_marked(disk, server, berth, lines, lost):
    script = GATED + f"seq {lines}; touch wrote; until [ -e end ]; do sleep 0.05; done; echo after"
    with open(berth.folder / "out", "w") as out:
        run = berth.popen("run", "--name", "j", "--", "sh", "-c", script, stdout=out)
    berth.first_line("j")
    fill(disk)
    berth.folder.joinpath("go").touch()
    eventually(berth.folder.joinpath("wrote").exists)
    disk.joinpath("filler").unlink()
    eventually(lambda: berth.folder.joinpath("out").stat().st_size > min(lines * 5, 15 << 20))
    berth.folder.joinpath("end").touch()
    said = run.communicate(timeout=PATIENCE)[1]
    seen = berth.folder.joinpath("out").read_text()
    assert (run.returncode, "are lost here" in said, seen.count("\n") < lines + 2) == (125 * lost, lost, lost)
    assert ("are lost here" in berth("logs", "j").stderr) == lost


def test_output_that_is_lost_at_a_jobs_end_is_marked_too(disk, server, berth):
    run = berth.popen("run", "--name", "j", "--", "sh", "-c", GATED + "seq 100000")
    berth.first_line("j")
    fill(disk)
    berth.folder.joinpath("go").touch()
    said = run.communicate(timeout=PATIENCE)[1]
    assert run.returncode == 125 and "are lost here" in said and "are lost here" in berth("logs", "j").stderr


def test_on_a_disk_that_stays_full_jobs_end_the_server_restarts_and_delete_frees_room(disk, server, berth):
    berth.detach("large", "head -c 15000000 /dev/zero")
    berth.detach("saver", 'head -c 10000000 /dev/zero > "$BERTH_CHECKPOINT_DIR/model"')
    berth("wait", "job/large", "job/saver")
    berth.detach("old", GATED + "exit 5", "--gpus", 4)
    berth.detach("next", "true", "--gpus", 4)
    berth.first_line("old")
    eventually(lambda: disk.joinpath("berth.db-wal").stat().st_size == 0)
    fill(disk)
    assert "disk is full" in berth.apply(Job("refused"), status=1).stderr
    berth.folder.joinpath("go").touch()
    berth("wait", "job/old", "--for=condition=Failed")
    assert berth.json("get", "pod/old-0")["status"]["exitCode"] == 5 and berth.state_of("next") == "DiskFull"
    for command in (["get", "jobs"], ["top"], ["why", "old"]):
        assert f"the disk is full under {disk}" in berth(*command).stderr
    server.process.terminate()
    server.process.wait()
    fill(disk)
    server.start()
    for command in (["delete", "job/saver"], ["delete", "job/old"], ["checkpoint", "delete", "saver"]):
        fill(disk)
        berth(*command)
    berth("delete", "job/large")
    berth("wait", "job/next")
    assert berth("get", "jobs").stderr == ""


def test_each_delete_takes_little_of_the_reserve_while_the_disk_keeps_filling(disk, server, berth):
    names = [f"j{i}" for i in range(6)]
    for name in names:
        berth("run", "--name", name, "--", "true")
    eventually(lambda: disk.joinpath("berth.db-wal").stat().st_size == 0)
    for name in names:
        fill(disk)
        berth("delete", f"job/{name}")
    assert berth.json("get", "jobs")["items"] == []

"""Sweeps on one server: large ones, and the files and options that make them."""

import collections
from pathlib import Path

import pytest
import sanitizers
from harness import PATIENCE, eventually

INDEX = "$JOB_COMPLETION_INDEX"


@pytest.mark.full
def test_a_sweep_of_10000_runs_each_index_once_through_kills_and_has_few_pods_at_a_time(server, berth):
    ran = berth.folder / "ran"
    ran.touch()
    berth.detach("s", f"echo {INDEX} >> ran", "--array", "0-9999%4", "--gpus", 1)

    def resident_after(count):
        eventually(lambda: len(ran.read_text().split()) >= count, 5 * PATIENCE)
        return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * 4096

    for count in (100, 500, 1000):
        resident_after(count)
        assert berth.json("get", "s")["status"]["active"] <= 4
        server.kill()
        server.start()
    early = resident_after(2000)
    growth = resident_after(10_000) - early
    assert growth < 8000 * 2048 or sanitizers.OPTIONS  # They hold on to freed memory.
    berth("wait", "s")
    assert collections.Counter(ran.read_text().split()) == {str(index): 1 for index in range(10_000)}


def test_a_follower_prints_every_index_of_a_quick_sweep(server, berth):
    done = berth("run", "--array", "1-600:2%8", "--", "sh", "-c", f"echo {INDEX}")
    assert sorted(done.stdout.splitlines()) == sorted(f"[index {index}] {index}" for index in range(1, 600, 2))


def test_each_index_has_its_own_retries_time_limit_and_checkpoints(server, berth):
    script = f"cd $BERTH_CHECKPOINT_DIR; ls; [ -e try ] || {{ touch try; exit 1; }}; [ {INDEX} = 0 ] || sleep 1000"
    done = berth("run", "--array", "0,1", "--retries", 1, "--time", "1s", "--", "sh", "-c", script, status=143)
    assert sorted(done.stdout.splitlines()) == ["[index 0] try", "[index 1] try"]
    assert "1 of its 2 indexes failed: 1" in done.stderr


@pytest.mark.parametrize(
    "saved",
    [
        "a 1\n'é b' 2",
        "a 1\r\n'é b' 2\r\n".encode("utf-8-sig"),
        "a\t1\r\n\r\n'é b' 2\r\n".encode("utf-16"),
        "a 1\r'é b' 2\r",
        '# trials\n a 1 # the first\n"é b" \\2\n',
    ],
    ids=["plain", "Notepad", "PowerShell", "CR", "comments"],
)
def test_a_file_of_arguments_as_people_save_it(server, berth, saved):
    berth.folder.joinpath("f").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    done = berth("run", "--args-file", "f", "--array", "%1", "--", "printf", "<%s>")
    assert done.stdout == "[index 0] <a><1>\n[index 1] <é b><2>\n"


@pytest.mark.parametrize(
    ("options", "text", "says"),
    [
        (["--array", "9-3"], b"", "write it as 0-39"),
        (["--array", "0-9%0"], b"", "write it as 0-39"),
        (["--array", "0-999999"], b"", "100000 indexes at most"),
        (["--array", "0-3", "--nodes", 2], b"", "does not go with --nodes"),
        (["--args-file", "f"], b"\n# none\n", "no line of arguments"),
        (["--args-file", "f"], b"a\nit's\n", "f:2: its quote ' is not closed"),
        (["--args-file", "f"], b"caf\xe9\n", "f:1: this is not text in UTF-8"),
        (["--args-file", "f"], b"--lr 0.1\n" * 30_000, "over 200 KiB"),
        (["--args-file", "f", "--array", "0-2"], b"a\nb\n", "its indexes are 0-1"),
        (["--output", "%a.txt"], b"", "goes with --array"),
    ],
    ids=range(10),
)
def test_a_wrong_sweep_is_refused_and_leaves_nothing(server, berth, options, text, says):
    berth.folder.joinpath("f").write_bytes(text)
    assert says in berth("run", *options, "--", "true", status=125).stderr
    assert berth.json("get", "jobs")["items"] == []

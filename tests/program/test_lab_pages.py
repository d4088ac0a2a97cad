"""The page for a lab and the table for Slurm's users, run as printed."""

import os
import re
import subprocess

import pytest
from harness import PATIENCE, ROOT, Simulated, eventually
from sites import Terminal

RESEARCHER = 61001
# train.py runs on, and trial.py fails once, at index 2.
PYTHON = """#!/bin/sh
[ "$1" != train.py ] || exec sleep 1000
[ "$JOB_COMPLETION_INDEX" != 2 -o -e failed ] || { touch failed; exit 1; }
"""


@pytest.fixture
def code(berth, start_server):
    """A folder of code beside a server, with `berth` and `python` on the PATH."""
    folder, tools = berth.folder / "code", berth.folder / "tools"
    for path, text in {folder / "job.sh": "#!/bin/sh\nexec sleep 1000\n", tools / "python": PYTHON}.items():
        path.parent.mkdir()
        path.write_text(text)
        path.chmod(0o755)
    (tools / "berth").symlink_to(berth.program)
    berth.env["PATH"] = f"{tools}:{berth.env['PATH']}"
    start_server("--simulate")
    return folder


def type_in(client, line, folder):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    settings = client.settings(env={"USER": "root"}, cwd=folder)
    return subprocess.run(line, shell=True, timeout=PATIENCE, **streams, **settings)


def test_a_lab_is_set_up_by_root_and_used_by_a_researcher(root, berth, code):
    page = ROOT.joinpath("docs/lab.md").read_text()
    berth.apply(Simulated("lab", "L40S", 4))
    (code / "lab.yaml").write_text(re.search(r"^```yaml\n(.*?)^```", page, re.M | re.S)[1])
    os.chown(code, RESEARCHER, RESEARCHER)
    researcher = berth.as_user(RESEARCHER)
    blocks = "".join(re.findall(r"^```(?:sh|console)\n(.*?)^```", page, re.M | re.S))
    steps = re.findall(r"^(?:\$ )?(sudo )?(berth .*)\n((?:(?!\$ |sudo |berth ).*\n)*)", blocks, re.M)
    assert steps[0][1] == "berth serve &"
    for sudo, line, shown in steps[1:]:
        if " -it " in line:
            shell = Terminal(researcher, *line.split()[1:])
            eventually(shell.is_raw)
            shell.type("nvidia-smi -L; exit\n")
            shell.shows("GPU 0: NVIDIA L40S")
            assert shell.process.wait(PATIENCE) == 0
            continue
        done = type_in(berth if sudo else researcher, line.replace("/srv/backups", ".."), code)
        assert done.returncode == (" failed" in shown) and shown in done.stdout, f"{line}: {done.stdout}"
    assert [berth.state_of(name) for name in ("train", "sweep-rerun-1")] == ["Running", "Complete"]


def test_each_row_for_slurms_users_runs(berth, code):
    berth("apply", "-f", ROOT / "examples/fleet.yaml")
    rows = re.findall(r"^\| `.* \| `(berth .*)` \|$", ROOT.joinpath("docs/slurm.md").read_text(), re.M)
    for line in rows:
        done = type_in(berth, line, code)
        assert done.returncode == 0, f"{line}: {done.stdout}"
    states = {name: berth.state_of(name) for name in ("prepare", "train", "train-rerun-1")}
    assert states == {"prepare": "Running", "train": "Cancelled", "train-rerun-1": "Running"}

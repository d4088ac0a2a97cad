"""What `make run` starts, and `simulate` on the examples."""

import os
import re
import signal
import subprocess

from harness import PATIENCE, ROOT
from web import Visitor


def test_without_a_gpu_it_shows_a_simulated_fleet_and_leaves_nothing_behind(berth):
    tools = berth.folder / "tools"
    tools.mkdir()
    (tools / "nvidia-smi").symlink_to("/bin/false")
    settings = berth.settings(
        env={"PATH": f"{tools}:{berth.env['PATH']}"}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    # A shell has what it starts in the background ignore Ctrl-C, and the script would inherit that.
    command = ["env", "--default-signal=INT", ROOT / "scripts/start.sh"]
    start = subprocess.Popen(command, start_new_session=True, **settings)
    shown = ""
    try:
        while "Ctrl-C stops" not in shown and (line := start.stdout.readline()):
            shown += line
        assert "no NVIDIA GPU" in shown and "Waiting for quota" in shown
        assert Visitor(re.search(r"http://\S+#ticket=\w+", shown)[0])("GET", "nodes")["simulated"]
        assert berth.first_line("pod/serve-0").startswith("serving with 12288 MiB")
    finally:
        os.killpg(start.pid, signal.SIGINT)
    assert "leaving 0 pods running" in start.communicate(timeout=PATIENCE)[0]


def test_fill_writes_a_row_for_each_job(berth):
    trace = ["--nodes", ROOT / "examples/trace/nodes.csv", "--jobs", ROOT / "examples/trace/jobs.csv"]
    summary = berth.json("simulate", "--fill", *trace, "--placements", "placed.csv")
    rows = berth.folder.joinpath("placed.csv").read_text().splitlines()
    assert (summary["placed"], summary["allocatedGpus"], len(rows)) == (7, 8, 9)
    assert rows[0] == "name,node,gpus" and "train-a,big,0|1|2|3" in rows and "train-c,," in rows


def test_fill_reads_a_data_frames_numbers_but_takes_no_total_for_a_node(berth):
    nodes = "SN;CPU_MILLI;MEMORY_MIB;GPU;MODEL\r\nbig;9.6E+04;786432.0;8.0;A100\r\n"
    trace = ["simulate", "--fill", "--nodes", "-", "--jobs", ROOT / "examples/trace/jobs.csv"]
    assert berth.json(*trace, input=nodes)["gpus"] == 8
    assert "model is missing" in berth(*trace, input=nodes + "Total;96000;786432;8;\r\n", status=1).stderr
    assert "whole number" in berth(*trace, input=nodes.replace("786432.0", "786.000"), status=1).stderr


def test_fill_points_at_a_bad_cell_and_writes_nothing(berth):
    berth.folder.joinpath("jobs.csv").write_text("name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1,1,two,1000\n")
    trace = ["--nodes", ROOT / "examples/trace/nodes.csv", "--jobs", "jobs.csv", "--placements", "placed.csv"]
    assert berth("simulate", "--fill", *trace, status=1).stderr.startswith("jobs.csv:2:7: error: num_gpu")
    assert not berth.folder.joinpath("placed.csv").exists()

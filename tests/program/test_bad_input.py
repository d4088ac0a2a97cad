"""Bad input gets its place, its cause and its mend, and loses nothing."""

import json
import re
import socket
import struct

import pytest
from harness import GPU, ROOT, Container, Deployment, Job, Kueue, Object, Pod, Queues, Simulated, as_text


def limits(**amounts):
    return Pod("p", containers=[Container(resources={"limits": amounts})])


@pytest.mark.parametrize(
    ("manifest", "at", "level", "says"),
    [
        (Job("j", paralelism=2), "paralelism", "error", 'did you mean "parallelism"'),
        (Job("j", parallelism="many"), "many", "error", "whole number"),
        (Job("j", parallelism=10**9), "1000000000", "error", "the limit is 100000"),
        (Job("j", completionMode="indexed"), "indexed", "error", 'did you mean "Indexed"'),
        (Deployment("d", replicas=-1), "-1", "error", "the least is 0"),
        (Simulated("a", "H100-80G", 8), "H100-80G", "error", 'did you mean "H100-80GB"'),
        (Simulated("a", "T4", 65), "65", "error", "the limit is 64"),
        (Simulated("a", "T4", 2, topology="GPU0 X"), "GPU0", "error", "topology has 1 GPU and the node has 2"),
        (Simulated("a", "T4", 2, topology="GPU0 X PIX\nGPU1 SYS X"), "'GPU0", "error", "PIX in one row and SYS"),
        (limits(memory="4GB"), "4GB", "error", "did you mean 4Gi"),
        (limits(memory="512m"), "512m", "warning", "512M or 512Mi"),
        (limits(memory="1.1Gi"), "1.1Gi", "warning", "not a whole number of bytes"),
        (limits(memory=16), "16", "warning", "means 16 bytes"),
        (Pod("p", containers=[Container(resources={GPU: 7})]), "7", "error", "move it under limits"),
        (Simulated("a", "A100", 8), "A100", "error", "A100-40GB, A100-80GB"),
        ("topology: |\n      GPU0\n  GPU0 X", "GPU0 X", "error", "|2"),
        (limits(gpus=7), "7", "error", f'did you mean "{GPU}"'),
        (limits(**{GPU: 0.5}), "0.5", "error", "gpu-fraction"),
        (Pod("Big_Name"), "Big_Name", "error", "lower-case"),
        (Pod("p", annotations={"berth.dev/gpu-fraction": "25%"}), "25%", "error", "from 0.001 to 1"),
        (Pod("p", annotations={"berth.dev/gpu-memory": "4000"}), "'4000", "error", "give it a unit"),
        (Pod("p", annotations={"kueue.x-k8s.io/queue-name": "qq"}), "qq", "warning", "move it under labels"),
        (Pod("p", annotations={"gpu-memory": "4Gi"}), "4Gi", "error", 'did you mean "berth.dev/gpu-memory"'),
        (Pod("p", annotations={"berth.example/gang": "yes"}), "'yes", "warning", 'did you mean "berth.dev/gang"'),
        (Pod("p", resources={"limits": {GPU: 7}}), "7", "warning", "indent resources under a container"),
        (Pod("p", containers=[Container(command=["\u201cecho\u201d"])]), '"', "warning", "curly quotes"),
        (Pod("p", shinyNewField=1), "shiny", "warning", "it is ignored"),
        (Object("batch/v1", "Jbo", "j"), "Jbo", "error", 'did you mean "Job"'),
        (Object("kueue.x-k8s.io/v1", "LocalQueue", "q"), "kueue", "error", "v1beta2"),
        (Queues("q", 1, cohortName="org", cohort="other"), "other", "error", "cohort and cohortName differ"),
        (Queues("q", 1, fairSharing={"weight": -2}), "-2", "error", "negative"),
        (
            Queues("q", 1, preemption={"borrowWithinCohort": {"policy": "LowerPriority"}}),
            "LowerP",
            "error",
            "needs reclaim",
        ),
        (
            Queues("q", 1, flavorFungibility={"preference": "PreemptionOverBorrowing"}),
            "PreemptionO",
            "error",
            "needs TryNext",
        ),
        (Queues("q", "-1"), "'-1", "error", "negative"),
        (Kueue("LocalQueue", "q", {"clusterQueue": "nowhere"}), "nowhere", "warning", "does not exist"),
        ("kind: Pod\n\tname: x", "\t", "error", "not tabs"),
        ("just words", "just", "error", "starts with apiVersion and kind"),
    ],
)
def test_check_gives_the_place_the_cause_and_the_mend(berth, manifest, at, level, says):
    output = berth.check(manifest, status=1 if level == "error" else 0)
    (finding,) = [line for line in output.splitlines() if says in line]
    line, column = map(int, re.match(rf"<stdin>:(\d+):(\d+): {level}: .+; .+", finding).groups())
    assert as_text([manifest]).splitlines()[line - 1][column - 1 :].startswith(at)


def test_the_examples_are_clean(berth):
    values = ROOT / "examples/values/sharing.yaml"
    assert berth.json("check", "-f", ROOT / "examples", "--values", values) == {"findings": []}


def test_apply_stores_all_of_its_files_or_none(server, berth):
    berth.folder.joinpath("good.yaml").write_text(as_text([Queues("q", 1), Job("good")]))
    berth.folder.joinpath("bad.yaml").write_text(as_text([Job("bad", paralelism=2)]))
    refusal = berth("apply", "-f", "good.yaml", "-f", "bad.yaml", status=1).stderr
    assert re.search(r"^bad.yaml:\d+:\d+: error", refusal, re.M) and "nothing was stored" in refusal
    berth("apply", "-f", "good.yaml", "-f", "missing.yaml", status=1)
    assert berth.json("get", "jobs,clusterqueues,flavors")["items"] == []


def test_a_label_that_should_be_an_annotation_is_pointed_out(server, berth):
    berth.apply(Queues("q", 1))
    assert berth("label", "localqueue/q", "team=a", "network=b").stderr == ""
    assert "move it under annotations" in berth("label", "localqueue/q", "berth.dev/idle-after=2h").stderr


def test_the_way_to_start_a_stopped_simulation_keeps_it_one(server, berth):
    server.kill()
    assert f"`berth serve --simulate --state {berth.state}`" in berth("top", status=1).stderr


def test_other_kinds_are_listed_and_skipped(server, berth):
    done = berth.apply(Object("v1", "Service", "web"), Object("example.com/v1", "Job", "v"), Job("j"))
    assert done.stdout == "job/j created\n" and "Service/web, Job/v" in done.stderr


def test_limits_are_refused_and_the_server_goes_on(server, berth):
    laughs = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(50))
    fat = {"note": "x" * 1_000_000}
    for manifests, says in [
        (["[" * 100_000], "100 levels"),
        ([laughs], "aliases expand"),
        ([Deployment(f"d{i}", replicas=100_000) for i in range(3)], "250000 pods"),
        ([Deployment("d", replicas=1000, annotations=fat)], "512 MiB of pods"),
        ([Simulated(f"n{i}", "T4", 1, replicas=15_000) for i in range(2)], "20000 nodes"),
        ([Pod("p", annotations={"note": "x" * 3_000_000})], "2 MiB"),
    ]:
        assert says in berth.apply(*manifests, status=1).stderr
    assert "limit of 64 MiB" in berth("apply", "-f", "/dev/zero", status=1).stderr
    assert berth.json("get", "all")["items"] == []


OF_A_STEP = Job("j")
OF_A_STEP["metadata"]["ownerReferences"] = [{"kind": "PipelineStep", "name": "s", "uid": "u", "controller": True}]


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"{",
        b"[]",
        b'{"op":"apply","files":7}',
        b'{"op":"exec"}',
        b'{"op":"submit","job":{"kind":"Job"}}',
        json.dumps({"op": "submit", "namespace": "default", "job": OF_A_STEP}).encode(),
    ],
)
def test_a_malformed_request_gets_an_answer(server, berth, payload):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(berth.state / "berth.sock"))
        connection.sendall(struct.pack("I", len(payload)) + payload)
        assert connection.recv(1000)[4:5] == b"{"


def test_an_oversized_request_is_cut_off_and_a_stalled_one_holds_nobody_up(server, berth):
    with socket.socket(socket.AF_UNIX) as oversized, socket.socket(socket.AF_UNIX) as stalled:
        for connection, length in ((oversized, 1 << 30), (stalled, 100)):
            connection.connect(str(berth.state / "berth.sock"))
            connection.sendall(struct.pack("I", length))
        assert oversized.recv(1) == b""
        berth("run", "--", "true")


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        (["aply"], 2, 'did you mean "apply"'),
        (["get"], 2, "say which objects"),
        (["get", "jbos"], 2, 'did you mean "jobs"'),
        (["get", "jobs", "--ouput", "json"], 2, 'did you mean "--output"'),
        (["get", "jobs", "-o", "xml"], 2, "wide, json, yaml"),
        (["delete", "jobs"], 2, "--all"),
        (["delete", "jobs", "--all=0"], 2, "give names"),
        (["delete", "jobs", "--all=no"], 2, "use true or false"),
        (["delete", "-f", "x.yaml", "-l", "a=b"], 2, "-l does not go with -f"),
        (["plan", "--live", "queues.yaml"], 2, "name the files with -f"),
        (["get", "shapes", "-l", "a=b"], 2, "choose shapes by words"),
        (["dashboard", "--shared", "--token"], 2, "leave --token out"),
        (["run", "-o", "json", "--", "true"], 125, "name go with --detach"),
        (["pipeline", "run", "train.py"], 1, "kfp dsl compile --py train.py"),
        (["get", "jobs"], 1, "no server is running"),
        (["run", "--gpus", "2"], 125, "give the command"),
        (["run", "--gpus", "0.5", "--", "true"], 125, "--gpu-fraction"),
        (["run", "--time", "90", "--", "true"], 125, "90s"),
        (["run", "--", "true"], 125, "no server is running"),
    ],
)
def test_wrong_calls(berth, words, status, says):
    assert says in berth(*words, status=status).stderr


def test_help_shows_examples(berth):
    commands = re.findall(r"^  (\w+)   ", berth("--help").stdout, re.M)
    assert {"serve", "version"} <= set(commands)
    for command in commands:
        assert re.search(r"Examples:\n  .*berth", berth(command, "--help").stdout)

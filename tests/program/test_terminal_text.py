"""No text of a user's controls a reader's terminal, or forges a line."""

import csv
import json
import re

import pytest
import yaml
from harness import Container, Job, Object, Pod

EVIL = "x\x1b[2J\x9b\u202e\nFORGED"
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]|^FORGED", re.M)
IN = {"key": EVIL, "operator": "In", "values": [EVIL]}
REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [IN]}]}}
OBJECTS = {
    "selector": Pod("p", nodeSelector={EVIL: EVIL}),
    "affinity": Pod("p", affinity={"nodeAffinity": REQUIRED}),
    "resource": Pod("p", containers=[Container(resources={"limits": {f"example.com/{EVIL}": 1}})]),
    "toleration": Pod("p", "sleep 1000", 1, tolerations=[{"key": EVIL, "value": EVIL}]),
    "command": Pod("p", f"sleep 1000 # {EVIL}", 1, annotations={"note": EVIL}),
    "program": Pod("p", containers=[{"name": "c", "command": [EVIL], "image": EVIL}]),
    "node": Pod("p", nodeName=EVIL),
    "class": Pod("p", priorityClassName=EVIL),
    "kind": Object("example.com/v1", EVIL, "p"),
    "field": Job("p", **{EVIL: 1}),
}


@pytest.mark.parametrize("where", OBJECTS)
def test_every_command_shows_it_as_text(server, berth, where):
    berth.folder.joinpath("p.json").write_text(json.dumps(OBJECTS[where]))
    shown = ""
    for command in (
        *(f"{verb} -f p.json" for verb in ("check", "plan", "apply")),
        *("why p", "describe all", "get all -o wide", "top", "export history", "wait pod/p --timeout 0"),
    ):
        done = berth(*command.split(), status=None)
        assert not UNSAFE.search(done.stdout + done.stderr), command
        shown += done.stdout + done.stderr
    assert ("FORGED" in shown or where == "affinity") and not UNSAFE.search(server.log.read_text())


def test_json_and_yaml_escape_it_and_lose_nothing(server, berth):
    notes = {"a": EVIL, "b": "plain \u202e é 漢", "c": "two\nlines \u202e\n"}
    berth.apply(Pod("p", "sleep 1000", annotations=notes, tolerations=[{"key": EVIL, "operator": "Exists"}]))
    for form, read in (("json", json.loads), ("yaml", yaml.safe_load)):
        text = berth("get", "pod/p", "-o", form).stdout
        assert not UNSAFE.search(text) and notes.items() <= read(text)["metadata"]["annotations"].items()
    assert len(list(csv.reader(berth("export", "history").stdout.splitlines()))) == 2

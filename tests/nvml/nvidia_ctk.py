#!/usr/bin/python3
"""A stand-in for `nvidia-ctk cdi generate`, from the state of the stand-in NVML. Its spec gives a container the MPS
control program, nvidia-smi.sh, and for each of its devices a file that says what that script is to print.
Like version 1.19, it writes CDI 0.7.0, and leaves out the device files that it does not find."""

import argparse
import json
import math
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("command", nargs=2, choices=["cdi", "generate"])
parser.add_argument("--vendor", default="nvidia.com")
parser.add_argument("--class", default="gpu", dest="kind")
parser.add_argument("--device-name-strategy", choices=["uuid"], required=True)
parser.add_argument("--format", choices=["json"], required=True)
parser.add_argument("--driver-root", default="/", type=Path)
parser.add_argument("--dev-root")
parser.add_argument("--device-id", action="append")
options = parser.parse_args()
state = Path(__file__).parents[1] / "lib64/stand-in"


def rows(path):
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def mount(host, inside):
    return {"hostPath": str(host), "containerPath": inside, "options": ["ro", "bind"]}


def device(uuid, *lines):
    listing = state / f"listing-{uuid}"
    text = "".join(f"{line}\n" for line in lines)
    if not listing.exists() or listing.read_text() != text:
        listing.unlink(missing_ok=True)  # A running container keeps the one that it has.
        listing.write_text(text)
    return {"name": uuid, "containerEdits": {"mounts": [mount(listing, f"/run/gpus/{uuid}")], "additionalGids": [44]}}


if (state / "slow").exists():
    time.sleep(int((state / "slow").read_text()) / 1000)
devices = []
for index in range(int((state / "count").read_text())):
    card = state / str(index)
    if (card / "lost").exists():
        if options.device_id:
            continue
        raise SystemExit(f"error getting device handle for index {index}: GPU is lost")
    uuid = (card / "uuid").read_text()
    heading = f"GPU 0: {(card / 'name').read_text()} (UUID: {uuid})"
    if not (card / "minor").exists():  # WSL2
        devices = [device("all", heading)]
    elif rows(card / "mig") != [["1"]]:
        devices.append(device(uuid, heading))
    profiles = {row[1]: row for row in rows(card / "profiles")}
    for number, profile, _, _ in rows(card / "instances"):
        gibibytes = math.ceil(int((card / "mib").read_text()) / 1024) * int(profiles[profile][5]) // 8
        name, mig = f"{profiles[profile][2]}g.{gibibytes}gb", f"MIG-{uuid[4:]}-{number}"
        devices.append(device(mig, heading, f"  MIG {name:11} Device  0: (UUID: {mig})"))
if (state / "omit").exists():  # As if it had been removed just then.
    (state / "omit").unlink()
    devices.pop()
if not devices:
    raise SystemExit("invalid spec, no devices")

tools = [
    mount(Path(__file__).with_name("nvidia-smi.sh"), "/usr/bin/nvidia-smi"),
    mount(Path(__file__).with_name("nvidia-cuda-mps-control"), "/usr/bin/nvidia-cuda-mps-control"),
]
spec = {"cdiVersion": "0.7.0", "kind": f"{options.vendor}/{options.kind}", "devices": devices}
print(json.dumps(spec | {"containerEdits": {"mounts": tools}}))

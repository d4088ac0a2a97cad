#!/usr/bin/python3
"""A stand-in for the host's nvidia-smi, from the state of the stand-in NVML: --query-gpu and --gpu-reset."""

import argparse
import fcntl
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--query-gpu")
parser.add_argument("--format", choices=["csv,noheader,nounits"])
parser.add_argument("--gpu-reset", action="store_true")
parser.add_argument("-i")
options = parser.parse_args()
state = Path(__file__).parents[1] / "lib64/stand-in"
cards = [state / str(index) for index in range(int((state / "count").read_text()))]


def read(path, otherwise=""):
    return path.read_text().strip() if path.exists() else otherwise


def refuse(text):
    print(text)
    raise SystemExit(255)


def reset(card):
    try:
        fcntl.flock((state / "open").open(), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        refuse("The following GPUs could not be reset:\n  GPU: In use by another client")
    if read(card / "processes") or (card / "watched").exists():
        refuse("The following GPUs could not be reset:\n  GPU: In use by another client")
    time.sleep(int(read(state / "slow", "0")) / 1000)
    if read(card / "remap") == "1 0":
        (card / "remap").write_text("0 0")
    for name in ("instances", "ecc", "retiring", "recovery"):
        (card / name).unlink(missing_ok=True)
    with (state / "changes").open("a") as changes:
        changes.write(f"{card.name} reset\n")


def fields_of(card):
    mig = {"0": "Disabled", "1": "Enabled", "": "[N/A]"}
    return {
        "uuid": read(card / "uuid"),
        "name": read(card / "name"),
        "memory.total": read(card / "smi_mib", read(card / "mib", "[N/A]")),
        "pci.bus_id": f"00000000:{int(read(card / 'bus', 0xA0 + int(card.name))):02X}:00.0",
        "mig.mode.current": mig[read(card / "mig")],
        "mig.mode.pending": mig[read(card / "pending", read(card / "mig"))],
        "compute_mode": "Exclusive_Process" if read(card / "compute_mode") == "3" else "Default",
    }


for card in cards:
    if options.gpu_reset:
        if read(card / "uuid") == options.i:
            reset(card)
    elif (card / "lost").exists():
        refuse(f"Unable to determine the device handle for GPU{card.name}: Unknown Error")
    else:
        print(", ".join(fields_of(card)[field] for field in options.query_gpu.split(",")))

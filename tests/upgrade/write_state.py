"""Has a released program write a state folder and a backup, and records what it says of them, for test_upgrade.py.

usage: write_state.py PROGRAM ARCHIVE

Run it as root, once for each released format.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[1] / "program")]

from driver import H100, Driver
from harness import ROOT, Berth, Deployment, Job, Profile, Queues, Server, Simulated, as_text, eventually
from pipelines import Artifact, Pipeline, Step, run
from upgrades import HOME, describe


def write_simulated(berth):
    server = Server(berth, ["--simulate"])
    server.start()
    berth.apply(Simulated("a", "L40S", 4, {"berth.dev/gpu-price": "2"}), Queues("default", 4), Profile("pair", 2))
    berth.apply((ROOT / "examples/alarms.yaml").read_text())
    berth("label", "node/a", "team=vision")
    berth(
        "run",
        "--name=done",
        "--gpus=2",
        "--",
        "sh",
        "-c",
        'sleep 1; echo kept; echo weights >"$BERTH_CHECKPOINT_DIR/model"',
    )
    berth("run", "--name=failed", "--gpu-fraction=0.5", "--", "sh", "-c", "echo oops; exit 3", status=3)
    run(
        berth,
        Pipeline(
            {
                "make": Step("echo made > $FILE", file="file"),
                "use": Step("cat $f > $OUT", inputs={"f": Artifact("make")}, out=str),
            }
        ),
    )
    berth.detach("waiting", "echo $NOTE $BERTH_GPU_UUIDS", "--gpus=1", "--queue=later")
    berth("apply", "-f", "-", input=as_text([Job("large", gpus=64), Deployment("paused", replicas=0)]))
    return server


def write_real(berth):
    driver = Driver(berth.folder, 3, **H100)
    shutil.copyfile("/proc/sys/kernel/random/boot_id", berth.folder / "boot_id")
    server = Server(berth, [], env=driver.env)
    server.start()
    for card, xid in enumerate((69, 79)):
        driver.xid(card, xid)
    eventually(lambda: berth("top").stdout.count("unusable") == 2)
    return server


def main(program, archive):
    socket.sethostname("gpu-1")
    subprocess.run(["mount", "-t", "tmpfs", "none", HOME.parent], check=True)
    for name, write in {"simulated": write_simulated, "real": write_real}.items():
        (HOME / name).mkdir(parents=True)
        berth = Berth(program, HOME / name)
        berth.env["NOTE"] = "from-the-caller"
        server = write(berth)
        berth("backup", "--files", "backup")
        (berth.folder / "described.json").write_text(json.dumps(describe(berth), indent=1))
        server.kill()
        server.log.unlink()
        shutil.rmtree(berth.folder / "driver", ignore_errors=True)
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(HOME, ".")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    if "BERTH_UNSHARED" not in os.environ:
        os.execvpe(
            "unshare", ["unshare", "--uts", "--mount", sys.executable, *sys.argv], os.environ | {"BERTH_UNSHARED": "1"}
        )
    main(*(Path(word).resolve() for word in sys.argv[1:]))

"""berth with real CUDA jobs, on a machine with an NVIDIA card. It needs Python, and for torchrun PyTorch.

It uses one or two cards that are free and not in MIG mode. Its servers have no values, so they change no setting, and
that is checked too. tests/program/test_gpu_checks.py rehearses it on the stand-in driver.

usage: check.py PROGRAM [UNITTEST-OPTION]...
"""

import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
JOB = [sys.executable, str(HERE / "cuda_job.py")]
PATIENCE = 60
NOBODY = 65534


def read_settings():
    fields = "uuid,mig.mode.current,mig.mode.pending,compute_mode"
    return subprocess.check_output(["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"])


class RealCard(unittest.TestCase):
    def setUp(self):
        before = read_settings()
        self.addCleanup(lambda: self.assertEqual(read_settings(), before))
        self.folder = Path(tempfile.mkdtemp(prefix="berth-"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.program = PROGRAM
        self.settings = {"cwd": self.folder, "env": os.environ | {"BERTH_STATE": str(self.folder / "state")}}

    def berth(self, *words, fails=False, **settings):
        command = [self.program, *map(str, words)]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=2 * PATIENCE, **self.settings, **settings
        )
        self.assertEqual(done.returncode != 0, fails, f"{words}: {done.stdout}{done.stderr}")
        return done.stdout

    def json(self, *words):
        return json.loads(self.berth(*words, "-o", "json"))

    def until(self, what, probe):
        deadline = time.monotonic() + PATIENCE
        while not (found := probe()):
            if time.monotonic() > deadline:
                self.fail(f"{what} never happened\n{self.berth('top')}{self.berth('get', 'pods')}")
            time.sleep(0.2)
        return found

    def start_server(self):
        command = [self.program, "serve", "--listen=off", "--linger=false", "--overuse-grace=2s", "--sample-period=1s"]
        log = self.folder / "server.log"
        with log.open("w") as output:
            self.server = subprocess.Popen(command, stderr=output, **self.settings)
        self.until("a start", lambda: " serving " in log.read_text() or self.server.poll() is not None)
        self.assertIsNone(self.server.poll(), log.read_text())

    def stop_server(self):
        try:
            self.berth("delete", "jobs", "--all", "--force")
        finally:
            self.server.terminate()
            self.server.wait()

    def serve(self, most=1):
        """Starts a server, and leaves so many cards in service. Gives their UUIDs."""
        self.start_server()
        self.addCleanup(self.stop_server)
        hindrances = ("fault", "withheld", "sharing", "outsideProcesses")
        cards = self.json("top")["nodes"][0]["gpus"]
        # The last, since a wrong number would most likely be 0.
        chosen = [card["uuid"] for card in cards if not any(card[key] for key in hindrances)][-most:]
        if not chosen:
            self.fail("no card is free and out of MIG mode:\n" + self.berth("top"))
        for card in cards:
            if card["uuid"] not in chosen:
                self.berth("gpu", "cordon", card["uuid"])
        return chosen

    def start(self, name, options, command, says="ready"):
        self.berth("run", "--detach", "--name", name, *options.split(), "--", *command)
        self.until(f"{says!r} from {name}", lambda: says in self.berth("logs", name) or self.state_of(name) == "Failed")
        self.assertIn(says, self.berth("logs", name))

    def state_of(self, name):
        return self.json("why", name)["state"]

    def finish(self, *names):
        (self.folder / "end").touch()
        self.berth("wait", *(f"job/{name}" for name in names))
        return [self.berth("logs", name).splitlines()[-1] for name in names]

    def test_doctor(self):
        report = self.berth("doctor", "--gpu")
        print(f"\n{report}", file=sys.stderr)
        self.assertIn("computes rightly", report)

    def test_two_shares_of_a_card_and_one_that_overruns(self):
        self.serve()
        self.start("modest", "--gpu-memory 2Gi", [*JOB, "hold", 256])
        self.start("greedy", "--gpu-memory 1Gi", [*JOB, "hold", 2048])
        self.berth("wait", "job/greedy", f"--timeout={PATIENCE}s", fails=True)
        self.assertEqual(self.json("get", "pod/greedy-0")["status"].get("reason"), "GpuMemoryExceeded")
        self.start("second", "--gpu-memory 2Gi", [*JOB, "hold", 256])
        self.assertEqual(self.finish("modest", "second"), ["49", "49"])

    def test_a_job_can_open_only_its_own_card(self):
        self.serve()
        if not self.json("top")["cardsHidden"]:
            self.skipTest("this server cannot hide cards; `berth doctor` says why")
        self.assertEqual(self.berth("run", "--gpus=1", "--", *JOB, "count"), "1\n")
        self.assertEqual(self.berth("run", "--", *JOB, "count"), "0\n")

    def test_readings_under_load_and_idle(self):
        (uuid,) = self.serve()

        def read_compute():
            """Not a number, until there is a reading with the job's memory."""
            for card in self.json("top")["use"]["cards"]:
                if card["uuid"] == uuid and card["memoryBytes"] and card["compute"] is not None:
                    return card["compute"]
            return math.nan

        self.start("j", "--gpus=1", [*JOB, "spin"])
        self.until("a reading over 50%", lambda: read_compute() > 50)
        (self.folder / "end").touch()
        self.until("a reading under 5%", lambda: read_compute() < 5)

    def test_a_card_with_an_outside_process_gets_no_job(self):
        (uuid,) = self.serve()
        env = os.environ | {"CUDA_VISIBLE_DEVICES": uuid}
        with subprocess.Popen([*JOB, "hold", "256"], stdout=subprocess.PIPE, cwd=self.folder, env=env) as outsider:
            try:
                self.assertEqual(outsider.stdout.readline(), b"ready\n")
                self.berth("run", "--detach", "--name=j", "--gpus=1", "--", *JOB, "hold", 1)
                self.assertIn(f"(pid {outsider.pid})", self.berth("why", "j"))
            finally:
                outsider.kill()
        self.assertEqual(self.finish("j"), ["49"])

    @unittest.skipUnless(importlib.util.find_spec("torch"), "this Python has no PyTorch")
    def test_torchrun_alone_and_side_by_side(self):
        cards = len(self.serve(most=2))
        torchrun = [sys.executable, "-m", "torch.distributed.run", HERE / "torch_job.py"]
        for name in ("a", "b"):
            self.start(name, "--gpu-fraction 0.45", torchrun, says="1 processes have 9")
        self.finish("a", "b")
        self.assertIn(f"{cards} processes have {9 * cards}", self.berth("run", "--gpus", cards, "--", *torchrun))

    def test_an_evicted_job_saves_and_resumes(self):
        self.serve()
        urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}}
        self.berth("apply", "-f", "-", input=json.dumps(urgent | {"value": 100}))
        self.start("long", "--gpus=1", [*JOB, "resume"])
        self.berth("run", "--gpus=1", "--priority=urgent", "--", self.program, "cuda-check")
        self.assertEqual(self.finish("long"), ["resumed with 81"])

    def test_a_job_outlives_a_kill_of_the_server(self):
        self.serve()
        self.start("j", "--gpus=1", [*JOB, "hold", 256])
        self.server.kill()
        self.server.wait()
        self.start_server()
        (card,) = (card for card in self.json("top")["nodes"][0]["gpus"] if card["holders"])
        self.assertEqual(card["outsideProcesses"], [])
        self.assertEqual(self.finish("j"), ["49"])

    def test_a_server_that_is_not_root(self):
        if os.geteuid() == 0:
            self.program = shutil.copy(PROGRAM, self.folder)
            os.chown(self.folder, NOBODY, NOBODY)
            self.settings |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        self.serve()
        self.assertIn("computes rightly", self.berth("run", "--gpus=1", "--", self.program, "cuda-check"))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    PROGRAM = str(Path(sys.argv.pop(1)).resolve())
    if not shutil.which("nvidia-smi"):
        sys.exit("This machine has no nvidia-smi, so it has no card to test on.")
    unittest.main(verbosity=2)

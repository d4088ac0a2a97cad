"""`berth doctor --gpu`, and a rehearsal of `make test-gpu`, on the stand-ins for NVML, CUDA and nvidia-smi."""

import subprocess

import pytest
from driver import FOR_CUDA, Driver
from harness import ROOT


def report_of(berth, driver, status):
    checks = berth.json("doctor", "--gpu", env=driver.env | {"TMPDIR": str(berth.folder)}, status=status)["checks"]
    assert driver.take_changes() == [] and not list(berth.folder.glob("berth-doctor-*")) and not driver.is_open()
    return {check["subject"]: f"{check['verdict']}: {check['message']}" for check in checks}


def test_doctor_runs_a_job_on_each_free_card_and_instance(berth, spawn):
    driver = Driver(berth.folder, 4, **FOR_CUDA, mig=lambda i: int(i == 3), instances=lambda i: "1 9 4 12" * (i == 3))
    driver.run(1, spawn("sleep", "1000").pid)
    report = report_of(berth, driver, status=0)
    assert [report[f"GPU {i}"].partition(",")[0] for i in (0, 2, 3)] == ["ok: computes rightly"] * 3
    assert "=MIG-" in report["GPU 3"] and report["GPU 1"] == "note: it is not tried, since sleep uses it"
    assert (
        "580.65.06" in report["driver"] and report["discovery"].startswith("ok") and report["settings"].startswith("ok")
    )


@pytest.mark.parametrize(
    ("fact", "value", "subject", "says"),
    [
        ("miscomputes", 1, "GPU 1", "computes 1 for 0 x 0"),
        ("smi_mib", 1000, "discovery", ", 1000, "),
        ("fabric", [1, 0], "GPU 0", "CUDA error 802"),
        ("remap", [0, 1], "GPU 1", "remap"),
        ("lost", 999, "GPU 1", "NVML error 999"),
    ],
)
def test_doctor_names_what_is_wrong(berth, fact, value, subject, says):
    driver = Driver(berth.folder, 2, **FOR_CUDA)
    driver.set(1, fact, value)
    if fact == "fabric":  # So that the job of GPU 0 meets it, though that card's driver says nothing.
        (driver.folder / "1/device").unlink(missing_ok=True)
    verdict = report_of(berth, driver, status=1)[subject]
    assert verdict.startswith("problem") and says in verdict


def test_doctor_does_not_pass_a_machine_on_which_it_could_try_nothing(berth, spawn):
    driver = Driver(berth.folder, 1, **FOR_CUDA)
    driver.run(0, spawn("sleep", "1000").pid)
    assert "no card is free" in report_of(berth, driver, status=1)["scratch server"]


def test_the_checks_for_a_real_card_pass_on_the_stand_in(root, berth, training_tools):
    driver = Driver(berth.folder, 3, **FOR_CUDA)
    command = [training_tools / "bin/python", "-B", ROOT / "tests/gpu/check.py", berth.program]
    env = berth.env | driver.env | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert done.returncode == 0 and done.stderr.endswith("\nOK\n"), done.stderr
    assert driver.take_changes() == []

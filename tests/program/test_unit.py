"""Runs the GoogleTest suites, so that one command and one summary cover everything."""

import subprocess

import pytest
from harness import BUILD

UNIT_TESTS = BUILD / "unit_tests"
SUITES = [
    line
    for line in subprocess.check_output([UNIT_TESTS, "--gtest_list_tests"], text=True).split()
    if line.endswith(".")
]


@pytest.mark.parametrize("suite", SUITES)
def test_suite(suite):
    done = subprocess.run([UNIT_TESTS, f"--gtest_filter={suite}*", "--gtest_brief=1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, SHARED, Berth, Server, Simulated


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("BERTH_SKIP_NOTHING"):
        report.outcome = "failed"
        report.longrepr = f"BERTH_SKIP_NOTHING is set, and this would be skipped: {report.longrepr[2]}"


@pytest.fixture(scope="session")
def program():
    """A copy of the program that every user can reach."""
    with tempfile.TemporaryDirectory(prefix="berth-") as folder:
        os.chmod(folder, 0o755)
        yield Path(shutil.copy(BUILD / "berth", folder))


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="berth-") as name:
        os.chmod(name, 0o755)
        yield Path(name).resolve()


@pytest.fixture
def berth(program, folder):
    return Berth(program, folder)


@pytest.fixture
def start_server(berth):
    servers = []

    def start(*options, **settings):
        servers.append(Server(settings.pop("client", berth), options, **settings))
        servers[-1].start()
        return servers[-1]

    yield start
    for server in reversed(servers):
        server.clean_up()


@pytest.fixture
def server(start_server, berth):
    """A simulated server with one node, `a`, of four L40S cards."""
    started = start_server("--simulate")
    berth.apply(Simulated("a", "L40S", 4))
    return started


@pytest.fixture
def spawn():
    """Starts processes that are killed when the test ends."""
    processes = []

    def start(*command, **settings):
        processes.append(subprocess.Popen(command, **settings))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("../shared is missing")
    return SHARED


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("it needs root")

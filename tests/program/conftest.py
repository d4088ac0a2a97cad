import contextlib
import itertools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import sanitizers
from box import Box
from control_plane import TOOLS, RefusedError
from harness import BUILD, SHARED, Berth, Pod, Server, Simulated, eventually
from kube import Cluster, Controller, Grant, Node, with_images
from sets import Definition
from watching import FAST, Endpoint
from web import STAND_IN

# The files that take longest start first, so that no worker is left with one at the end.
LONGEST = ["agent", "parity_of_commands", "notebooks_on_kubelets", "unit", "clouds", "agreement", "browser", "shared"]
LONGEST += ["clouds_on_kubelets", "models_on_kubelets", "browser_jobs", "browser_views", "schedules"]


def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests often wait, so there are more workers than cores. One may run a cluster, with 2 GB and a range of ports."""
    return min(len(os.sched_getaffinity(0)) + 1, 8)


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
def box(berth, start_server):
    return lambda *values, **facts: Box(berth, start_server, *values, **facts)


@pytest.fixture
def watched(start_server, berth):
    """As `server`, but it samples often, and a card costs a dollar a second."""
    started = start_server("--simulate", *FAST)
    berth.apply(Simulated("a", "L40S", 4, {"berth.dev/gpu-price": "3600"}))
    return started


@pytest.fixture
def endpoint():
    with contextlib.closing(Endpoint()) as made:
        yield made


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


@pytest.fixture(scope="session")
def start_control_plane():
    if not (TOOLS / "kube-apiserver").exists():
        pytest.skip("Kubernetes is not in .tools; it comes from conda-forge, with micromamba")

    @contextlib.contextmanager
    def start(*options):
        with tempfile.TemporaryDirectory(prefix="berth-") as name, contextlib.closing(Cluster(Path(name))) as made:
            made.start_etcd()
            made.start_api_server(*options)
            yield made

    return start


@pytest.fixture(scope="module")
def bare_cluster(start_control_plane):
    """An API server with nothing of berth's in it."""
    with start_control_plane() as made:
        yield made


@pytest.fixture(scope="session")
def shared_cluster(start_control_plane):
    with start_control_plane() as made:
        made.start_controllers()
        made.berths_kubeconfig = made.install()
        yield made


@pytest.fixture
def cluster(shared_cluster, berth, numbers=itertools.count()):  # noqa: B008
    """A cluster with the chart, and a new namespace that is opted in, where `berth` commands go."""
    shared_cluster.enter(f"test-{next(numbers)}")
    kubeconfig = shared_cluster.write_kubeconfig("user", {"token": "admin"}, shared_cluster.namespace)
    berth.env = {"PATH": berth.env["PATH"], "HOME": str(berth.folder), "KUBECONFIG": str(kubeconfig)}
    berth.env |= sanitizers.OPTIONS
    yield shared_cluster
    shared_cluster.clear()


@pytest.fixture
def run_controller(berth):
    controllers = []

    def run(kubeconfig, *options, port=None):
        controllers.append(Controller(berth, options, kubeconfig, port))
        return controllers[-1]

    yield run
    for controller in reversed(controllers):
        controller.stop()
        print(controller.log)


@pytest.fixture
def start_controller(cluster, run_controller):
    """The leader, with the chart's rights, once the API server reaches its webhook."""

    def is_reached():
        try:
            return cluster.call("POST", cluster.path("Pod") + "?dryRun=All", with_images(Pod("probe", gpus=1)))
        except RefusedError:
            return False

    def start(*options):
        controller = run_controller(
            cluster.berths_kubeconfig, "--lease-duration=4s", *options, port=cluster.webhook_port
        )
        controller.says("scheduling")
        eventually(is_reached)
        return controller

    return start


@pytest.fixture
def controller(start_controller):
    return start_controller()


@pytest.fixture
def ada(cluster, berth):
    """She may edit the namespace. Her notebooks go at the end."""
    cluster.create(Grant("ada", "edit"), Node("a", 2))
    client = Berth(berth.program, berth.folder)
    kubeconfig = cluster.write_kubeconfig("ada", {"token": "ada"}, cluster.namespace)
    client.env = berth.env | {"KUBECONFIG": str(kubeconfig)}
    eventually(lambda: client("notebook", "list", status=None).returncode == 0)
    yield client
    cluster.remove(cluster.path("Notebook"))


@pytest.fixture
def start_dashboard(cluster, berth, spawn):
    def start(*options):
        path = "/api/v1/namespaces/berth-system/serviceaccounts/berth-dashboard/token"
        token = cluster.call("POST", path, {"spec": {}})["status"]["token"]
        words = ["--shared", "--listen=localhost:0", "--kubeconfig", cluster.write_kubeconfig("web", {"token": token})]
        dashboard = spawn(berth.program, "dashboard", *words, *options, **berth.settings(stderr=subprocess.PIPE))
        return dashboard.stderr.readline().split(" serving ")[1].split(",")[0]

    return start


@pytest.fixture
def lab(shared):
    """The three YAML blocks of the "Heavy Lifters" lab, as printed."""
    (article,) = shared.glob("source-documents/000_*.txt")
    blocks = re.findall(r"^apiVersion:.*?\n\n", article.read_text(), re.M | re.S)
    assert len(blocks) == 3
    return blocks


@pytest.fixture
def stand_in_jupyter(berth):
    """Puts notebook_stand_in.py in JupyterLab's place."""
    tools = berth.folder / "tools"
    tools.mkdir()
    (tools / "jupyter-lab").write_text(f"#!/usr/bin/python3\n{STAND_IN.read_text()}")
    (tools / "jupyter-lab").chmod(0o755)
    berth.env["PATH"] = f"{tools}:{berth.env['PATH']}"
    return tools / "jupyter-lab"


@pytest.fixture(scope="session")
def notebook_tools():
    if not (TOOLS.parent / "notebooks/bin/code-server").exists():
        pytest.skip("JupyterLab and code-server are not in .tools; they come from conda-forge, with micromamba")
    return TOOLS.parent / "notebooks"


@pytest.fixture(scope="session")
def serving_tools():
    if not (TOOLS.parent / "serving/bin/llama-server").exists():
        pytest.skip("llama.cpp is not in .tools; it comes from conda-forge, with micromamba")
    return TOOLS.parent / "serving"


@pytest.fixture(scope="session")
def prometheus_tools():
    if not (TOOLS.parent / "prometheus/usr/bin/promtool").exists():
        pytest.skip("Debian's Prometheus is not in .tools; scripts/unpack-prometheus.sh puts it there")
    return TOOLS.parent / "prometheus/usr/bin"


@pytest.fixture(scope="session")
def cloud_tools():
    if not (TOOLS.parent / "clouds/sdk/node_modules/oci-common").exists():
        pytest.skip("OpenTofu and Oracle's SDK are not in .tools; `make test-full` installs them, with micromamba")
    return TOOLS.parent / "clouds"


@pytest.fixture(scope="session")
def training_tools():
    if not (TOOLS.parent / "training/bin/torchrun").exists():
        pytest.skip("PyTorch is not in .tools; it comes from conda-forge, with micromamba")
    return TOOLS.parent / "training"


@pytest.fixture
def create(cluster, controller):
    """Creates an object of another project, after its CRD, which the controller has to pick up."""

    def attempt(workload):
        try:
            return cluster.create(workload)
        except RefusedError as error:
            assert error.status == 404, error

    def create(workload):
        with contextlib.suppress(RefusedError):  # It may exist.
            cluster.create(Definition(workload["kind"], workload["apiVersion"]))
        return eventually(lambda: attempt(workload))

    return create

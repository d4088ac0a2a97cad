"""Images, through the real podman, with a store of the test's own and an image made from busybox."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from driver import CAPS_MAJOR, H100, WSL2, Driver, after
from harness import Container, Pod, Simulated
from pipelines import (
    Artifact,
    Pipeline,
    Step,
    outputs,
    run,
)
from web import enter, fetch

IMAGE = "localhost/berth-busybox:test"


@pytest.fixture
def podman(root, folder):
    if not shutil.which("podman") or not shutil.which("busybox"):
        pytest.skip("podman or busybox is missing")
    tools = folder / "image/bin"
    tools.mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), tools)
    for name in ("sh", "cat", "echo", "sleep", "pwd", "stat"):
        (tools / name).symlink_to("busybox")
    (tools.parent / "marker").write_text("inside\n")
    with tarfile.open(folder / "image.tar", "w") as archive:
        archive.add(tools.parent, ".")
    # Some machines let no process raise its limits, and crun refuses those that mount both versions of cgroups.
    limits = 'default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]'
    (folder / "containers.conf").write_text(f'[containers]\n{limits}\n[engine]\nruntime = "runc"\n')
    command = f"podman --root {folder}/images --runroot {folder}/run --tmpdir {folder}/tmp --storage-driver vfs"
    subprocess.run(
        [*command.split(), "import", "--change", 'CMD=["/bin/cat","/marker"]', folder / "image.tar", IMAGE],
        check=True,
        capture_output=True,
    )
    yield command
    assert subprocess.check_output([*command.split(), "ps", "--all", "--quiet"]) == b""


@pytest.fixture
def server(podman, start_server, berth):
    start_server(
        "--simulate", "--podman-command", podman, env={"CONTAINERS_CONF": str(berth.folder / "containers.conf")}
    )
    berth.apply(Simulated("a", "L40S", 2))


@pytest.fixture
def start_on_cards(podman, start_server, berth):
    """Starts a server on the stand-in driver, with a /run/cdi of its own: the folder `cdi`."""

    def start(**facts):
        driver, specs = Driver(berth.folder, 2, **H100 | facts), berth.folder / "cdi"
        specs.mkdir()
        script = f"mkdir -p /run/cdi; mount --bind {specs} /run/cdi"
        if "instances" in facts:
            script += f"; {driver.mount_proc()}"
        env = driver.env | {"CONTAINERS_CONF": str(berth.folder / "containers.conf")}
        start_server("--podman-command", podman, env=env, wrapper=after(script))
        berth.detach("first", "sleep 1000", "--gpus", 1)
        return driver

    return start


def in_image(berth, script, *options):
    return berth("run", *options, "--image", IMAGE, "--", "sh", "-c", script).stdout.splitlines()


def test_an_image_gets_real_cards_from_a_spec_that_this_podman_can_read(start_on_cards, berth):
    start_on_cards()
    listing, number = in_image(berth, "nvidia-smi -L; echo $CUDA_VISIBLE_DEVICES", "--gpus", 1)
    assert "GPU-111" in listing and number == "0"


def test_an_image_gets_the_files_of_its_mig_instance_though_the_toolkit_missed_them(start_on_cards, berth):
    start_on_cards(mig=lambda i: i, instances=lambda i: "1 9 4 12\n2 19 0 10" * i)
    files = in_image(berth, "stat -c '%n %t %T' /dev/nvidia-caps/*", "--mig", "1g.10gb")
    assert files == [f"/dev/nvidia-caps/nvidia-cap{minor} {CAPS_MAJOR:x} {minor:x}" for minor in (1020, 1021)]


def test_a_spec_that_lacks_a_device_is_written_again(start_on_cards, berth):
    (start_on_cards().folder / "omit").touch()
    assert "GPU-111" in in_image(berth, "nvidia-smi -L", "--gpus", 1)[0]


def test_under_wsl2_an_image_gets_all_cards_and_the_number_of_its_own(start_on_cards, berth):
    start_on_cards(**WSL2)
    assert in_image(berth, "echo /run/gpus/* $CUDA_VISIBLE_DEVICES", "--gpus", 1) == ["/run/gpus/all 1"]


def test_selinux_is_told_to_leave_a_container_unconfined(start_server, berth):
    start_server("--simulate", "--podman-command", "echo")
    berth.apply(Simulated("a", "L40S", 1))
    assert "--security-opt=label=disable" in berth("run", "--image", IMAGE, "--", "true").stdout.split()


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        (None, "has no CDI spec"),
        ({"cdiVersion": "0.7.0", "devices": [{"name": "GPU-000"}]}, "which podman 4.3.1 cannot read"),
        ({"cdiVersion": "0.5.0", "devices": [{"name": "0"}]}, "has no device GPU-000"),
        ({"cdiVersion": "0.5.0", "devices": [{"name": "GPU-000"}]}, "has every card"),
    ],
)
def test_doctor_tells_a_user_who_is_not_root_whether_images_get_cards(root, berth, spec, says):
    driver = Driver(berth.folder, 1)
    (driver.root / "usr/bin/podman").write_text("#!/bin/sh\necho podman version 4.3.1\n")
    (driver.root / "usr/bin/podman").chmod(0o755)
    berth.folder.joinpath("cdi").mkdir()
    if spec:
        berth.folder.joinpath("cdi/nvidia.json").write_text(json.dumps(spec | {"kind": "nvidia.com/gpu"}))
    command = [
        *after("mkdir -p /run/cdi; mount --bind cdi /run/cdi"),
        "setpriv",
        "--reuid=61001",
        berth.program,
        "doctor",
    ]
    assert says in subprocess.run(command, capture_output=True, **berth.settings(env=driver.env)).stdout


def test_run_has_the_image_the_cards_the_folder_and_the_environment(server, berth):
    script = 'cat /marker; pwd; echo "$NOTE" > out; nvidia-smi --query-gpu=name --format=csv,noheader; exit 9'
    done = berth("run", "--gpus", 2, "--image", IMAGE, "--", "sh", "-c", script, env={"NOTE": "two\nlines"}, status=9)
    assert done.stdout.splitlines() == ["inside", str(berth.folder), "NVIDIA L40S", "NVIDIA L40S"]
    assert berth.folder.joinpath("out").read_text() == "two\nlines\n"


def test_a_manifest_may_leave_the_command_to_the_image_and_mount_host_paths(server, berth):
    berth.folder.joinpath("data").write_text("mounted\n")
    reader = Container(
        script="cat /in/data", image=IMAGE, volumeMounts=[{"name": "v", "mountPath": "/in", "readOnly": True}]
    )
    volumes = [{"name": "v", "hostPath": {"path": str(berth.folder)}}]
    assert (
        berth.apply(
            Pod("p", containers=[{"name": "c", "image": IMAGE}]), Pod("q", containers=[reader], volumes=volumes)
        ).stderr
        == ""
    )
    assert (berth("logs", "-f", "p").stdout, berth("logs", "-f", "q").stdout) == ("inside\n", "mounted\n")


def test_the_simulated_tools_leave_nothing_in_a_volume(server, berth):
    berth.folder.joinpath("local").mkdir()
    container = Container(image=IMAGE, volumeMounts=[{"name": "v", "mountPath": "/usr/local/"}])
    berth.apply(
        Pod("p", containers=[container], volumes=[{"name": "v", "hostPath": {"path": f"{berth.folder}/local"}}])
    )
    berth("wait", "pod/p")
    assert not list(berth.folder.glob("local/*"))


def test_exec_enters_the_container_and_delete_removes_it(server, berth):
    berth.apply(
        Pod("p", containers=[Container(script="echo up; sleep 1000", image=IMAGE)], terminationGracePeriodSeconds=1)
    )
    assert berth.first_line("p") == "up"
    assert berth("exec", "p", "--", "cat", "/marker").stdout == "inside\n"
    berth("delete", "pod/p")


def test_a_notebook_runs_in_its_image_with_its_workspace_and_a_data_folder(stand_in_jupyter, podman, server, berth):
    with tarfile.open(berth.folder / "bare.tar", "w") as archive:
        for name in ("bin", "lib", "lib64"):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, f"usr/{name}"
            archive.addfile(link)
    image = "localhost/berth-bare:test"
    made = [*podman.split(), "import", "--change", "ENV PATH=/tools:/usr/bin", berth.folder / "bare.tar", image]
    subprocess.run(made, check=True, capture_output=True)
    volumes = ["--volume=/usr:/usr", f"--volume={stand_in_jupyter.parent}:/tools"]
    berth("notebook", "create", "lab", "--image", image, *volumes)
    origin, cookie = enter(berth("notebook", "open", "lab").stdout.strip())
    assert fetch(f"{origin}/hello", Cookie=cookie).status == 200
    assert berth("exec", "notebook/lab", "--", "cat", "/home/jovyan/seen").stdout == "/hello\n"
    berth("notebook", "stop", "lab")
    assert Path(berth.json("get", "notebook/lab")["status"]["workspace"], "seen").read_text() == "/hello\n"


def test_the_steps_of_a_pipeline_run_in_their_images_and_share_artifacts(server, berth):
    image = {"image": IMAGE}
    make = Step("cat /marker > $FILE", file="file", container=image)
    use = Step("cat $f > $OUT", inputs={"f": Artifact("make")}, out=str, container=image)
    assert run(berth, Pipeline({"make": make, "use": use})).stderr == "" and outputs(berth)["use"] == "inside\n"

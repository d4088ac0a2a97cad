"""The package, `make install`, completion, the man page and `berth doctor`."""

import json
import platform
import re
import subprocess
import sys
import tarfile

import pytest
import sanitizers
from driver import H100, Driver
from harness import BUILD, ROOT, Berth, Job, Simulated, output_of
from web import Visitor, fetch

GLIBC = {"libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1"}


def verdicts(berth, *options, **settings):
    return {each["subject"]: each for each in berth.json("doctor", *options, **settings)["checks"]}


def test_the_package_runs_a_job_and_serves_the_dashboard_from_its_own_files(start_server, berth):
    output_of("cpack", "-B", berth.folder, cwd=BUILD)
    (package,) = berth.folder.glob("berth_*.deb")
    output_of("dpkg-deb", "-x", package, berth.folder / "root")
    output_of("apt-get", "satisfy", "--simulate", output_of("dpkg-deb", "-f", package, "Depends"))
    usr = berth.folder / "root/usr"
    assert "ExecStart=/usr/bin/berth serve" in (usr / "lib/systemd/system/berth.service").read_text()
    installed = Berth(usr / "bin/berth", berth.folder)
    assert installed.json("version")["version"] == output_of("dpkg-deb", "-f", package, "Version").strip()
    assert str(ROOT).encode() + b"/web" not in installed.program.read_bytes()
    start_server("--simulate", client=installed)
    installed("apply", "-f", usr / "share/doc/berth/examples/fleet.yaml")
    assert installed("run", "--gpus", 2, "--", "nvidia-smi", "-L").stdout.count("GPU-") == 2
    link = installed("dashboard", "--no-browser").stdout.strip()
    assert Visitor(link)("GET", "nodes")["simulated"] and "<title>" in fetch(link.partition("#")[0]).text


def needs_of(program):
    """Its libraries, and the latest version of glibc that it takes anything from."""
    listing = output_of("readelf", "--dynamic", "--version-info", program)
    return set(re.findall(r"Shared library: \[(.*)]", listing)), max(map(int, re.findall(r"GLIBC_2\.(\d+)", listing)))


@pytest.mark.skipif(bool(sanitizers.OPTIONS), reason="the sanitizers need shared libraries")
def test_the_program_needs_only_glibc_and_so_do_its_packages(berth):
    libraries, minor = needs_of(berth.program)
    assert libraries <= GLIBC and (minor <= 34 or platform.libc_ver()[1] != "2.36")
    output_of("cpack", "-B", berth.folder, cwd=BUILD)
    assert output_of("dpkg-deb", "-f", *berth.folder.glob("berth_*.deb"), "Depends") == f"libc6 (>= 2.{minor})\n"
    output_of("tar", "-xzf", *berth.folder.glob("berth-*-linux-*.tar.gz"), "--strip-components=1", cwd=berth.folder)
    assert output_of(berth.folder / "bin/berth", "version") == berth("version").stdout
    assert "=/usr/local/bin/berth serve" in (berth.folder / "lib/systemd/system/berth.service").read_text()
    assert (berth.folder / "share/doc/berth/licences/libssl-dev").stat().st_size > 0


@pytest.mark.full
def test_the_arm64_program_plans_alike_serves_and_is_packed(server, start_server, berth):
    program, root = BUILD / "arm64/berth", ROOT / ".tools/arm64"
    if not program.exists():
        pytest.skip("`make arm64` builds it")
    assert needs_of(program)[0] <= GLIBC and needs_of(program)[1] <= 34

    def emulated(*words):
        return output_of("qemu-aarch64", "-L", root, program, *words, env=berth.env)

    files = [word for name in ("fleet", "teams", "jobs") for word in ("-f", ROOT / f"examples/{name}.yaml")]
    assert emulated("plan", *files, "-o", "json") == berth("plan", *files, "-o", "json").stdout
    assert emulated("run", "--gpus", "2", "--", "printenv", "CUDA_VISIBLE_DEVICES") == "0,1\n"
    # It cannot start jobs there, since this kernel cannot run its supervisors.
    other = Berth(program, berth.folder, state=berth.folder / "emulated")
    start_server("--simulate", client=other, wrapper=["qemu-aarch64", "-L", root]).berth.program = berth.program
    other.apply(Simulated("b", "T4", 1), Job("large", gpus=2))
    assert other.state_of("large") == "NeverFits"
    output_of("cpack", "-B", berth.folder, cwd=program.parent)
    assert output_of("dpkg-deb", "-f", *berth.folder.glob("berth_*_arm64.deb"), "Architecture") == "arm64\n"

    output_of(
        sys.executable, ROOT / "scripts/image.py", berth.program, berth.folder / "image.tar", "--also", program, root
    )
    with tarfile.open(berth.folder / "image.tar") as archive:

        def blob(of):
            return archive.extractfile("blobs/" + of["digest"].replace(":", "/"))

        images = json.load(blob(json.load(archive.extractfile("index.json"))["manifests"][0]))["manifests"]
        assert [image["platform"]["architecture"] for image in images] == ["amd64", "arm64"]
        tarfile.open(fileobj=blob(json.load(blob(images[1]))["layers"][0])).extractall(berth.folder / "image")
    assert (
        "it loads"
        in subprocess.run(
            ["qemu-aarch64", "-L", berth.folder / "image", berth.folder / "image/usr/bin/berth", "doctor"],
            capture_output=True,
            text=True,
        ).stdout
    )


def test_an_installed_man_page_and_completion_know_each_command(berth):
    output_of("cmake", "--install", BUILD, "--prefix", berth.folder)
    page = subprocess.run(
        ["man", "--warnings", "-l", berth.folder / "share/man/man1/berth.1"], capture_output=True, text=True
    )
    commands = berth("completion", "words", "--", "").stdout.split()
    assert page.stderr == "" and "restore" in commands and all(f"berth {name}" in page.stdout for name in commands)
    assert "--gpu-memory" in page.stdout

    def completed(*words):
        script = 'source "$0"; COMP_WORDS=(berth "$@"); COMP_CWORD=$#; _berth; echo "${COMPREPLY[@]}"'
        source = berth.folder / "share/bash-completion/completions/berth"
        return output_of("bash", "-c", script, source, *words, env={"PATH": f"{berth.folder}/bin:/usr/bin"}).split()

    assert completed("no") == ["notebook"] and completed("notebook", "st") == ["stop", "start"]
    assert completed("run", "--gpu-me") == ["--gpu-memory"] and completed("usage", "--by", "u") == ["user"]
    assert completed("check", "") == completed("apply", "-f", "") == completed("run", "--", "python", "--") == []


def test_doctor_names_a_missing_driver_unless_the_server_simulates(start_server, berth):
    if verdicts(berth, status=None)["gpus"]["verdict"] == "ok":
        pytest.skip("this machine has a GPU")
    found = verdicts(berth, status=1)
    assert "--simulate" in found["gpus"]["message"] and "no server" in found["server"]["message"]
    assert not berth.state.exists()
    start_server("--simulate")
    assert [verdicts(berth)[subject]["verdict"] for subject in ("gpus", "server")] == ["note", "ok"]


def test_doctor_counts_cards(berth):
    assert verdicts(berth, env=Driver(berth.folder, 2, **H100).env)["gpus"]["message"].startswith("2 x NVIDIA H100")


def test_doctor_finds_a_cluster_without_the_chart(bare_cluster, berth):
    found = verdicts(
        berth, "--kubeconfig", bare_cluster.write_kubeconfig("user", {"token": "admin"}, "default"), status=1
    )
    assert [found[key]["verdict"] for key in ("kubernetes", "gpus", "storage", "chart")] == [
        "ok",
        "note",
        "note",
        "problem",
    ]


def test_doctor_says_that_it_may_not_look_for_the_chart(bare_cluster, berth):
    kubeconfig = bare_cluster.write_kubeconfig("ada", {"token": "ada"}, "default")
    chart = verdicts(berth, "--kubeconfig", kubeconfig, status=1)["chart"]
    assert chart["verdict"] == "note" and "forbidden" in chart["message"]


def test_doctor_finds_a_controller_that_does_not_answer(cluster, berth):
    found = verdicts(berth, status=1)
    assert "get pods" in found["controller"]["message"] and found["namespaces"]["verdict"] == "ok"

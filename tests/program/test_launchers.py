"""What a launcher finds in a job's environment: device numbers, a port and a count of processes."""

import os
import socket

import pytest
from driver import FOR_CUDA, Driver, Sharing
from harness import Container, Job, Pod, eventually

NUMBERS = "echo $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER"
MEETING = "echo $MASTER_ADDR $PET_MASTER_ADDR $MASTER_PORT $PET_MASTER_PORT $PET_NPROC_PER_NODE"


@pytest.fixture
def unprivileged(start_server, berth):
    """Starts a server that hides no card. Gives its client and its driver."""

    def start(cards=4, **facts):
        driver, user = Driver(berth.folder, cards, **FOR_CUDA | facts), berth
        if os.geteuid() == 0:
            berth.state.mkdir()
            os.chown(berth.state, 61001, 61001)
            user = berth.as_user(61001)
        user.env |= driver.env
        start_server(client=user)
        user.detach("first", "sleep 1000", "--gpus", 1)
        return user, driver

    return start


def numbers_of(berth, *options):
    return berth("run", *options, "--", "sh", "-c", NUMBERS).stdout.strip()


def test_where_the_other_cards_are_hidden_a_job_counts_its_own_from_0(root, box, berth):
    box = box(cards=4, **FOR_CUDA)
    box.start("first", "--gpus", 1)
    assert numbers_of(berth, "--gpus", 2) == "0,1 PCI_BUS_ID"
    berth("run", "--gpus", 1, "--", berth.program, "cuda-check", env=box.driver.env)
    berth.apply(Pod("pair", containers=[Container(name, NUMBERS, gpus=1) for name in "ab"]))
    berth("wait", "pod/pair")
    assert sorted(line.split()[-2] for line in berth("logs", "pair").stdout.splitlines()) == ["0", "1"]


def test_otherwise_it_has_the_machines_numbers_in_pci_order(unprivileged):
    user, _ = unprivileged()
    assert numbers_of(user, "--gpus", 2) == "2,3 PCI_BUS_ID"
    assert user("run", "--gpus", 1, "--", user.program, "cuda-check").stdout.endswith("DEVICES=1\n")


@pytest.mark.parametrize(
    "facts", [{"bus": lambda i: 9 - i}, {"lost": lambda i: 1 if i == 0 else None}, {"mig": lambda i: int(i == 3)}]
)
def test_it_has_uuids_where_cuda_and_nvml_may_count_differently(unprivileged, facts):
    user, _ = unprivileged(**facts)
    assert "DEVICES=GPU-" in user("run", "--gpus", 1, "--", user.program, "cuda-check").stdout


def test_mig_and_mps_keep_their_uuids(box, berth):
    box = box(cards=2, mig=lambda i: i, instances=lambda i: "1 9 4 12" * i)
    assert numbers_of(berth, "--mig", "3g.40gb") == "MIG-111-1"
    assert numbers_of(berth, "--gpu-memory", "1Gi", "--isolation", "memory") == "GPU-000"


def test_a_time_slot_has_a_number(box, berth):
    box(Sharing(replicas=2))
    assert numbers_of(berth, "--gpus", 1) == "0 PCI_BUS_ID"


def test_each_gpu_job_has_a_free_port_of_its_own_which_outlives_the_server(server, berth):
    berth.detach("a", f"{MEETING}; sleep 1000", "--gpus", 2)
    berth.apply(Job("sweep", f"{MEETING}; sleep 1000", gpus=1, parallelism=2, completions=2))
    lines = [berth.first_line(name).split() for name in ("a", "pod/sweep-0", "pod/sweep-1")]
    assert [line[:2] + line[4:] for line in lines] == [["127.0.0.1"] * 2 + [count] for count in "211"]
    assert len({line[2] for line in lines}) == 3 and all(line[2] == line[3] for line in lines)
    socket.create_server(("", int(lines[0][2]))).close()
    server.kill()
    server.start()
    assert berth("exec", "a", "--", "sh", "-c", MEETING).stdout.split() == lines[0]
    assert berth("run", "--", "sh", "-c", MEETING).stdout == "\n"


def test_a_gang_shares_its_port(server, berth):
    berth.apply(Job("gang", MEETING, gpus=1, parallelism=3, completions=3, completionMode="Indexed"))
    berth("wait", "job/gang")
    ports = [line.split()[-2] for line in eventually(lambda: berth("logs", "gang").stdout).splitlines()]
    assert len(ports) == 3 and len(set(ports)) == 1 and ports[0].isdigit()


def test_a_port_that_the_user_names_stays_unless_it_is_that_of_another_job(server, berth):
    def port(**env):
        return berth("run", "--gpus", 1, "--", "printenv", "MASTER_PORT", env={"MASTER_PORT": "1234", **env}).stdout

    assert port() == "1234\n" != port(BERTH_POD_UID="a-notebook")

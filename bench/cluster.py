"""How fast pods get nodes on a real API server: a bare client, kube-scheduler, and berth without and with its webhook.

usage: cluster.py PROGRAM [rate|jobs|claims|scale] [ROUNDS]

Each contender gets a new etcd and API server, and the same client creates the pods for all.
"""

import contextlib
import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/cluster"))
from control_plane import ControlPlane, RefusedError, wait_for

GPU = "nvidia.com/gpu"
PODS = "/api/v1/namespaces/default/pods"
DRA = "/apis/resource.k8s.io/v1"
CONNECTIONS = 16
FLOOR, KUBE, BERTH, HOOKED = "bare client", "kube-scheduler", "berth", "berth with webhook"


@dataclass
class Outcome:
    rate: float
    cpu_seconds: float = 0
    mebibytes: float = 0
    writes: float = 0  # For each pod, its creation included.


def post(path: str, body: object) -> bytes:
    data = json.dumps(body)
    head = "Host: bench\r\nAuthorization: Bearer admin\r\nContent-Type: application/json"
    return f"POST {path} HTTP/1.1\r\n{head}\r\nContent-Length: {len(data)}\r\n\r\n{data}".encode()


def send_all(cluster: ControlPlane, chains: list[list[bytes]]) -> None:
    """The requests are ready made and the replies are not parsed, so that the client takes little from the server."""
    waiting = iter(chains)

    def work(_: int) -> None:
        plain = socket.create_connection(("127.0.0.1", cluster.port))
        with cluster.tls.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
            for request in (request for chain in waiting for request in chain):
                connection.sendall(request)
                reply = connection.recv(1 << 16)
                while not reply.endswith(b"0\r\n\r\n" if b"chunked" in reply[:999] else b"}\n"):
                    reply += connection.recv(1 << 16)
                assert reply.startswith(b"HTTP/1.1 201"), reply

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(work, range(CONNECTIONS)))


def node(number: int, gpus: int) -> object:
    amounts = {"cpu": "128", "memory": "1Ti", "pods": "110", GPU: str(gpus)}
    status = {"allocatable": amounts, "capacity": amounts, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": f"n{number}", "labels": {"kubernetes.io/hostname": f"n{number}"}}, "status": status}


def pod(name: str, gpus: int = 1, **spec: object) -> object:
    resources = {"limits": {GPU: str(gpus)}, "requests": {"cpu": "1", "memory": "1Gi"}}
    containers = [{"name": "main", "image": "train:1", "resources": resources}]
    return {"metadata": {"name": name}, "spec": dict(spec, restartPolicy="Never", containers=containers)}


def use_of(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Its CPU seconds so far, and its peak memory in MiB."""
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024


def count_writes(cluster: ControlPlane) -> int:
    lines = [
        line for line in cluster.text("GET", "/metrics").splitlines() if line.startswith("apiserver_request_total{")
    ]
    return sum(
        int(line.split()[-1]) for line in lines if any(f'verb="{verb}"' in line for verb in ("POST", "PUT", "PATCH"))
    )


def await_bound(cluster: ControlPlane, name: str) -> None:
    with contextlib.closing(
        http.client.HTTPSConnection("127.0.0.1", cluster.port, context=cluster.tls, timeout=120)
    ) as connection:
        connection.request(
            "GET",
            f"{PODS}?watch=1&resourceVersion=0&fieldSelector=metadata.name%3D{name}",
            headers={"Authorization": "Bearer admin"},
        )
        next(line for line in connection.getresponse() if "nodeName" in json.loads(line)["object"]["spec"])
    wait_for(lambda: not cluster.call("GET", f"{PODS}?resourceVersion=0&fieldSelector=spec.nodeName%3D")["items"])


@contextlib.contextmanager
def cluster_of(nodes: int, gpus: int = 8) -> Iterator[ControlPlane]:
    """With the chart's CRDs and one queue, and without its webhook and policies."""
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(ControlPlane(Path(folder))) as cluster:
        cluster.start_etcd()
        cluster.start_api_server()
        cluster.install()
        cluster.helm("uninstall", "berth")
        quota = [{"name": GPU, "nominalQuota": 8 * nodes}]
        group = {"coveredResources": [GPU], "flavors": [{"name": "any", "resources": quota}]}
        for path, kind, name, spec in [
            ("resourceflavors", "ResourceFlavor", "any", {}),
            ("clusterqueues", "ClusterQueue", "all", {"namespaceSelector": {}, "resourceGroups": [group]}),
            ("namespaces/default/localqueues", "LocalQueue", "default", {"clusterQueue": "all"}),
        ]:
            queue = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}
            cluster.call("POST", f"/apis/kueue.x-k8s.io/v1beta2/{path}", queue)
        send_all(cluster, [[post("/api/v1/nodes", node(number, gpus))] for number in range(nodes)])
        yield cluster


def start(cluster: ControlPlane, program: Path, who: str, name: str, gpus: int = 1) -> subprocess.Popen[bytes]:
    """Returns once it has bound a first pod."""
    kubeconfig = cluster.install("--set", "allNamespaces=true") if who == HOOKED else cluster.kubeconfig
    if who == KUBE:
        process = cluster.start_scheduler()
    else:
        process = cluster.start(
            str(program),
            "controller",
            f"--kubeconfig={kubeconfig}",
            f"--listen=127.0.0.1:{cluster.webhook_port}",
        )

    def is_taken() -> bool:
        with contextlib.suppress(RefusedError):
            return bool(cluster.call("POST", f"{PODS}?dryRun=All", pod(name))["spec"]["schedulerName"] == "berth")
        return False

    if who == HOOKED:
        wait_for(is_taken)
    cluster.call("POST", PODS, pod(name, gpus, schedulerName="berth" if who == BERTH else "default-scheduler"))
    await_bound(cluster, name)
    return process


def start_controller(cluster: ControlPlane, name: str) -> None:
    limits = ["--kube-api-qps=100000", "--kube-api-burst=100000", "--leader-elect=false", "--secure-port=0"]
    cluster.start("kube-controller-manager", f"--kubeconfig={cluster.kubeconfig}", f"--controllers={name}", *limits)


def race_jobs(program: Path, who: str, nodes: int = 500, jobs: int = 1000) -> float:
    """Jobs a second, from the first Job's creation until Kubernetes has made all their pods, and those are bound."""

    def count_bound() -> int:
        return len(cluster.call("GET", f"{PODS}?resourceVersion=0&fieldSelector=spec.nodeName!%3D")["items"])

    with cluster_of(nodes) as cluster:
        start_controller(cluster, "job")
        start(cluster, program, who, "first")
        bodies = [{"metadata": {"name": f"j{n}"}, "spec": {"template": pod(f"j{n}")}} for n in range(jobs)]
        chains = [[post("/apis/batch/v1/namespaces/default/jobs", body)] for body in bodies]
        time.sleep(5)
        began = time.monotonic()
        send_all(cluster, chains)
        await_last_job(cluster, f"j{jobs - 1}")
        while count_bound() <= jobs:
            time.sleep(0.1)
        return jobs / (time.monotonic() - began)


def await_last_job(cluster: ControlPlane, name: str) -> None:
    query = f"{PODS}?resourceVersion=0&labelSelector=job-name%3D{name}&fieldSelector=spec.nodeName!%3D"
    while not cluster.call("GET", query)["items"]:
        time.sleep(0.1)


def rate_of_jobs(program: Path, rounds: int) -> None:
    runs = [[race_jobs(program, who) for who in (KUBE, HOOKED)] for _ in range(rounds)]
    kube, hooked = (statistics.median(run[who] for run in runs) for who in (0, 1))
    ratio = statistics.median(ours / theirs for theirs, ours in runs)
    print(f"1,000 Jobs of one pod: {KUBE} {kube:.0f} a second, {HOOKED} {hooked:.0f}; ratio {ratio:.2f}")


def measure(cluster: ControlPlane, process: subprocess.Popen[bytes] | None, chains: list[list[bytes]]) -> Outcome:
    """Each chain creates one of the pods p0, p1 and so on."""
    time.sleep(2)
    writes, cpu = count_writes(cluster), use_of(process)[0] if process else 0
    began = time.monotonic()
    send_all(cluster, chains)
    await_bound(cluster, f"p{len(chains) - 1}")
    rate = len(chains) / (time.monotonic() - began)
    time.sleep(2)  # For writes that follow.
    spent, peak = use_of(process) if process else (0, 0)
    return Outcome(rate, spent - cpu, peak, (count_writes(cluster) - writes) / len(chains))


def race(program: Path, who: str, nodes: int = 500, pods: int = 2000) -> Outcome:
    with cluster_of(nodes) as cluster:
        process = None if who == FLOOR else start(cluster, program, who, "first")
        scheduler = "berth" if who == BERTH else "default-scheduler"
        chains = [[post(PODS, pod(f"p{number}", schedulerName=scheduler))] for number in range(pods)]
        for number, chain in enumerate(chains if who == FLOOR else []):
            chain.append(
                post(
                    f"{PODS}/p{number}/binding",
                    {"metadata": {"name": f"p{number}"}, "target": {"name": f"n{number % nodes}"}},
                )
            )
        outcome = measure(cluster, process, chains)
        if who in (BERTH, HOOKED):
            assert (
                cluster.call("GET", "/apis/kueue.x-k8s.io/v1beta2/clusterqueues/all")["status"]["admittedWorkloads"]
                == pods + 1
            )
        return outcome


def report(runs: list[dict[str, Outcome]]) -> None:
    """The medians of the rounds."""
    others = {who: title for who, title in ((FLOOR, "of floor"), (KUBE, "of kube")) if who in runs[0]}
    titles = ["pods/s", "CPU s", "MiB", "writes", *others.values()]
    print(f"{'':20}{''.join(f'{title:>9}' for title in titles)}  each round's pods/s")
    for who in runs[0]:
        middle = [
            statistics.median(getattr(run[who], part) for run in runs)
            for part in ("rate", "cpu_seconds", "mebibytes", "writes")
        ]
        ratios = [statistics.median(run[who].rate / run[other].rate for run in runs) for other in others]
        each = " ".join(f"{run[who].rate:.0f}" for run in runs)
        print(f"{who:20}{''.join(f'{figure:9.2f}' for figure in middle + ratios)}  {each}")


def rate(program: Path, rounds: int) -> None:
    print("2,000 one-GPU pods on 500 nodes")
    report([{who: race(program, who) for who in (FLOOR, KUBE, BERTH, HOOKED)} for _ in range(rounds)])


def resource_slice(number: int) -> object:
    def device(index: int) -> object:
        facts = {
            "type": "gpu",
            "productName": "NVIDIA H100 80GB HBM3",
            "uuid": f"GPU-{number}-{index}",
            "resource.kubernetes.io/pcieRoot": f"pci0000:{index // 2}",
        }
        attributes = {name: {"string": text} for name, text in facts.items()}
        return {"name": f"gpu-{index}", "attributes": attributes, "capacity": {"memory": {"value": "81559Mi"}}}

    pool = {"name": f"n{number}", "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": "gpu.nvidia.com", "nodeName": f"n{number}", "pool": pool, "devices": list(map(device, range(8)))}
    return {"metadata": {"name": f"n{number}"}, "spec": spec}


def race_claims(program: Path, who: str, from_template: bool, nodes: int = 500, pods: int = 2000) -> Outcome:
    """Each pod's claim either exists before the clock starts, or is made for it by Kubernetes' controller."""

    def selecting(expression: str) -> dict[str, object]:
        return {"selectors": [{"cel": {"expression": expression}}]}

    of_class = selecting("device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'")
    large = selecting("device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('40Gi'))")
    spec = {"devices": {"requests": [{"name": "gpu", "exactly": dict(large, deviceClassName="gpu.nvidia.com")}]}}
    own, scheduler = f"{DRA}/namespaces/default", "berth" if who == BERTH else "default-scheduler"
    with cluster_of(nodes, gpus=0) as cluster:
        cluster.call("POST", f"{DRA}/deviceclasses", {"metadata": {"name": "gpu.nvidia.com"}, "spec": of_class})
        cluster.call("POST", f"{own}/resourceclaimtemplates", {"metadata": {"name": "t"}, "spec": {"spec": spec}})
        send_all(cluster, [[post(f"{DRA}/resourceslices", resource_slice(number))] for number in range(nodes)])
        names = [f"p{number}" for number in range(pods)]
        if from_template:
            start_controller(cluster, "resourceclaim-controller")
        else:
            claims = ({"metadata": {"name": name}, "spec": spec} for name in names)
            send_all(cluster, [[post(f"{own}/resourceclaims", claim)] for claim in claims])

        def claimant(name: str) -> object:
            source = {"resourceClaimTemplateName": "t"} if from_template else {"resourceClaimName": name}
            return pod(name, 0, schedulerName=scheduler, resourceClaims=[{"name": "gpu", **source}])

        process = start(cluster, program, who, "first", gpus=0)
        outcome = measure(cluster, process, [[post(PODS, claimant(name))] for name in names])
        results = [
            (result["pool"], result["device"])
            for claim in cluster.call("GET", f"{own}/resourceclaims")["items"]
            if claim["status"]  # Kubernetes' controller may make a claim twice.
            for result in claim["status"]["allocation"]["devices"]["results"]
        ]
        assert len(results) == len(set(results)) == pods
        return outcome


def rate_of_claims(program: Path, rounds: int) -> None:
    for from_template in (False, True):
        print(f"2,000 pods with a claim each{', from a template,' * from_template} on 500 nodes of 8 devices")
        report([{who: race_claims(program, who, from_template) for who in (KUBE, BERTH)} for _ in range(rounds)])


def scale(program: Path, nodes: int = 5000, pods: int = 50_000) -> None:
    with cluster_of(nodes) as cluster:
        running = (pod(f"p{number}", int(number < 7 * nodes), nodeName=f"n{number % nodes}") for number in range(pods))
        send_all(cluster, [[post(PODS, each)] for each in running])
        print(f"{nodes:,} nodes with {pods:,} running pods: from its start to its first bind")
        for who, name in ((KUBE, "kube-scheduler"), (BERTH, str(program))):
            began = time.monotonic()
            cpu, peak = use_of(start(cluster, program, who, f"first-{len(who)}"))
            print(f"{who:20}{time.monotonic() - began:6.1f} s{cpu:6.1f} CPU s{peak:6.0f} MiB")
            cluster.stop(name)


if __name__ == "__main__":
    berth, part = Path(sys.argv[1]).resolve(), sys.argv[2] if len(sys.argv) > 2 else ""
    count = int(sys.argv[3]) if len(sys.argv) > 3 else 3
    if part in ("", "rate"):
        rate(berth, count)
    if part in ("", "jobs"):
        rate_of_jobs(berth, count)
    if part in ("", "claims"):
        rate_of_claims(berth, count)
    if part in ("", "scale"):
        scale(berth)

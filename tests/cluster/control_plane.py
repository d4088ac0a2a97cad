"""A real Kubernetes control plane on loopback, for any user. Its nodes are objects only, so its pods never run."""

import contextlib
import http.client
import itertools
import json
import os
import socket
import ssl
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools/bin"
CHART = ROOT / "deploy/helm/berth"
CONTROLLERS = (
    "job,deployment,replicaset,statefulset,garbagecollector,disruption,persistentvolume-binder,pvc-protection,"
    "pv-protection,ephemeral-volume,clusterrole-aggregation"
)
USERS = {"admin": "system:masters", "ada": "people", "ben": "people"}  # Each one's token is its name.


# Each worker has its own ports. They lie below the kernel's range, from which any connection might take one meanwhile.
FIRST_PORT = 20000 + 1200 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw8")[2:])
PORTS = itertools.cycle(range(FIRST_PORT, FIRST_PORT + 1200))


def free_port() -> int:
    while True:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", next(PORTS))) as listener:
            return int(listener.getsockname()[1])


def wait_for(probe: Callable[[], Any], seconds: float = 120) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class ControlPlane:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port, self.webhook_port, self.etcd_port = free_port(), free_port(), free_port()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.connection: http.client.HTTPSConnection | None = None
        self.warnings: list[str] = []  # Of the last request.
        subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1,DNS:kubernetes"]
        self.make_certificate("server", *subject)
        self.make_certificate("client", "-subj", "/O=system:masters/CN=certified")
        (folder / "tokens.csv").write_text("".join(f"{name},{name},{name},{group}\n" for name, group in USERS.items()))
        self.tls = ssl.create_default_context(cafile=folder / "server.crt")
        self.kubeconfig = self.write_kubeconfig("admin", {"token": "admin"})

    def make_certificate(self, name: str, *options: str) -> None:
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        subprocess.run(
            ["openssl", "req", "-x509", *key, *files, *options], cwd=self.folder, check=True, capture_output=True
        )

    def write_kubeconfig(self, name: str, user: dict[str, Any], namespace: str = "default", **cluster: Any) -> Path:
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": "server.crt", **cluster}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
        }
        path = self.folder / f"{name}.conf"
        path.write_text(json.dumps(config))
        return path

    def log_of(self, program: str) -> Path:
        return self.folder / f"{Path(program).name}.log"

    def start(self, program: str, *options: str) -> subprocess.Popen[bytes]:
        with self.log_of(program).open("a") as log:
            process = subprocess.Popen([TOOLS / program, *options], cwd=self.folder, stdout=log, stderr=log)
        self.processes[program] = process
        return process

    def stop(self, program: str) -> None:
        process = self.processes.pop(program)
        process.kill()
        process.wait()

    def start_etcd(self) -> None:
        clients, peers = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{free_port()}"
        addresses = [
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
        ]
        self.start("etcd", "--data-dir=etcd", "--logger=zap", *addresses)

    def start_api_server(self, *options: str) -> None:
        self.start(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self.etcd_port}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=client.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=server.crt",
            "--service-account-signing-key-file=server.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--feature-gates=SizeBasedListCostEstimate=false",  # It needs a newer etcd.
            *options,
        )
        wait_for(self.is_ready)

    def start_controllers(self, *options: str) -> None:
        limits = ["--kube-api-qps=500", "--kube-api-burst=1000", "--pvclaimbinder-sync-period=1s"]
        alone = ["--leader-elect=false", "--secure-port=0"]
        self.start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={CONTROLLERS}",
            *alone,
            *limits,
            *options,
        )

    def start_scheduler(self, *options: str, **settings: Any) -> subprocess.Popen[bytes]:
        """kube-scheduler, with its limit on requests lifted."""
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 100_000, "burst": 100_000},
            "leaderElection": {"leaderElect": False},
            **settings,
        }
        (self.folder / "scheduler.json").write_text(json.dumps(config))
        return self.start("kube-scheduler", "--config=scheduler.json", "--secure-port=0", *options)

    def close(self) -> None:
        for program in reversed(list(self.processes)):
            self.stop(program)

    def is_ready(self) -> bool:
        for program, process in self.processes.items():
            assert process.poll() is None, self.log_of(program).read_text()[-2000:]
        try:
            self.text("GET", "/readyz")
            return bool(self.call("GET", "/api/v1/namespaces/default"))
        except (OSError, RefusedError):
            return False

    def text(self, method: str, path: str, body: Any = None, user: str = "admin") -> str:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {user}", "Content-Type": kind}
        for last in (False, True):
            self.connection = self.connection or http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
            try:
                self.connection.request(method, path, None if body is None else json.dumps(body), headers)
                response = self.connection.getresponse()
                break
            except OSError:  # The server has closed an idle connection, or has been restarted.
                self.connection = None
                if last:
                    raise
        text = response.read().decode()
        self.warnings = [warning.replace('\\"', '"') for warning in response.headers.get_all("Warning", [])]
        if response.status >= 400:
            raise RefusedError(response.status, text.replace('\\"', '"'))
        return text

    def call(self, method: str, path: str, body: Any = None, user: str = "admin") -> Any:
        return json.loads(self.text(method, path, body, user))

    def helm(self, *words: str) -> str:
        place = ["--kubeconfig", str(self.kubeconfig), "--namespace", "berth-system"]
        home = {"HOME": str(self.folder)}
        done = subprocess.run([TOOLS / "helm", *words, *place], capture_output=True, text=True, env=home, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def has_established_definitions(self) -> bool:
        definitions = self.call("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")["items"]
        return all(
            any(
                (part["type"], part["status"]) == ("Established", "True") for part in each["status"]["conditions"] or []
            )
            for each in definitions
        )

    def install(self, *options: str) -> Path:
        """Installs the chart for a controller outside the cluster, and returns a kubeconfig with the chart's rights."""
        url = f"webhook.url=https://127.0.0.1:{self.webhook_port}"
        self.helm("upgrade", "--install", "berth", str(CHART), "--create-namespace", "--set", url, *options)
        wait_for(self.has_established_definitions)
        request = {"spec": {"expirationSeconds": 36000}}
        token = self.call("POST", "/api/v1/namespaces/berth-system/serviceaccounts/berth/token", request)
        return self.write_kubeconfig("berth", {"token": token["status"]["token"]})

"""Reaching an API server: credentials, paging, throttling, and watches that break."""

import base64
import contextlib
import json
import os
import select
import shutil
import socket
import ssl
import threading
import time

import pytest
from control_plane import free_port
from harness import Object, Pod, eventually
from kube import Node


@pytest.fixture(scope="module")
def cluster(bare_cluster):
    bare_cluster.create(Object("v1", "Namespace", "berth-system"), Node("a", 10_000, pods=10_000))
    return bare_cluster


def get_nodes(berth, kubeconfig, **settings):
    return berth("get", "nodes", "-o", "name", "--kubeconfig", kubeconfig, **settings)


def Plugin(folder, status, **fields):
    """It notes each call, and prints the status."""
    script = folder / "plugin"
    script.write_text('#!/bin/sh\necho "$1 $WORD $KUBERNETES_EXEC_INFO" >>"$0.calls"\ncat "$0.json"\n')
    script.chmod(0o755)
    folder.joinpath("plugin.json").write_text(json.dumps({"kind": "ExecCredential", "status": status}))
    call = {"command": str(script), "args": ["hello"], "env": [{"name": "WORD", "value": "world"}]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **call, **fields}}


def test_every_kind_of_credential(cluster, berth):
    text = {part: (cluster.folder / f"client.{part}").read_text() for part in ("crt", "key")}
    coded = {part: base64.b64encode(value.encode()).decode() for part, value in text.items()}
    (cluster.folder / "token").write_text("admin\n")
    for make in [
        lambda: {"tokenFile": "token"},
        lambda: {"client-certificate": "client.crt", "client-key": "client.key"},
        lambda: {"client-certificate-data": coded["crt"], "client-key-data": coded["key"]},
        lambda: Plugin(berth.folder, {"clientCertificateData": text["crt"], "clientKeyData": text["key"]}),
        lambda: Plugin(berth.folder, {"token": "admin"}, provideClusterInfo=True),
    ]:
        assert get_nodes(berth, cluster.write_kubeconfig("some", make())).stdout == "node/a\n"
    calls = berth.folder.joinpath("plugin.calls").read_text().splitlines()
    assert len(calls) == 2 and calls[1].startswith("hello world {")
    assert json.loads(calls[1].split(" ", 2)[2])["spec"]["cluster"]["server"] == f"https://127.0.0.1:{cluster.port}"


def test_files_are_merged_and_a_context_is_chosen(cluster, berth):
    files = [cluster.write_kubeconfig("ada", {"token": "ada"}), berth.folder / "missing", cluster.kubeconfig]
    berth.env = {"KUBECONFIG": ":".join(map(str, files)), "HOME": str(berth.folder)}
    assert 'User "ada" cannot list' in berth("get", "nodes", status=1).stderr
    assert "a " in berth("--context", "admin", "get", "nodes").stdout
    assert 'did you mean "admin"' in berth("get", "nodes", "--context", "admn", status=1).stderr


@pytest.mark.parametrize(
    ("user", "server", "says"),
    [
        ({"token": "wrong"}, {}, "does not accept the credentials"),
        ({"token": "admin", "as": "nobody"}, {}, 'User "nobody" cannot list'),
        ({"exec": {"command": "no-such-cli", "installHint": "install it from your cloud"}}, {}, "from your cloud"),
        ({"exec": {"command": "false"}}, {}, "exited with status 1"),
        ({"exec": {"command": "echo"}}, {}, "printed no ExecCredential"),
        ({"client-key-data": "*"}, {}, "client-key-data is not base64"),
        ({"auth-provider": {"name": "gcp"}}, {}, "use an exec plugin"),
        ({"token": "admin"}, {"certificate-authority": "client.crt"}, "certificate"),
        ({"token": "admin"}, {"tls-server-name": "other"}, "other"),
        ({"token": "admin"}, {"server": ""}, "has no server"),
    ],
)
def test_a_kubeconfig_that_does_not_work_says_why(cluster, berth, user, server, says):
    assert says in get_nodes(berth, cluster.write_kubeconfig("some", user, **server), status=1).stderr


def test_the_servers_name_can_differ_from_its_address(cluster, berth):
    for server in ({"tls-server-name": "kubernetes"}, {"certificate-authority": "", "insecure-skip-tls-verify": True}):
        assert get_nodes(berth, cluster.write_kubeconfig("some", {"token": "admin"}, **server)).stdout == "node/a\n"


def test_a_plugin_is_run_again_when_its_token_expires(cluster, berth, run_controller):
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 2))
    user = Plugin(berth.folder, {"token": "admin", "expirationTimestamp": soon})
    run_controller(cluster.write_kubeconfig("some", user), "--lease-duration=2s").says("scheduling")
    assert eventually(lambda: len(berth.folder.joinpath("plugin.calls").read_text().splitlines()) > 1)


def test_inside_a_pod_a_token_that_is_replaced_is_read_again(cluster, berth, root, spawn):
    def new_token():
        cluster.remove(cluster.path("ServiceAccount", "robot"))  # That ends its earlier tokens.
        cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}})
        token = cluster.call("POST", cluster.path("ServiceAccount", "robot/token"), {"spec": {}})["status"]["token"]
        (account / "next").write_text(token)
        os.rename(account / "next", account / "token")

    account = berth.folder / "run/secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    shutil.copy(cluster.folder / "server.crt", account / "ca.crt")
    (account / "namespace").write_text("default")
    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "robot"},
    }
    binding["roleRef"] = {"kind": "ClusterRole", "name": "cluster-admin"}
    cluster.create(binding | {"subjects": [{"kind": "ServiceAccount", "name": "robot", "namespace": "default"}]})
    new_token()
    script = f"mount --bind run /var/run && exec {berth.program} controller --listen 127.0.0.1:0 --lease-duration 6s"
    env = {
        "PATH": berth.env["PATH"],
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(cluster.port),
    }
    controller = spawn("unshare", "--mount", "sh", "-c", script, env=env, cwd=berth.folder)
    cluster.create(Pod("before", gpus=1, schedulerName="berth"))
    cluster.reaches("before", "a")
    new_token()
    time.sleep(11)  # The API server trusts a token for ten seconds after it has checked it.
    cluster.create(Pod("after", gpus=1, schedulerName="berth"))
    cluster.reaches("after", "a")
    controller.terminate()
    assert controller.wait() == 0


class Middle:
    """Stands between berth and the API server. It notes requests, and can refuse them or cut their connections."""

    def __init__(self, cluster):
        self.cluster, self.requests, self.sockets = cluster, [], []
        self.refuse = lambda line: None
        self.lose_reply = lambda line: False
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(cluster.folder / "server.crt", cluster.folder / "server.key")
        port = free_port()
        self.listener = socket.create_server(("127.0.0.1", port))
        self.kubeconfig = cluster.write_kubeconfig("middle", {"token": "admin"}, server=f"https://127.0.0.1:{port}")
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.relay, args=[self.listener.accept()[0]], daemon=True).start()

    def relay(self, plain):
        with contextlib.suppress(OSError), self.tls.wrap_socket(plain, server_side=True) as near:
            upstream = socket.create_connection(("127.0.0.1", self.cluster.port))
            with self.cluster.tls.wrap_socket(upstream, server_hostname="127.0.0.1") as far:
                self.sockets.append(near)
                self.pump(near, far)

    def pump(self, near, far):
        doomed = False
        for end in (near, far):
            end.settimeout(0.01)
        while True:
            for end in select.select([near, far], [], [])[0]:
                try:
                    data = end.recv(1 << 16)
                except TimeoutError:
                    continue
                if not data or (doomed and end is far):
                    return None
                if end is near and b" HTTP/1.1\r\n" in data:
                    line = data.split(b"\r\n")[0].decode()
                    self.requests.append((time.monotonic(), line))
                    doomed = self.lose_reply(line)
                    if refusal := self.refuse(line):
                        return near.sendall(
                            f"HTTP/1.1 {refusal}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode()
                        )
                other = far if end is near else near
                other.settimeout(None)
                other.sendall(data)
                other.settimeout(0.01)

    def cut(self):
        while self.sockets:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self.sockets.pop(), socket.SHUT_RDWR)

    def times(self, part):
        return [when for when, line in self.requests if part in line]


@pytest.fixture
def middle(cluster):
    made = Middle(cluster)
    with made.listener:
        yield made


def test_lists_come_in_pages_and_a_broken_watch_resumes_without_one(cluster, middle, run_controller):
    for number in range(520):
        cluster.create(Pod(f"many-{number}", labels={"one-of": "many"}, nodeName="a"))
    controller = run_controller(middle.kubeconfig)
    controller.says("scheduling")
    assert len(middle.times("/api/v1/pods?limit=500")) == 2 and len(middle.times("/pods?limit=500&continue=")) == 1
    cluster.create(Pod("first", gpus=1, schedulerName="berth"))
    cluster.reaches("first", "a")
    middle.cut()
    cluster.create(Pod("second", gpus=1, schedulerName="berth"))
    cluster.reaches("second", "a")
    assert len(middle.times("/api/v1/pods?watch")) == 2 and len(middle.times("/api/v1/pods?limit=500")) == 2
    # Under a sanitizer, reading them takes longer than the short Leases of later tests.
    cluster.remove(cluster.path("Pod") + "?labelSelector=one-of%3Dmany&gracePeriodSeconds=0")


def test_after_a_429_it_waits_as_long_as_it_is_told(cluster, middle, run_controller):
    middle.refuse = lambda line: "/binding" in line and len(middle.times("/binding")) < 3 and "429 No\r\nRetry-After: 1"
    run_controller(middle.kubeconfig)
    cluster.create(Pod("throttled", gpus=1, schedulerName="berth"))
    cluster.reaches("throttled", "a")
    first, second, third = middle.times("/binding")
    assert min(second - first, third - second) >= 0.99


def test_a_bind_whose_reply_is_lost_still_holds_its_gpus(cluster, middle, run_controller):
    middle.lose_reply = lambda line: "/binding" in line
    run_controller(middle.kubeconfig).says("scheduling")
    cluster.create(Node("one", 1, {"only": "one"}))
    for name in ("winner", "loser"):
        cluster.create(Pod(name, gpus=1, schedulerName="berth", nodeSelector={"only": "one"}))
    cluster.reaches("winner", "one")
    cluster.reaches("loser", "Unschedulable: Capacity")
    assert middle.times("/loser/binding") == []


def test_a_leader_that_cannot_renew_stops_writing_before_its_lease_expires(cluster, middle, run_controller):
    cut_off = run_controller(middle.kubeconfig, "--lease-duration=3s")
    cut_off.says("scheduling")
    middle.refuse = lambda line: "/leases/berth" in line and "503 No"
    other = run_controller(cluster.kubeconfig, "--lease-duration=3s")
    number = 0
    while "leading" not in other.log:
        cluster.create(Pod(f"steady-{(number := number + 1)}", gpus=1, schedulerName="berth"))
        time.sleep(0.05)
    taken = time.monotonic()
    cluster.reaches(f"steady-{number}", "a")
    assert "no longer leading" in cut_off.log
    assert middle.times("/binding") and max(middle.times("/binding")) < taken

"""`berth monitor` against a real API server, with the chart's rights."""

import json
import subprocess
from urllib.parse import quote

from control_plane import free_port
from harness import Object
from watching import FAST
from web import fetch


class Monitor:
    def __init__(self, cluster, berth, spawn):
        self.cluster, self.berth, self.spawn = cluster, berth, spawn
        self.api, self.metrics = (f"127.0.0.1:{free_port()}" for _ in range(2))
        path = "/api/v1/namespaces/berth-system/serviceaccounts/berth-monitor/token"
        self.token = cluster.call("POST", path, {"spec": {}})["status"]["token"]

    def start(self):
        words = [
            "--kubeconfig",
            self.cluster.write_kubeconfig("monitor", {"token": self.token}),
            "--history",
            "history",
        ]
        words += ["--listen", self.api, "--metrics", self.metrics, "--dcgm-namespace", self.cluster.namespace, *FAST]
        self.process = self.spawn(self.berth.program, "monitor", *words, **self.berth.settings(stderr=subprocess.PIPE))
        said = []
        assert any(said.append(line) or "watching" in line for line in self.process.stderr), said

    def ask(self, route, namespace=None):
        namespace = namespace or self.cluster.namespace
        token = usage_token(self.cluster)
        return json.loads(fetch(f"http://{self.api}/api/v1/{route}&namespace={namespace}&token={token}").text)


def usage_token(cluster, user="admin", namespace=None):
    path = cluster.path("UsageToken", namespace=namespace) + "?dryRun=All"
    return cluster.call("POST", path, Object("berth.dev/v1alpha1", "UsageToken", "t"), user)["spec"]["token"]


def ask_for_preview(cluster, controller, job, token=None):
    job["metadata"]["namespace"] = cluster.namespace
    token = token or usage_token(cluster)
    return controller.ask(f"/api/v1/preview?job={quote(json.dumps(job))}&token={token}")

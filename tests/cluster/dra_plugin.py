"""A DRA driver's kubelet plugin for tests. It gives a container a variable DEVICE_NAME for each of its devices.

usage: dra_plugin.py DRIVER
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from protobuf import field, parts

DRIVER = sys.argv[1]
ENDPOINT = Path(f"/var/lib/kubelet/plugins/{DRIVER}/dra.sock")
CDI = Path("/var/run/cdi")


def get_info(request, context):
    return field(1, "DRAPlugin") + field(2, DRIVER) + field(3, str(ENDPOINT)) + field(4, "v1.DRAPlugin")


def claims_in(request):
    """The namespace, uid and name of each."""
    return [[part.decode() for part in parts(claim)] for claim in parts(request)]


def prepare_claim(namespace, uid, name):
    claim = json.loads(
        subprocess.check_output(["kubectl", "get", "resourceclaim", "-n", namespace, name, "-o", "json"])
    )
    assert claim["metadata"]["uid"] == uid
    answer, edits = b"", []
    for result in claim["status"]["allocation"]["devices"]["results"]:
        own = f"{uid}-{result['device']}"
        variable = f"DEVICE_{result['device'].replace('-', '_')}={result['pool']}/{result['device']}"
        edits.append({"name": own, "containerEdits": {"env": [variable]}})
        names = field(1, result["request"]) + field(2, result["pool"]) + field(3, result["device"])
        answer += field(1, names + field(4, f"{DRIVER}/claim={own}"))
    (CDI / f"{uid}.json").write_text(json.dumps({"cdiVersion": "0.5.0", "kind": f"{DRIVER}/claim", "devices": edits}))
    return answer


def prepare(request, context):
    return b"".join(field(1, field(1, claim[1]) + field(2, prepare_claim(*claim))) for claim in claims_in(request))


def unprepare(request, context):
    for _, uid, _ in claims_in(request):
        (CDI / f"{uid}.json").unlink(missing_ok=True)
    return b"".join(field(1, field(1, uid) + field(2, b"")) for _, uid, _ in claims_in(request))


def service(name, **methods):
    return grpc.method_handlers_generic_handler(
        name, {key: grpc.unary_unary_rpc_method_handler(each) for key, each in methods.items()}
    )


for folder in (ENDPOINT.parent, CDI):
    folder.mkdir(parents=True, exist_ok=True)
services = [
    service(
        "pluginregistration.Registration",
        GetInfo=get_info,
        NotifyRegistrationStatus=lambda request, context: print("registered", flush=True) or b"",
    ),
    service("k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin", NodePrepareResources=prepare, NodeUnprepareResources=unprepare),
]
server = grpc.server(ThreadPoolExecutor(4), services)
for path in (ENDPOINT, f"/var/lib/kubelet/plugins_registry/{DRIVER}-reg.sock"):
    server.add_insecure_port(f"unix:{path}")
server.start()
server.wait_for_termination()

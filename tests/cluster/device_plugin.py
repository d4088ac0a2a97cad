"""A device plugin for tests: it advertises so many nvidia.com/gpu, and gives a container their ids in GPUS.

usage: device_plugin.py COUNT
"""

import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from protobuf import field, parts

FOLDER = "/var/lib/kubelet/device-plugins"
SOCKET = "nvidia-gpu.sock"


def list_and_watch(request, context):
    ids = [f"GPU-{socket.gethostname()}-{index}" for index in range(int(sys.argv[1]))]
    yield b"".join(field(1, field(1, name) + field(2, "Healthy")) for name in ids)
    ended = threading.Event()
    context.add_callback(ended.set)
    ended.wait()


def allocate(request, context):
    variables = [field(1, "GPUS") + field(2, b",".join(sorted(parts(container)))) for container in parts(request)]
    return b"".join(field(1, field(1, variable)) for variable in variables)


HANDLERS = {
    "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda request, context: b""),
    "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
    "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
}

while True:
    server = grpc.server(
        ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", HANDLERS)]
    )
    server.add_insecure_port(f"unix:{FOLDER}/{SOCKET}")
    server.start()
    with grpc.insecure_channel(f"unix:{FOLDER}/kubelet.sock") as kubelet:
        registration = field(1, "v1beta1") + field(2, SOCKET) + field(3, "nvidia.com/gpu")
        kubelet.unary_unary("/v1beta1.Registration/Register")(registration, wait_for_ready=True)
    while os.path.exists(f"{FOLDER}/{SOCKET}"):  # A kubelet that starts removes it.
        time.sleep(0.5)
    server.stop(0).wait()

"""The job of tests/gpu/check.py. It uses its first CUDA device through the driver alone, so it needs no PyTorch.

usage: cuda_job.py count | hold MIB | spin | resume
"""

import ctypes
import os
import signal
import sys
import time
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

SQUARE = (Path(__file__).resolve().parents[2] / "src/cli/square.ptx").read_bytes()
# It keeps the card busy for 20 million clock ticks.
SPIN = b"""
.visible .entry spin(.param .u64 out) {
  .reg .pred %p;
  .reg .b64 %rd<2>;
  mov.u64 %rd0, %clock64;
  add.u64 %rd0, %rd0, 20000000;
again:
  mov.u64 %rd1, %clock64;
  setp.lt.u64 %p, %rd1, %rd0;
  @%p bra again;
  ret;
}
"""
cuda = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    code = getattr(cuda, name)(*arguments)
    assert code == 0, f"{name} gave CUDA error {code}"


def count_devices():
    count = c_int()
    return 0 if cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count)) else count.value


class Card:
    def __init__(self, ordinal=0, mebibytes=1):
        device, context, self.module, self.memory = c_int(), c_void_p(), c_void_p(), c_uint64()
        call("cuInit", 0)
        call("cuDeviceGet", byref(device), ordinal)
        call("cuDevicePrimaryCtxRetain", byref(context), device)
        call("cuCtxSetCurrent", context)
        call("cuModuleLoadData", byref(self.module), SQUARE + SPIN)
        call("cuMemAlloc_v2", byref(self.memory), c_size_t(mebibytes << 20))

    def launch(self, name):
        function, parameters = c_void_p(), (c_void_p * 1)(ctypes.addressof(self.memory))
        call("cuModuleGetFunction", byref(function), self.module, name)
        call("cuLaunchKernel", function, 1, 1, 1, 32, 1, 1, 0, None, parameters, None)
        call("cuCtxSynchronize")

    def square(self, number):
        squares = (c_uint32 * 32)()
        self.launch(b"square")
        call("cuMemcpyDtoH_v2", squares, self.memory, c_size_t(ctypes.sizeof(squares)))
        return squares[number]


def hold(mebibytes):
    """Until the file `end` appears. It then shows that its context still works."""
    card = Card(mebibytes=mebibytes)
    print("ready", flush=True)
    while not Path("end").exists():
        time.sleep(0.1)
    print(card.square(7))


def spin():
    card = Card()
    print("ready", flush=True)
    while not Path("end").exists():
        card.launch(b"spin")
    print("idle", flush=True)
    signal.pause()


def resume():
    """Its first attempt saves a result of the card's at SIGTERM, and its second goes on from that."""
    card, checkpoint = Card(), Path(os.environ["BERTH_CHECKPOINT_DIR"], "saved")
    if checkpoint.exists():
        print("resumed with", card.square(int(checkpoint.read_text())))
        return
    stops = []
    signal.signal(signal.SIGTERM, lambda *_: stops.append(True))
    print("ready", flush=True)
    while not stops:
        card.launch(b"spin")
    checkpoint.write_text(str(card.square(3)))


if __name__ == "__main__":
    if sys.argv[1] == "count":
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # As a job may.
        print(count_devices())
    elif sys.argv[1] == "hold":
        hold(int(sys.argv[2]))
    else:
        {"spin": spin, "resume": resume}[sys.argv[1]]()

"""One process of a torchrun. It computes on its own card, adds up with the others, and stays until `end` appears."""

import os
import time
from pathlib import Path

import torch
import torch.distributed as dist
from cuda_job import Card

rank = int(os.environ["LOCAL_RANK"])
if torch.version.cuda:
    # PyTorch counts its devices through NVML, by the numbers in CUDA_VISIBLE_DEVICES.
    assert torch.cuda.device_count() == int(os.environ["LOCAL_WORLD_SIZE"])
    torch.cuda.set_device(rank)
    total = torch.tensor([3.0], device="cuda") ** 2
else:
    total = torch.tensor([float(Card(rank).square(3))])
dist.init_process_group("nccl" if torch.version.cuda else "gloo")
dist.all_reduce(total)
if dist.get_rank() == 0:
    print(f"{dist.get_world_size()} processes have {int(total.item())}", flush=True)
while not Path("end").exists():
    time.sleep(0.1)
dist.destroy_process_group()

"""A stand-in for NVIDIA's driver and toolkit, laid out as they are installed; and the GPU Operator's values."""

import fcntl
import os
import shutil
import stat

import yaml
from harness import BUILD, GPU, ROOT

FIRST_MINOR = 200  # No real card has it.
CAPS_MAJOR = 241  # It is for local use.
# Of the device files card0 to card3. No driver is behind them, so one that may be opened is "No such device".
LIST_OPEN_CARDS = r"for i in 0 1 2 3; do cat card$i 2>&1 | grep -q not\ permitted || printf $i; done"
CPUS = sorted(os.sched_getaffinity(0))
# As `nvidia-smi mig -lgipp` lists them: NVML's kind, id, compute slices, maximum, MiB, memory slices, starts.
PROFILES = {
    "1g.10gb": (0, 19, 1, 7, 9984, 1, *range(7)),
    "1g.10gb+me": (7, 20, 1, 1, 9984, 1, *range(7)),
    "1g.20gb": (9, 15, 1, 4, 20096, 2, 0, 2, 4, 6),
    "2g.20gb": (1, 14, 2, 3, 20096, 2, 0, 2, 4),
    "3g.40gb": (2, 9, 3, 2, 40448, 4, 0, 4),
    "4g.40gb": (3, 5, 4, 1, 40448, 4, 0),
    "7g.80gb": (4, 0, 7, 1, 81152, 8, 0),
}
NAMES = {str(row[1]): name for name, row in PROFILES.items()}
H100 = {
    "name": lambda i: "NVIDIA H100 80GB HBM3",
    "mib": lambda i: 81559,
    "pci": lambda i: 0x233010DE,
    "capability": lambda i: [9, 0],
}
# With UUIDs of the real form, which CUDA needs.
FOR_CUDA = H100 | {
    "uuid": lambda i: f"GPU-{i}{i}{i}0abcd-0123-4567-89ab-0123456789af",
    "gauges": lambda i: [0, 70, 30],
    "busy": lambda i: "",
}
WSL2 = {
    "name": lambda i: "NVIDIA GeForce RTX 4090",
    "minor": lambda i: None,
    "mig": lambda i: None,
    "profiles": lambda i: None,
}


class Driver:
    """A100s, two on each socket, unless `facts` says otherwise. Each fact is a function of the card's index, and
    None if the driver does not tell it."""

    def __init__(self, folder, cards=4, **facts):
        self.root = folder / "driver"
        self.folder = self.root / "usr/lib64/stand-in"
        programs = self.root / "usr/bin"
        path = f"{programs}:/usr/sbin:/usr/bin:/sbin:/bin"
        self.env = {"LD_LIBRARY_PATH": str(self.folder.parent), "PATH": path}
        usual = {
            "name": lambda i: "NVIDIA A100 80GB PCIe",
            "uuid": lambda i: f"GPU-{i}{i}{i}",
            "mib": lambda i: 81920,
            "minor": lambda i: FIRST_MINOR + 3 - i,
            "numa": lambda i: i // 2,
            "cpus": lambda i: CPUS[0] if i < 2 else CPUS[-1],
            "ancestors": lambda i: [40 if j // 2 == i // 2 else 50 for j in range(cards)],
            "pci": lambda i: 0x20B510DE,
            "capability": lambda i: [8, 0],
            "mig": lambda i: 0,
            "profiles": lambda i: "\n".join(" ".join(map(str, row)) for row in PROFILES.values()),
        }
        for card in range(cards):
            (self.folder / str(card)).mkdir(parents=True)
            for name, fact in (usual | facts).items():
                if fact(card) is not None:
                    self.set(card, name, fact(card))
            for name in ("contexts", "drafts"):
                (self.folder / str(card) / name).mkdir()
                (self.folder / str(card) / name).chmod(0o777)
            if os.geteuid() == 0 and (minor := self.read(f"{card}/minor")):
                os.mknod(self.folder / str(card) / "device", stat.S_IFCHR, os.makedev(195, int(minor[0])))
                os.chmod(self.folder / str(card) / "device", 0o666)
        (self.folder / "version").write_text("580.65.06")
        (self.folder / "open").touch()
        (self.folder / "count").write_text(str(cards))
        programs.mkdir()
        shutil.copy(BUILD / "nvml/libnvidia-ml.so.1", self.folder.parent)
        shutil.copy(BUILD / "nvml/libcuda.so.1", self.folder.parent)
        shutil.copy(BUILD / "nvml/nvidia-cuda-mps-control", programs)
        shutil.copy(ROOT / "tests/nvml/nvidia_ctk.py", programs / "nvidia-ctk")
        shutil.copy(ROOT / "tests/nvml/nvidia-smi.sh", programs)
        shutil.copy(ROOT / "tests/nvml/nvidia_smi.py", programs / "nvidia-smi")

    def set(self, card, name, value=1):
        draft = self.folder / str(card) / f"{name}.draft"
        draft.write_text(" ".join(map(str, value)) if isinstance(value, list) else str(value))
        draft.rename(draft.with_suffix(""))

    def clear(self, card, name):
        (self.folder / str(card) / name).unlink()

    def read(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def run(self, card, *pids, mib=0, instance=0):
        self.set(card, "processes", "".join(f"{pid} {mib} {instance}\n" for pid in pids))

    def xid(self, card, xid, instance=""):
        with (self.folder / "xids").open("a") as file:
            file.write(f"{card} {xid} {instance}\n")

    def is_open(self):
        with (self.folder / "open").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def mount_proc(self, root=None):
        """Shell commands that give a mount namespace what the kernel's driver says of MIG. The minor of a GPU
        instance's file is 1000 x card + 10 x id, and that of its compute instance one more. `root` is where
        `self.root` is there."""
        lines = ["config 1", "monitor 2"]
        for card in range(int(self.read("count")[0])):
            for number in range(1, 8):
                stem, minor = f"gpu{self.read(f'{card}/minor')[0]}/gi{number}", 1000 * card + 10 * number
                lines += [f"{stem}/access {minor}", f"{stem}/ci0/access {minor + 1}"]
        (self.root / "proc/nvidia-caps").mkdir(parents=True, exist_ok=True)
        (self.root / "proc/nvidia-caps/mig-minors").write_text("\n".join(lines) + "\n")
        (self.root / "devices").write_text(f"Character devices:\n195 nvidia\n{CAPS_MAJOR} nvidia-caps\n")
        root = root or self.root
        return f"mount --bind {root}/proc /proc/driver; mount --bind {root}/devices /proc/devices"

    def instances(self, card=0):
        rows = sorted((int(row[2]), NAMES[row[1]]) for row in map(str.split, self.read(f"{card}/instances")))
        return [f"{name}@{start}" for start, name in rows]

    def take_changes(self):
        changes = self.read("changes")
        (self.folder / "changes").unlink(missing_ok=True)
        return changes


def after(script):
    """A wrapper that runs a server in a mount namespace of its own, after these shell commands."""
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def PluginConfig(mode="timeSlicing", replicas=4, name=GPU, **settings):
    sharing = {mode: {"resources": [{"name": name, "replicas": replicas}], **settings}}
    return yaml.safe_dump({"version": "v1", "sharing": sharing})


def Sharing(mode="timeSlicing", replicas=4, **settings):
    data = {"any": PluginConfig(mode, replicas, **settings)}
    return {"devicePlugin": {"config": {"create": True, "name": "sharing", "default": "any", "data": data}}}


def Layouts(strategy="mixed", **layouts):
    """Each layout is counts by profile, for every card. Its name has - for _."""
    configs = {"all-disabled": [{"devices": "all", "mig-enabled": False}]}
    for name, counts in layouts.items():
        configs[name.replace("_", "-")] = [{"devices": "all", "mig-enabled": True, "mig-devices": counts}]
    data = {"config.yaml": yaml.safe_dump({"version": "v1", "mig-configs": configs})}
    return {"mig": {"strategy": strategy}, "migManager": {"config": {"create": True, "name": "layouts", "data": data}}}


def asking(workload, resource, count=1):
    """The workload, with a first container that asks for this in place of GPUs."""
    spec = workload["spec"]
    spec.get("template", workload)["spec"]["containers"][0]["resources"] = {"limits": {resource: count}}
    return workload


def mig(profile):
    return f"nvidia.com/mig-{profile}"


def write_values(path, values):
    path.with_suffix(".draft").write_text(values if isinstance(values, str) else yaml.safe_dump(values))
    return path.with_suffix(".draft").rename(path)

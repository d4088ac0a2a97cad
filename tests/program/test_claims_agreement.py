"""berth and the real kube-scheduler must allow a claim the same nodes, and all that berth writes must pass the checker.

In each random cluster berth first allocates some claims. Then both judge others, as in test_agreement.py.
kube-scheduler 1.34 has faults of its own. The claims avoid some, and an exhaustive search settles the rest.
"""

import collections
import random
import re

import pytest
from dra import (
    GATES,
    NVIDIA,
    ROOT,
    Claimant,
    Class,
    Device,
    DynamicMig,
    FirstAvailable,
    Request,
    Shared,
    Slice,
)
from dra_checker import Checker, quantity, results_of
from harness import eventually
from kube import Extender, Node

NET = "net.example.com"
PLACED, JUDGED = 12, 100


def attribute(device, name):
    return next(iter(device["attributes"].get(name, {"none": None}).values()))


def memory(device):
    return quantity(device["capacity"]["memory"]["value"])


OWN, SIZE = f"device.attributes['{NVIDIA}']", f"device.capacity['{NVIDIA}'].memory"
CLASSES = {
    "gpu": (f"device.driver == '{NVIDIA}' && {OWN}.type == 'gpu'", lambda d: attribute(d, "type") == "gpu"),
    "mig": (f"{OWN}.?type.orValue('') == 'mig'", lambda d: attribute(d, "type") == "mig"),
    "net": (
        f'device.driver.startsWith("net.") && "speed" in device.attributes["{NET}"]',
        lambda d: attribute(d, "speed"),
    ),
}
SELECTORS = {
    "gpu": {
        f"{SIZE}.compareTo(quantity('40Gi')) >= 0": lambda d: memory(d) >= 40 << 30,
        f"{SIZE}.isLessThan(quantity('80Gi'))": lambda d: memory(d) < 80 << 30,
        f"has({OWN}.model) && {OWN}.model.lowerAscii().matches('^[ah]100')": lambda d: (
            attribute(d, "model") in ("A100", "H100")
        ),
        f"{OWN}.?index.orValue(0) in [0, 1, 3]": lambda d: attribute(d, "index") in (None, 0, 1, 3),
        f"cel.bind(own, {OWN}, 'index' in own ? own.index % 2 == 1 : true)": lambda d: (
            attribute(d, "index") not in (0, 2, 4)
        ),
        f"{OWN}.ecc || !has({OWN}.ecc)": lambda d: attribute(d, "ecc") is not False,
        "!device.allowMultipleAllocations": lambda d: not d.get("allowMultipleAllocations"),
    },
    "mig": {
        f"{OWN}.profile == '{name}'": lambda d, name=name: attribute(d, "profile") == name
        for name in ("1g.5gb", "2g.10gb", "3g.20gb")
    },
    "net": {f"device.attributes['{NET}'].speed > 100": lambda d: attribute(d, "speed") > 100},
}
MEANINGS = dict(CLASSES.values()) | {text: meaning for own in SELECTORS.values() for text, meaning in own.items()}


def padded(node, devices, *driver, **place):
    """For a request's Nth device, kube-scheduler 1.34 also tests the capacity of the slice's Nth.

    It crashes if there is none (Kubernetes issue 133705). So a slice begins with large devices that no class takes.
    """
    spares = [Device(f"spare-{i}", {"type": "spare"}, "1Ti") for i in range(6)]
    return Slice(node, spares + devices, *driver, **place)


class World:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.nodes = [Node(f"n{i}", 0, {"rack": dice.choice("ab")}) for i in range(6)]
        self.slices = []
        for node in (each["metadata"]["name"] for each in self.nodes):
            self.slices.append(
                DynamicMig(node, dice.randint(1, 2)) if dice.random() < 0.3 else padded(node, self.gpus())
            )
            if dice.random() < 0.6:
                self.slices.append(padded(node, self.adapters(), NET))
        in_rack = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "In", "values": ["a"]}]}]}
        self.slices.append(
            padded("far", self.adapters(), NET, **dice.choice([{"allNodes": True}, {"nodeSelector": in_rack}]))
        )

    def gpus(self):
        dice, devices = self.dice, []
        is_shared = dice.random() < 0.25
        for i in range(dice.randint(1, 6)):
            model, size = dice.choice([("L4", "24Gi"), ("A100", "40Gi"), ("H100", "80Gi")])
            facts = {"type": "gpu", "model": model, "index": i, "ecc": dice.random() < 0.7, ROOT: dice.choice("xyz")}
            taints = {"taints": [{"key": "xid", "effect": "NoSchedule"}]} if dice.random() < 0.15 else {}
            devices.append(Device(f"gpu-{i}", facts, size, **taints, **Shared(size) if is_shared else {}))
        return devices

    def adapters(self):
        facts = [
            {"speed": self.dice.choice([100, 400]), ROOT: self.dice.choice("xyz")}
            for _ in range(self.dice.randint(1, 2))
        ]
        return [Device(f"nic-{i}", own) for i, own in enumerate(facts)]

    def request(self, name):
        dice = self.dice
        kind = dice.choice(["gpu", "gpu", "gpu", "mig", "net"])
        selectors = dice.sample(sorted(SELECTORS[kind]), int(dice.random() < 0.5))
        # kube-scheduler 1.34 fails a later alternative that asks for `All`, even where all are free.
        count, fields = dice.choice([1, 1, 1, 2, 2, 3, 1 if name == "v" else "all"]), {}
        if dice.random() < 0.3:
            fields["tolerations"] = [{"key": "xid", "operator": "Exists"}]
        if kind == "gpu" and count == 1 and dice.random() < 0.4:
            fields["capacity"] = {"requests": {"memory": dice.choice(["9500Mi", "20Gi", "30Gi"])}}
        return Request(count, *selectors, name=name, of=kind, **fields)

    def misjudged(self, spec):
        """The nodes on which kube-scheduler 1.34 departs from the API's own rules for this claim.

        It holds admin access to what is left of counters and shared devices, and leaves full ones out of `All`.
        """
        signs = ("allowMultipleAllocations", "consumesCounters")[
            : 2 if "admin" in str(spec) else int("'All'" in str(spec))
        ]
        return {each["spec"]["nodeName"] for each in self.slices if any(sign in str(each) for sign in signs)}

    def claimant(self, name, **pod):
        dice, requests, constraints = self.dice, [], []
        for own in "rs"[: dice.choice([1, 1, 2])]:
            is_choice = dice.random() < 0.2
            requests.append(FirstAvailable(*map(self.request, "uv"), name=own) if is_choice else self.request(own))
        if "exactly" in requests[0] and len(requests) == 1 and dice.random() < 0.1:
            requests[0]["exactly"]["adminAccess"] = True
        # If all of one node's devices break a constraint, kube-scheduler gives up on the pod for every node.
        if "All" in str(requests):
            return Claimant(name, *requests, **pod)
        if dice.random() < 0.3:
            constraints.append({"matchAttribute": dice.choice([ROOT, f"{NVIDIA}/model", f"{NVIDIA}/parentUUID"])})
            constraints[0] |= dice.choice([{}, {"requests": ["r"]}])
        elif dice.random() < 0.3 and (pod or not re.search("'count': [23]", str(requests))):
            # kube-scheduler 1.34 does not keep the devices of one request distinct.
            constraints.append({"distinctAttribute": ROOT})
        return Claimant(name, *requests, constraints=constraints, **pod)


@pytest.fixture(scope="module")
def cluster(start_control_plane):
    with (
        start_control_plane(f"--feature-gates={GATES}", "--runtime-config=resource.k8s.io/v1alpha3=true") as made,
        Extender.serving() as settings,
    ):
        made.settings, made.berths_kubeconfig = settings, made.install()
        made.patch("Namespace", "default", {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}})
        yield made


def place_some(cluster, world, seed, run_controller):
    """Lets berth allocate what it can, and checks that. Returns the checker, and the devices that are held."""
    classes = [Class(name, expression) for name, (expression, _) in CLASSES.items()]
    cluster.create(*classes, *world.nodes, *world.slices)
    for number in range(PLACED):
        cluster.create(*world.claimant(f"b{seed}-{number}", schedulerName="berth"))
    controller = run_controller(cluster.berths_kubeconfig, "--lease-duration=4s")
    eventually(lambda: all(cluster.state(pod).startswith(("n", "Unschedulable")) for pod in cluster.pods()))
    controller.stop()
    claims = {each["metadata"]["name"]: each for each in cluster.call("GET", cluster.path("ResourceClaim"))["items"]}
    checker = Checker(world.slices, classes, world.nodes, MEANINGS)
    bound = [pod for pod in cluster.pods() if "nodeName" in pod["spec"]]
    for pod in bound:
        checker.check_claim(claims[pod["metadata"]["name"]], pod)
        cluster.patch("ResourceClaim", pod["metadata"]["name"], {"metadata": {"finalizers": None}})
    held = [result for claim in claims.values() for result in results_of(claim)]
    checker.check_totals(held)
    assert sum("allocation" in claim["status"] for claim in claims.values()) == len(bound)
    return checker, held


@pytest.mark.parametrize(
    ("seeds", "allowed"),
    [(range(4), 0), pytest.param(range(4, 60), 25, marks=pytest.mark.full)],
    ids=["400", "5600"],
)
def test_both_allow_a_claim_the_same_nodes(cluster, berth, run_controller, seeds, allowed):
    disagreements, sizes, placed, known = [], collections.Counter(), 0, 0
    for seed in seeds:
        world = World(seed)
        checker, held = place_some(cluster, world, seed, run_controller)
        placed += len(held)
        asked = {f"p{seed}-{number}": world.claimant(f"p{seed}-{number}") for number in range(JUDGED)}
        for objects in asked.values():
            cluster.create(*objects)
        scheduler = cluster.start_scheduler(f"--feature-gates={GATES}", **cluster.settings)
        eventually(lambda ended=scheduler.poll: all(map(cluster.state, cluster.pods())) or ended() is not None)
        assert scheduler.poll() is None, cluster.log_of("kube-scheduler").read_text()[-3000:]
        cluster.stop("kube-scheduler")
        for row in berth.json("plan", "--by-node", "--kubeconfig", cluster.kubeconfig)["pods"]:
            if row["name"] not in asked:
                continue
            spec = asked[row["name"]][0]["spec"]
            ours = {node for node, why in row["ruledOutBy"].items() if not why}
            theirs = Extender.allowed.get(row["name"], set())
            sizes["none" if not theirs else "all" if len(theirs) == len(world.nodes) else "some"] += 1
            for node in ours ^ theirs:
                assert (node in ours) == checker.can_allocate(spec, node, held), (row["name"], node, spec)
            if (ours ^ theirs) - world.misjudged(spec):
                disagreements.append((row["name"], sorted(ours), sorted(theirs), spec))
            known += bool((ours ^ theirs) & world.misjudged(spec))
        cluster.clear()

    print(f"{sizes}; {placed} devices checked; {known} known faults and {len(disagreements)} others")
    assert len(disagreements) <= allowed, f"{len(disagreements)} differ; the first: {disagreements[:3]}"
    assert sizes.total() == JUDGED * len(seeds) and sizes["some"] > sizes.total() / 3 and placed > 4 * len(seeds)

"""berth and the real kube-scheduler must allow a pod the same nodes.

kube-scheduler hands an extender the nodes that pass all its own filters. Ours notes them and refuses all, so no pod is
ever placed. berth's set comes from `plan --by-node` on the same live cluster.
"""

import collections
import random

import pytest
from harness import GPU, Container, Object, Pod, eventually
from kube import Extender, Node

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NODE_LABELS = {ZONE: ["z1", "z2", "z3"], "rack": ["r1", "r2"], "size": ["1", "4", "16"]}
POD_LABELS = {"app": ["a", "b", "c"], "tier": ["x", "y"]}
NAMESPACES = {"red": {"team": "one"}, "green": {"team": "one"}, "blue": {"team": "two"}}
DRIVER = "csi.example.com"
PODS_PER_CLUSTER = 25


class World:
    """One random cluster."""

    def __init__(self, seed):
        self.random, self.seed = random.Random(seed), seed
        self.nodes = [f"n{seed}-{number}" for number in range(self.random.randint(3, 8))]
        self.claims = collections.defaultdict(list)
        self.storage = []

    def maybe(self, chance):
        return self.random.random() < chance

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, make, chance, most=2):
        return [make() for _ in range(self.random.randint(1, most))] if self.maybe(chance) else []

    def fields(self, **made):
        """Of name=(chance, value), those that chance keeps."""
        return {name: value for name, (chance, value) in made.items() if self.maybe(chance)}

    def labels(self, table, chance):
        return {key: self.pick(*values) for key, values in table.items() if self.maybe(chance)}

    def expression(self, table):
        key = self.pick(*table)
        operator = self.pick("In", "In", "NotIn", "Exists", "DoesNotExist", *(["Gt", "Lt"] if key == "size" else []))
        count = {"In": 2, "NotIn": 1, "Gt": 1, "Lt": 1}.get(operator, 0)
        return {"key": key, "operator": operator, "values": self.random.sample(table[key], min(count, len(table[key])))}

    def selector(self):
        return {
            "matchLabels": self.labels(POD_LABELS, 0.45),
            "matchExpressions": self.some(lambda: self.expression(POD_LABELS), 0.3, 1),
        }

    def node_term(self):
        name = {"key": "metadata.name", "operator": self.pick("In", "NotIn"), "values": [self.pick(*self.nodes)]}
        return {
            "matchExpressions": self.some(lambda: self.expression(NODE_LABELS), 0.85),
            **self.fields(matchFields=(0.2, [name])),
        }

    def pod_term(self):
        return {"topologyKey": self.pick(HOSTNAME, ZONE, "rack")} | self.fields(
            labelSelector=(0.95, self.selector()),
            namespaces=(0.25, self.random.sample(list(NAMESPACES), 2)),
            namespaceSelector=(0.25, self.pick({}, {"matchLabels": {"team": self.pick("one", "two")}})),
        )

    def spread(self, key):
        selector = self.pick(self.selector(), {"matchExpressions": [{"key": "app", "operator": "Exists"}]})
        keyed = {"labelSelector": selector} | (
            {"matchLabelKeys": ["tier"]} if "tier" not in str(selector) and self.maybe(0.2) else {}
        )
        return (
            {
                "topologyKey": key,
                "maxSkew": self.pick(1, 1, 2),
                "whenUnsatisfiable": self.pick(*["DoNotSchedule"] * 9, "ScheduleAnyway"),
            }
            | (keyed if self.maybe(0.95) else {})
            | self.fields(nodeAffinityPolicy=(0.3, "Ignore"), nodeTaintsPolicy=(0.3, "Honor"))
        )

    def toleration(self):
        matching = self.pick({"operator": "Exists"}, {"operator": "Equal", "value": self.pick("v", "w")})
        keyed = {"key": self.pick("t1", "t2", "node.kubernetes.io/unschedulable"), **matching}
        return self.pick(keyed, keyed, {"operator": "Exists"}) | self.fields(
            effect=(0.4, self.pick("NoSchedule", "NoExecute"))
        )

    def container(self, name, chance):
        requests = self.fields(cpu=(chance, self.pick("500m", "1", "3")), memory=(chance, self.pick("1Gi", "5Gi")))
        limits = {GPU: self.pick(1, 2)} if self.maybe(chance) else {}
        port = {"containerPort": 80, "hostPort": self.pick(80, 81), "protocol": self.pick("TCP", "TCP", "UDP")}
        port |= self.fields(hostIP=(0.4, self.pick("10.0.0.1", "10.0.0.2", "0.0.0.0")))
        resources = {"requests": requests, "limits": limits}
        return Container(name, image="i", resources=resources, **self.fields(ports=(0.25, [port])))

    def node(self, name):
        taints = [
            {
                "key": key,
                "value": self.pick("v", "w"),
                "effect": self.pick("NoSchedule", "NoExecute", "PreferNoSchedule"),
            }
            for key in ("t1", "t2")
            if self.maybe(0.12)
        ]
        cordoned = self.maybe(0.08)
        taints += [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}] * cordoned
        node = Node(
            name,
            self.pick(0, 4, 8, 8),
            self.labels(NODE_LABELS, 0.85),
            self.pick(3, 110, 110),
            taints=taints,
            unschedulable=cordoned,
        )
        node["status"]["allocatable"] |= {"cpu": self.pick("4", "16"), "memory": self.pick("12Gi", "64Gi")}
        return node

    def csi_node(self, name):
        driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": self.pick(1, 2, 9)}}
        return Object("storage.k8s.io/v1", "CSINode", name, {"drivers": [driver]})

    def volume(self, name, **spec):
        term = lambda: {"matchExpressions": [self.expression(NODE_LABELS | {HOSTNAME: self.nodes})]}  # noqa: E731
        spec |= self.fields(nodeAffinity=(0.7, {"required": {"nodeSelectorTerms": self.some(term, 1)}}))
        spec |= {"capacity": {"storage": self.pick("1Gi", "5Gi")}, "csi": {"driver": DRIVER, "volumeHandle": name}}
        return Object(
            "v1",
            "PersistentVolume",
            name,
            {"accessModes": ["ReadWriteOnce"], **spec},
            labels=self.labels({"disk": ["ssd", "hdd"]}, 0.8),
        )

    def make_storage(self):
        for kind, mode in (
            ("static", "WaitForFirstConsumer"),
            ("cloud", "WaitForFirstConsumer"),
            ("eager", "Immediate"),
        ):
            zones = [{"matchLabelExpressions": [{"key": ZONE, "values": self.random.sample(NODE_LABELS[ZONE], 2)}]}]
            fields = {
                "provisioner": "kubernetes.io/no-provisioner" if kind == "static" else DRIVER,
                "volumeBindingMode": mode,
            }
            metadata = {"name": f"{kind}-{self.seed}"}
            self.storage.append(
                {
                    "apiVersion": "storage.k8s.io/v1",
                    "kind": "StorageClass",
                    "metadata": metadata,
                    **fields,
                    **self.fields(allowedTopologies=(0.6, zones)),
                }
            )
        for number in range(4):
            kind = self.pick("static", "static", "static", "cloud")
            self.storage.append(self.volume(f"free-{self.seed}-{number}", storageClassName=f"{kind}-{self.seed}"))
        for number in range(12):
            namespace, name = self.pick(*NAMESPACES), f"c{self.seed}-{number}"
            kind = self.pick("bound", "bound", "bound", "static", "static", "cloud", "cloud", "eager")
            spec = {
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": self.pick("1Gi", "1Gi", "2Gi")}},
            }
            spec |= {"storageClassName": f"{kind}-{self.seed}"} | self.fields(
                selector=(0.2, {"matchLabels": {"disk": "ssd"}})
            )
            annotations = {}
            if kind == "bound":
                spec |= {"volumeName": name, "accessModes": [self.pick("ReadWriteOnce", "ReadWriteOncePod")]}
                annotations = {"pv.kubernetes.io/bind-completed": "yes"}
                volume = self.volume(name, claimRef={"namespace": namespace, "name": name})
                volume["metadata"]["labels"] |= self.labels({ZONE: ["z1", "z2__z3"]}, 0.3)
                self.storage.append(volume)
            self.storage.append(
                Object("v1", "PersistentVolumeClaim", name, spec, namespace=namespace, annotations=annotations)
            )
            self.claims[namespace].append((name, kind))

    def pod(self, name, running):
        namespace = self.pick("red", "red", *NAMESPACES)
        affinity = {"podAntiAffinity": {REQUIRED: self.some(self.pod_term, 0.08 if running else 0.25)}}
        claims = [claim for claim, kind in self.claims[namespace] if kind == "bound" or not running]
        claims = self.random.sample(claims, min(len(claims), self.pick(0, 0, 0, 0, 0, 1, 1, 2)))
        init = self.container("init", 0.5) | self.fields(restartPolicy=(0.5, "Always"))
        spec = {
            "containers": [self.container("main", 0.5)],
            "volumes": [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims],
            **self.fields(initContainers=(0.2, [init])),
        }
        if running:
            spec["nodeName"] = self.pick(*self.nodes)
        else:
            affinity["podAffinity"] = {REQUIRED: self.some(self.pod_term, 0.25)}
            affinity |= self.fields(
                nodeAffinity=(0.25, {REQUIRED: {"nodeSelectorTerms": self.some(self.node_term, 1)}})
            )
            spreads = [self.spread(key) for key in (HOSTNAME, ZONE, "rack") if self.maybe(0.17)]
            for spread in spreads:
                spread |= self.fields(
                    minDomains=(0.2 * (spread["whenUnsatisfiable"] == "DoNotSchedule"), self.pick(2, 4))
                )
            spec |= {
                "nodeSelector": self.labels(NODE_LABELS, 0.06),
                "tolerations": self.some(self.toleration, 0.5),
                "topologySpreadConstraints": spreads,
            }
        pod = Pod(name, labels=self.labels(POD_LABELS, 0.8), affinity=affinity, **spec)
        pod["metadata"]["namespace"] = namespace
        return pod

    def build(self, cluster):
        self.make_storage()
        cluster.create(*map(self.node, self.nodes), *(self.csi_node(name) for name in self.nodes if self.maybe(0.7)))
        for item in self.storage:
            cluster.create(item)
            if item["kind"] != "StorageClass":
                bound = "claimRef" in item["spec"] or "volumeName" in item["spec"]
                phase = "Bound" if bound else "Available" if item["kind"] == "PersistentVolume" else "Pending"
                cluster.call("PATCH", cluster.made[-1] + "/status", {"status": {"phase": phase}})
        for number in range(self.random.randint(2, 14)):
            cluster.create(self.pod(f"running-{self.seed}-{number}", True))
            if self.maybe(0.12):
                cluster.call("DELETE", cluster.made[-1])
            elif self.maybe(0.1):
                cluster.call("PATCH", cluster.made[-1] + "/status", {"status": {"phase": "Succeeded"}})


@pytest.fixture(scope="module")
def cluster(start_control_plane):
    plugins = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection"
    with (
        start_control_plane(f"--disable-admission-plugins={plugins}") as made,
        Extender.serving() as settings,
    ):
        for name, labels in NAMESPACES.items():
            made.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        made.settings = settings
        yield made


@pytest.mark.parametrize(
    "seeds", [range(20), pytest.param(range(20, 240), marks=pytest.mark.full)], ids=["500", "5500"]
)
def test_both_allow_a_pod_the_same_nodes(cluster, berth, seeds):
    disagreements, sizes, causes = [], collections.Counter(), collections.Counter()
    for seed in seeds:
        world = World(seed)
        world.build(cluster)
        pods = {f"p{seed}-{number}": world.pod(f"p{seed}-{number}", False) for number in range(PODS_PER_CLUSTER)}
        cluster.create(*pods.values())
        # Started anew, so that it has read all of the cluster before it judges a pod.
        cluster.start_scheduler(**cluster.settings)
        waiting = "/api/v1/pods?fieldSelector=spec.nodeName%3D"
        eventually(lambda: all(pod["status"].get("conditions") for pod in cluster.call("GET", waiting)["items"]))  # noqa: B023
        cluster.stop("kube-scheduler")
        for row in berth.json("plan", "--by-node", "--kubeconfig", cluster.kubeconfig)["pods"]:
            if row["name"] not in pods:
                continue
            ours = {node for node, why in row["ruledOutBy"].items() if not why}
            theirs = Extender.allowed.get(row["name"], set())
            sizes["none" if not theirs else "all" if len(theirs) == len(world.nodes) else "some"] += 1
            causes.update(" ".join(why.split()[:3]) for why in row["ruledOutBy"].values())
            if ours != theirs:
                disagreements.append(
                    (row["name"], sorted(theirs), row["ruledOutBy"], row["message"], pods[row["name"]])
                )
        cluster.clear()

    print(sizes, causes)
    assert not disagreements, f"{len(disagreements)} differ; the first: {disagreements[:3]}"
    assert sizes.total() == PODS_PER_CLUSTER * len(seeds) and sizes["some"] > sizes.total() / 3
    for cause in (
        "its pod affinity",
        "a pod anti-affinity",
        "its topology spread",
        "a host port",
        "having no volume",
        "the limit on",
        "another pod using",
    ):
        assert causes[cause] > len(seeds) / 10, cause

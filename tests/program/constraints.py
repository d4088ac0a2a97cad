"""Pod affinity and volumes, which tie a pod to some nodes."""

from harness import Object

HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def Near(kind, app, key=HOSTNAME):
    return {kind: {REQUIRED: [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]}}


def Claim(name, storage_class, size="1Gi"):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class}
    return Object("v1", "PersistentVolumeClaim", name, spec | {"resources": {"requests": {"storage": size}}})


def Volume(name, storage_class, node, size="1Gi", **spec):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
    spec |= {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class, "capacity": {"storage": size}}
    spec |= {"local": {"path": "/v"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    return Object("v1", "PersistentVolume", name, spec)


def StorageClass(name, provisioner="kubernetes.io/no-provisioner"):
    fields = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    return {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}, **fields}

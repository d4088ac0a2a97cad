"""Sets of each kind, in one line each."""

import copy

from harness import GPU, Container, Object

REQUIRED = "kueue.x-k8s.io/podset-required-topology"


KINDS = {
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "PyTorchJob": "kubeflow.org/v1",
    "MPIJob": "kubeflow.org/v2beta1",
    "LeaderWorkerSet": "leaderworkerset.x-k8s.io/v1",
    "RayCluster": "ray.io/v1",
    "RayJob": "ray.io/v1",
    "TrainJob": "trainer.kubeflow.org/v1alpha1",
    "PodGroup": "scheduling.x-k8s.io/v1alpha1",
}
TRAINING = "training.kubeflow.org/"


def Definition(kind, api_version):
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": kind.lower() + "s"},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    approval = {"api-approved.kubernetes.io": "unapproved, for a test"}
    return Object(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{kind.lower()}s.{group}", spec, annotations=approval
    )


def reference(owner):
    keys = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    return [keys | {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}]


def Member(owner, name, template, labels):
    template = copy.deepcopy(template)
    metadata = template["metadata"] | {"name": name, "ownerReferences": reference(owner)}
    metadata["labels"] = metadata.get("labels", {}) | labels
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def ChildJob(owner, name, spec, labels):
    spec = copy.deepcopy(spec)
    spec["template"]["metadata"]["labels"] = spec["template"]["metadata"].get("labels", {}) | labels
    return Object("batch/v1", "Job", name, spec, labels=labels, ownerReferences=reference(owner))


def Template(gpus=0, annotations=None, **container):
    containers = [Container(gpus=gpus, image="busybox:test", **container)]
    return {
        "metadata": {"annotations": annotations or {}},
        "spec": {"restartPolicy": "Never", "containers": containers},
    }


def Role(name, pods, template, replicas=1, **fields):
    job = {"parallelism": pods, "completions": pods, "completionMode": "Indexed", "template": template}
    return {"name": name, "replicas": replicas, "template": {"spec": job}, **fields}


def JobSet(name, *roles, labels=None, **spec):
    return Object(
        "jobset.x-k8s.io/v1alpha2", "JobSet", name, {"replicatedJobs": list(roles), **spec}, labels=labels or {}
    )


def PyTorchJob(name, workers, template, labels=None, **spec):
    roles = {"Master": {"template": template}, "Worker": {"replicas": workers, "template": template}}
    return Object("kubeflow.org/v1", "PyTorchJob", name, {"pytorchReplicaSpecs": roles, **spec}, labels=labels or {})


def MPIJob(name, workers, template, launcher=None, labels=None, **spec):
    roles = {"Launcher": {"template": launcher or Template()}, "Worker": {"replicas": workers, "template": template}}
    return Object("kubeflow.org/v2beta1", "MPIJob", name, {"mpiReplicaSpecs": roles, **spec}, labels=labels or {})


def LeaderWorkerSet(name, groups, size, template, **spec):
    group = {"size": size, "workerTemplate": template}
    return Object(
        "leaderworkerset.x-k8s.io/v1",
        "LeaderWorkerSet",
        name,
        {"replicas": groups, "leaderWorkerTemplate": group, **spec},
    )


def RayCluster(name, workers, template, labels=None, group=None, **spec):
    groups = [{"groupName": "gpu", "replicas": workers, "template": template, **(group or {})}]
    spec = {"headGroupSpec": {"template": Template()}, "workerGroupSpecs": groups, **spec}
    return Object("ray.io/v1", "RayCluster", name, spec, labels=labels or {})


def TrainJob(name, nodes, gpus, labels=None, **spec):
    trainer = {"numNodes": nodes, "resourcesPerNode": {"limits": {GPU: gpus}}}
    spec = {"runtimeRef": {"name": "torch"}, "trainer": trainer, **spec}
    return Object(KINDS["TrainJob"], "TrainJob", name, spec, labels=labels or {})


def RayJob(name, workers, template, labels=None, **spec):
    spec = {"shutdownAfterJobFinishes": True, "rayClusterSpec": RayCluster("", workers, template)["spec"], **spec}
    return Object(KINDS["RayJob"], "RayJob", name, spec, labels=labels or {})


def VolcanoJob(name, tasks, labels=None, **spec):
    tasks = [{"name": task, "replicas": pods, "template": template} for task, (pods, template) in tasks.items()]
    return Object("batch.volcano.sh/v1alpha1", "Job", name, {"tasks": tasks, **spec}, labels=labels or {})

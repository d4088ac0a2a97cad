"""Sets of each kind, in one line each."""

from harness import Container, Object

REQUIRED = "kueue.x-k8s.io/podset-required-topology"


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

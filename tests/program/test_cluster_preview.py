"""The controller's preview of a Job, which must agree with what its pod would meet."""

import pytest
from cluster_monitor import ask_for_preview, usage_token
from constraints import Claim, Near, StorageClass, Volume
from harness import Job, Pod, eventually
from kube import Node


@pytest.fixture
def preview(cluster, controller):
    """The nodes that a Job with this pod would start on now, or why it would wait."""
    cluster.create(Node("small", 2), Node("large", 8))

    def ask(labels=None, **spec):
        job = Job("j", gpus=1)
        job["spec"]["template"]["spec"] |= spec
        job["spec"]["template"]["metadata"] = {"labels": labels or {}}
        status, answer = ask_for_preview(cluster, controller, job)
        assert status == 200, answer
        return answer["waiting"]["message"] if "waiting" in answer else answer["nodes"]

    eventually(lambda: ask() == ["small"])
    return ask


def test_it_takes_a_token_of_the_jobs_namespace(cluster, controller):
    assert ask_for_preview(cluster, controller, Job("j", gpus=1))[0] == 200
    for token in ("forged", usage_token(cluster, namespace="default")):
        assert ask_for_preview(cluster, controller, Job("j", gpus=1), token)[0] == 403
    assert ask_for_preview(cluster, controller, Pod("p", gpus=1))[0] == 403


def test_it_follows_volumes_and_names_a_claim_that_is_missing(cluster, preview):
    data = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": Claim("", "disk")["spec"]}}}
    assert 'claim "data" does not exist' in preview(volumes=[data])
    cluster.create(StorageClass("disk"), Volume("data", "disk", "large"), Claim("data", "disk"))
    eventually(lambda: preview(volumes=[data]) == ["large"])
    assert preview(volumes=[scratch, data]) == ["large"]


def test_it_names_a_resource_claim_template_that_is_missing(preview):
    claims = [{"name": "gpu", "resourceClaimTemplateName": "mistyped"}]
    assert 'ResourceClaimTemplate "mistyped" does not exist' in preview(resourceClaims=claims)


def test_it_follows_the_jobs_affinity_to_a_label_that_no_pod_selects_on(cluster, preview):
    cluster.create(Pod("db", nodeName="large", labels={"app": "db"}))
    eventually(lambda: preview(affinity=Near("podAffinity", "db")) == ["large"])


def test_it_follows_a_running_pods_anti_affinity_to_the_job(cluster, preview):
    cluster.create(Pod("db", nodeName="small", affinity=Near("podAntiAffinity", "worker")))
    eventually(lambda: preview(labels={"app": "worker"}) == ["large"])
    assert preview() == ["small"]

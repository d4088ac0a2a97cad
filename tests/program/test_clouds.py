"""Node groups on a real API server, with the chart's rights, against stand-ins for the clouds."""

import json
import random
import subprocess
import time

import pytest
from buying import CHART_OPTIONS, CLOUDS, CONTROLLER_OPTIONS, Paper, Shop, tell_the_story
from cluster_api_stand_in import DELETE_MACHINE
from cluster_monitor import Monitor, usage_token
from control_plane import CHART, free_port
from harness import ROOT, Object, Pod, eventually
from kube import Gang
from nebius_stand_in import at
from oci_memory_cluster_stand_in import OciWithFabric
from oci_stand_in import FINGERPRINT, TENANCY, USER
from stand_in import Machine, pem_of
from web import fetch


@pytest.fixture(scope="module")
def shared_cluster(start_control_plane):
    with start_control_plane() as made:
        made.start_controllers()
        made.berths_kubeconfig = made.install(*CHART_OPTIONS)
        yield made


@pytest.fixture
def shop(request, cluster):
    name = getattr(request, "param", "oci")
    made = Shop(cluster, OciWithFabric() if name == "gb200" else CLOUDS[name](cluster), Paper(cluster))
    yield made
    made.close()


@pytest.fixture
def controller(shop, start_controller):
    return start_controller(*CONTROLLER_OPTIONS)


def only(cloud):
    return pytest.mark.parametrize("shop", [cloud], indirect=True)


each_cloud = pytest.mark.parametrize("shop", CLOUDS, indirect=True)


def end_all(shop):
    shop.ground.ends = lambda pod: True
    shop.until(shop.is_empty)


def count_with_ids(shop):
    return sum(bool(record["status"].get("id")) for record in shop.records())


def group_says(shop, text):
    return shop.until(lambda: text in shop.cluster.get("NodeGroup", "g")["status"]["message"])


@each_cloud
def test_a_job_brings_its_nodes_survives_a_preemption_and_the_nodes_go(shop, controller, berth):
    tell_the_story(shop, berth)
    assert not [word for word in ("sesame", "join-token", "PRIVATE KEY", "access-token") if word in controller.log]


def test_oci_launches_into_one_compute_cluster_with_volumes_and_leaves_only_what_is_shared(shop, controller):
    volumes = [{"name": "scratch", "sizeInGBs": 50}, {"name": "data", "sizeInGBs": 100, "shared": True}]
    tags = {"freeformTags": {"team": "vision"}, "definedTags": {"Operations.Environment": "test"}}
    shop.open(provider={"shape": "BM.GPU.A100-v2.8", "rdma": True, "nsgIds": ["n"], "volumes": volumes, **tags})
    shop.ground.gpus = 8
    shop.cluster.create(Gang("j", 3, 8))
    node = shop.running(3)[0]
    (compute_cluster,) = shop.cloud.others["computeClusters"]
    for order in (machine.order for machine in shop.cloud.alive()):
        assert order["computeClusterId"] == compute_cluster and order["freeformTags"]["team"] == "vision"
        assert order["createVnicDetails"] == {"subnetId": "s", "nsgIds": ["n"], "assignPublicIp": False}
        assert order["definedTags"] == {"Operations": {"Environment": "test"}}
    assert [each["type"] for each in shop.cloud.others["volumeAttachments"].values()] == ["iscsi"] * 6
    assert {
        (each["isShareable"], each.get("isReadOnly", False)) for each in shop.cloud.others["volumeAttachments"].values()
    } == {(True, True), (False, False)}
    labels = shop.cluster.get("Node", node)["metadata"]["labels"]
    assert labels["berth.dev/network"] == "g.AD-1" and "oci.oraclecloud.com/rdma.hpc_island_id" not in labels
    end_all(shop)
    left = [
        each["displayName"] for each in shop.cloud.others["volumes"].values() if each["lifecycleState"] == "AVAILABLE"
    ]
    assert left == ["berth-g-data"]
    assert shop.cloud.others["computeClusters"][compute_cluster]["lifecycleState"] == "DELETED"


@only("gb200")
def test_gb200_hosts_come_by_the_size_of_one_memory_cluster_and_go_one_by_one(shop, controller):
    shop.open(provider={"metadata": {"oke-initial-node-labels": "@NODE_LABELS@"}}, maxNodes=18)
    shop.ground.gpus = 4
    for workload, hosts in ((Gang("j", 3, 4), 3), (Pod("p", gpus=4), 4)):
        shop.cloud.boots = False
        shop.cluster.create(workload)
        shop.until(lambda hosts=hosts: count_with_ids(shop) == hosts)
        shop.cloud.boots = True
        shop.running(hosts)
    shop.until(lambda: shop.phases() == ["Ready"] * 4)
    assert shop.cloud.sizes == [3, 4]
    orders = [machine.order for machine in shop.cloud.alive()]
    assert {order["displayName"] for order in orders} == {record["metadata"]["name"] for record in shop.records()}
    assert {order["metadata"]["oke-initial-node-labels"] for order in orders} == {"berth.dev/node-group=g"}
    shop.ground.ends = lambda pod: pod["metadata"]["name"] != "p"
    shop.until(lambda: len(shop.records()) == 1)
    assert [machine.node for machine in shop.cloud.alive()] == [shop.cluster.get("Pod", "p")["spec"]["nodeName"]]
    end_all(shop)
    assert not shop.cloud.clusters() and not shop.cloud.others["instanceConfigurations"]
    assert [each["lifecycleState"] for each in shop.cloud.others["computeClusters"].values()] == ["DELETED"]


def order_and_hear_no_more(shop, controller, workload):
    """The cloud takes the order for one host of 4 GPUs or more, and stops answering before it has named any."""
    shop.cloud.boots, shop.ground.gpus = False, 4
    if isinstance(shop.cloud, OciWithFabric):
        shop.cloud.launches = False
        shop.open(maxNodes=3)
        shop.cluster.create(workload)
        shop.until(lambda: shop.cloud.sizes)
        shop.cloud.throttles = shop.cloud.launches = True
    else:
        shop.cloud.fails_after_launch = True
        shop.open(provider={"shape": "VM.GPU3.4"}, maxNodes=3)
        shop.cluster.create(workload)
    shop.until(lambda: shop.cloud.machines and "trying again" in controller.log)


@only("gb200")
@pytest.mark.parametrize("restarts", [False, True])
def test_a_gang_keeps_hosts_that_joined_while_the_cloud_did_not_answer(shop, controller, start_controller, restarts):
    order_and_hear_no_more(shop, controller, Gang("j", 3, 4))
    shop.cloud.boots = True
    shop.running(3)
    if restarts:
        controller.stop()
        controller = start_controller(*CONTROLLER_OPTIONS)
    time.sleep(1)  # For the order to be cancelled wrongly.
    shop.cloud.throttles = False
    shop.until(lambda: controller.log.count("has joined as node") == 3)
    assert "giving back" not in controller.log and "evicting" not in controller.log
    end_all(shop)


@pytest.mark.parametrize(("shop", "restarts"), [("oci", False), ("gb200", True)], indirect=["shop"])
def test_a_job_finishes_on_the_host_of_an_order_that_was_cancelled(shop, controller, start_controller, restarts):
    order_and_hear_no_more(shop, controller, Pod("cancelled", gpus=4))
    shop.cluster.remove(shop.cluster.path("Pod", "cancelled"))
    shop.until(lambda: shop.phases() == ["Removing"])
    shop.cloud.boots = True
    shop.until(shop.nodes)
    shop.cluster.create(Pod("p", gpus=4))
    (node,) = shop.running(1)
    if restarts:
        controller.stop()
        controller = start_controller(*CONTROLLER_OPTIONS)
    shop.cloud.throttles = False
    shop.until(
        lambda: ("Ready", node) in [(each["status"]["phase"], each["status"].get("node")) for each in shop.records()]
    )
    assert shop.running(1) == [node] and "evicting" not in controller.log
    end_all(shop)


@pytest.mark.full
@only("gb200")
def test_a_removal_that_a_job_has_put_off_is_timed_anew(shop, start_controller):
    controller = start_controller("--node-groups", "--cloud-poll=20ms")
    shop.cloud.launches, shop.ground.gpus = False, 4
    shop.open(maxNodes=1)
    shop.cluster.create(Pod("cancelled", gpus=4))
    shop.until(lambda: shop.cloud.sizes)
    shop.cluster.remove(shop.cluster.path("Pod", "cancelled"))
    shop.until(lambda: "may still be billed" in controller.log)
    shop.cloud.throttles = shop.cloud.launches = True
    shop.until(shop.nodes)
    shop.cluster.create(Pod("p", gpus=4))
    shop.running(1)
    shop.cloud.throttles = False
    shop.until(lambda: shop.phases() == ["Ready"])
    assert "may still be billed" not in str(shop.records())
    end_all(shop)
    assert controller.log.count("may still be billed") == 1


def test_no_toleration_lets_a_job_onto_a_node_that_joins_as_its_machine_is_ended(shop, controller):
    shop.cloud.boots = False
    shop.open(maxNodes=1)
    shop.cluster.create(Pod("cancelled", gpus=1))
    shop.until(lambda: count_with_ids(shop) == 1)
    shop.cluster.remove(shop.cluster.path("Pod", "cancelled"))
    (machine,) = shop.cloud.alive()
    eventually(lambda: machine.state == "ending")
    machine.node = shop.ground.boot(machine)
    shop.cluster.create(Pod("p", gpus=1, tolerations=[{"operator": "Exists"}]))
    eventually(lambda: "being removed" in shop.cluster.state("p"))
    shop.cloud.boots = True
    assert shop.running(1) != [machine.node]


@only("gb200")
def test_a_gang_gets_no_part_of_a_memory_fabric_that_is_too_small_for_it(shop, controller):
    shop.cloud.hosts, shop.ground.gpus = 2, 4
    shop.open(maxNodes=18)
    shop.cluster.create(Gang("j", 3, 4))
    shop.until(lambda: "fabric has 2 hosts free, of the 3 needed" in shop.cluster.state(shop.cluster.pods()[0]))
    assert not shop.cloud.sizes
    shop.cloud.hosts = 3
    shop.running(3)
    end_all(shop)


@only("gb200")
def test_a_gang_that_is_too_large_for_the_fabric_holds_up_no_small_job(shop, start_controller):
    shop.cloud.hosts, shop.ground.gpus = 2, 4
    shop.open(maxNodes=18)
    start_controller("--node-groups", "--cloud-poll=1s")  # Both are ordered before the size is raised.
    shop.cluster.create(Gang("j", 3, 4))
    shop.until(shop.records)
    shop.cluster.create(Pod("p", gpus=4))
    shop.running(1)
    assert shop.cloud.sizes == [1]


@only("gb200")
def test_a_later_order_takes_no_host_that_came_for_a_gang(shop, start_controller):
    shop.cloud.hosts, shop.cloud.launches, shop.ground.gpus = 2, False, 4
    shop.open(maxNodes=18)
    start_controller(*CONTROLLER_OPTIONS)
    shop.cluster.create(Gang("j", 2, 4))
    shop.until(lambda: shop.cloud.sizes)
    gang = sorted(record["metadata"]["name"] for record in shop.records())
    shop.cloud.hosts = 18
    shop.cluster.create(*(Pod(f"p{i}", gpus=4) for i in range(6)))
    shop.until(lambda: len(shop.records()) == 8)
    shop.cloud.launches = True
    shop.running(8)
    assert sorted(machine.order["displayName"] for machine in shop.cloud.alive()[:2]) == gang


@only("gb200")
def test_a_gang_that_takes_the_whole_fabric_is_kept_while_its_cluster_is_not_listed(shop, controller):
    shop.cloud.hosts, shop.cloud.lists_clusters, shop.ground.gpus = 3, False, 4
    shop.open(maxNodes=18)
    shop.cluster.create(Gang("j", 3, 4))
    shop.until(lambda: len(shop.cloud.alive()) == 3)
    time.sleep(1)
    shop.cloud.lists_clusters = True
    shop.running(3)
    assert "out of stock" not in controller.log and len(shop.cloud.machines) == 3


@only("gb200")
def test_an_order_leaves_no_record_without_the_right_to_memory_clusters(shop, controller):
    shop.cloud.refusal = (404, "NotAuthorizedOrNotFound", "No right")
    shop.open()
    shop.cluster.create(Pod("p", gpus=4))
    shop.until(lambda: "No right" in shop.cluster.state("p"))
    shop.cluster.remove(shop.cluster.path("Pod", "p"))
    shop.until(lambda: not shop.records())


@only("gb200")
@pytest.mark.parametrize("gone", ["NodeGroup", "GpuMachine"])
def test_a_host_that_comes_long_after_its_order_was_cancelled_is_given_back(shop, start_controller, gone):
    start_controller("--node-groups", "--cloud-poll=10ms")
    shop.cloud.launches, shop.ground.gpus = False, 4
    shop.open(bootTimeout="3s")
    shop.cluster.create(Pod("p", gpus=4))
    shop.until(lambda: shop.cloud.sizes)
    shop.cluster.remove(shop.cluster.path("Pod", "p"))
    shop.until(lambda: "may still be billed" in shop.records()[0]["status"]["message"])
    name = "g" if gone == "NodeGroup" else shop.records()[0]["metadata"]["name"]
    shop.cluster.remove(shop.cluster.path(gone, name))
    if gone == "GpuMachine":
        shop.cluster.patch(gone, name, {"metadata": {"finalizers": None}})
    shop.cloud.launches = True
    shop.until(lambda: shop.cloud.machines and shop.is_empty() and not shop.cloud.clusters())


@only("gb200")
def test_a_memory_cluster_cannot_give_each_host_its_name(shop, controller):
    shop.open(provider={"metadata": {"name": "@NODE_NAME@"}})
    shop.cluster.create(Pod("p", gpus=4))
    shop.until(lambda: "remove @NODE_NAME@" in shop.cluster.state("p"))
    assert not shop.cloud.sizes


def test_a_gang_that_one_domain_cannot_fill_is_released_there_and_bought_in_the_next(shop, controller):
    shop.cloud.stock, shop.cloud.boots = {"X:AD-1": 1}, False
    shop.open(provider={"availabilityDomains": ["X:AD-1", "X:AD-2"], "shape": "BM.GPU4.8", "rdma": True}, maxNodes=6)
    shop.ground.gpus = 8
    shop.cluster.create(Gang("j", 2, 8))
    shop.until(lambda: [machine.domain for machine in shop.cloud.alive()] == ["X:AD-2"] * 2)
    assert "out of stock in X:AD-1" in controller.log
    shop.cloud.boots = True
    shop.running(2)
    end_all(shop)


@only("nebius")
def test_nebius_moves_to_the_next_fabric_and_signs_in_again_when_its_token_is_refused(shop, controller):
    shop.cloud.stock, shop.ground.gpus = {"fabric-2": 0}, 8
    shop.open(provider={"preset": "8gpu-128vcpu-1600gb", "infinibandFabrics": ["fabric-2", "fabric-3"]}, maxNodes=4)
    shop.cluster.create(Gang("j", 2, 8))
    shop.running(2)
    templates = [at(machine.order["request"], 2, 3) for machine in shop.cloud.alive() if machine.state == "running"]
    assert {(at(each, 3, 1), at(each, 3, 2), at(each, 13, 1)) for each in templates} == {
        (b"gpu-h100-sxm", b"8gpu-128vcpu-1600gb", b"cuda12")
    }
    (gpu_cluster,) = {at(each, 4, 1).decode() for each in templates}
    assert at(shop.cloud.gpu_clusters[gpu_cluster], 2, 1) == b"fabric-3"
    assert all(at(machine.order["request"], 2, 4, 3, 1) == 300 for machine in shop.cloud.alive())
    shop.cloud.tokens.clear()
    end_all(shop)
    assert not shop.cloud.gpu_clusters


@pytest.mark.parametrize(
    "refusal", [(400, "LimitExceeded", "The limit is 0"), (404, "NotAuthorizedOrNotFound", "No right")]
)
def test_a_refusal_is_told_to_the_job_and_leaves_no_record(shop, controller, refusal):
    shop.cloud.refusal = refusal
    shop.open()
    shop.cluster.create(Pod("p", gpus=1))
    shop.until(lambda: f'"g" cannot buy in X:AD-1 (OCI answers {refusal[0]} {refusal[1]}' in shop.cluster.state("p"))
    shop.until(lambda: not shop.records())
    shop.cloud.refusal = None
    shop.running(1)


def test_an_instance_principal_signs_in_through_the_metadata_service(shop, controller):
    shop.open(provider={"instancePrincipal": True, "secret": None})
    shop.cluster.create(Pod("p", gpus=1))
    shop.running(1)
    assert all('keyId="ST$' in request["headers"]["Authorization"] for request in shop.cloud.requests)


def test_bad_credentials_are_told_and_not_quoted(shop, controller):
    shop.open(provider={"secret": "other"})
    group_says(shop, "list it in the chart's nodeGroups.secrets")
    shop.cluster.patch("Secret", "cloud", {"stringData": {"key.pem": "hush-hush"}}, namespace="berth-system")
    shop.cluster.patch("NodeGroup", "g", {"spec": {"provider": {"oci": {"secret": "cloud"}}}})
    group_says(shop, "the key is no RSA private key")
    assert "hush-hush" not in controller.log


def test_only_the_clusters_own_strays_are_taken_in_and_an_empty_listing_ends_nothing(shop, controller):
    owner = shop.cluster.get("Namespace", "kube-system")["metadata"]["uid"]
    for name, cluster in (("g-other", "another"), ("g-plain", None), ("g-stray", owner)):
        tags = {"berth-cluster": cluster, "berth-group": "g", "berth-machine": name} if cluster else {}
        order = {"compartmentId": "c", "displayName": name, "freeformTags": tags}
        shop.cloud.add(Machine(f"ocid1.{name}", name, order, state="booting" if cluster == owner else "running"))
    shop.open(minNodes=1, maxNodes=1)
    shop.until(
        lambda: (
            [(each["metadata"]["name"], each["status"]["phase"]) for each in shop.records()] == [("g-stray", "Ready")]
        )
    )
    assert len(shop.cloud.machines) == 3
    shop.cluster.create(Pod("p", gpus=1))
    shop.running(1)
    shop.cloud.hides, asked = True, len(shop.cloud.requests)
    shop.until(lambda: len(shop.cloud.requests) >= asked + 2)
    assert shop.phases() == ["Ready"] and shop.cluster.terminating() == []
    shop.cloud.hides = False
    shop.cluster.remove(shop.cluster.path("NodeGroup", "g"))
    shop.ground.ends = lambda pod: True
    shop.until(lambda: not shop.records())
    assert [machine.name for machine in shop.cloud.alive()] == ["g-other", "g-plain"]


def test_a_node_stays_for_another_schedulers_pod_but_not_for_a_daemonsets(shop, controller):
    shop.open()
    shop.cluster.create(Pod("p", gpus=1))
    (node,) = shop.running(1)
    template = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "c"}], "nodeSelector": {"no": "node"}},
    }
    daemons = shop.cluster.create(
        Object("apps/v1", "DaemonSet", "d", {"selector": {"matchLabels": {"a": "b"}}, "template": template})
    )
    daemon = Pod("daemon", nodeName=node)
    daemon["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": daemons["metadata"]["uid"]}
    ]
    shop.cluster.create(daemon, Pod("guest", nodeName=node))
    shop.cluster.finish("p")
    shop.cluster.remove(shop.cluster.path("GpuMachine", shop.records()[0]["metadata"]["name"]))
    shop.until(lambda: shop.cluster.get("NodeGroup", "g")["status"]["leaving"] == 1)
    assert shop.phases() == ["Ready"]
    shop.cluster.finish("guest")
    shop.until(shop.is_empty)


def test_a_node_that_never_offers_a_gpu_is_given_back_at_its_deadline(shop, controller):
    shop.ground.gpus = 0
    shop.open(bootTimeout="2s", maxNodes=1)
    shop.cluster.create(Pod("p", gpus=1))
    group_says(shop, "was not ready, or offered no GPU, after 2s")
    shop.ground.gpus = 1
    shop.running(1)
    assert len(shop.cloud.alive()) == 1


def test_nodes_that_are_not_what_the_template_says_are_not_bought_again(shop, controller):
    shop.open(provider={"shape": "VM.GPU3.4"}, idleTime="1h")
    shop.cluster.create(Pod("p", gpus=4))
    shop.until(lambda: "was ruled out by having no room for its GPUs; correct its template" in shop.cluster.state("p"))
    assert len(shop.cloud.machines) == 1


def run_beside_a_machine_that_is_not_berths(shop):
    shop.cluster.call("PATCH", shop.cloud.path("MachineDeployment", "gpus"), {"spec": {"replicas": 1}})
    shop.until(shop.nodes)
    shop.open()
    shop.cluster.create(Gang("j", 2, 1))
    shop.running(2)
    shop.until(lambda: shop.phases() == ["Ready"])


@only("clusterApi")
def test_cluster_api_keeps_the_machines_that_were_there_before(shop, controller):
    run_beside_a_machine_that_is_not_berths(shop)
    shop.ground.ends = lambda pod: True
    shop.until(lambda: not shop.records())
    assert [machine.id for machine in shop.cloud.alive()] == ["gpus-1"] and shop.cloud.replicas == 1


@only("clusterApi")
def test_a_machine_goes_though_its_step_down_takes_another_and_that_one_is_replaced(shop, controller):
    run_beside_a_machine_that_is_not_berths(shop)
    shop.cluster.call(
        "PATCH", shop.cloud.path("Machine", "gpus-1"), {"metadata": {"annotations": {DELETE_MACHINE: "yes"}}}
    )
    shop.ground.ends = lambda pod: True
    shop.until(lambda: not shop.records() and [machine.id for machine in shop.cloud.alive()] == ["gpus-3"])
    assert shop.cloud.asked() == 1


@only("clusterApi")
@pytest.mark.parametrize("first, replicas", [("buy", 2), ("remove", 0)])
def test_a_purchase_and_a_removal_do_not_cancel_out_while_cluster_api_lags(shop, controller, first, replicas):
    def buy():
        shop.cluster.create(Pod("q", gpus=1))
        eventually(lambda: len(shop.records()) == 2)

    def remove():
        shop.give_notice(old)
        shop.cluster.remove(shop.cluster.path("Pod", "p") + "?gracePeriodSeconds=0")
        eventually(lambda: "Removing" in shop.phases())

    shop.open()
    shop.cluster.create(Pod("p", gpus=1))
    (old,) = shop.running(1)
    shop.until(lambda: shop.records()[0]["status"]["phase"] == "Ready")
    # The stand-in acts only inside `until`.
    steps = [buy, remove] if first == "buy" else [remove, buy]
    steps[0]()
    eventually(lambda: shop.cloud.asked() == replicas)
    steps[1]()
    time.sleep(1)  # For a wrong second write to happen.
    assert shop.cloud.asked() == replicas
    assert shop.running(1) != [old]
    shop.until(lambda: [machine.id for machine in shop.cloud.alive()] == ["gpus-2"])
    end_all(shop)


@only("clusterApi")
def test_two_removals_both_happen_while_cluster_api_lags(shop, controller):
    shop.open()
    for count, name in enumerate(("p", "q"), 1):
        shop.cluster.create(Pod(name, gpus=1))
        shop.running(count)
    shop.until(lambda: shop.phases() == ["Ready"] * 2)
    # Of two annotated Machines, the stand-in would take the older.
    shop.cluster.finish("q")
    eventually(lambda: shop.cloud.asked() == 1)
    shop.cluster.finish("p")
    eventually(lambda: shop.phases() == ["Removing"] * 2)
    time.sleep(1)  # For the second to be annotated too early.
    shop.until(shop.is_empty)


def test_the_bill_has_a_machine_until_its_removal_and_a_tenant_does_not_see_it(shop, controller, berth, spawn):
    def machines(namespace, token_of):
        token = usage_token(shop.cluster, namespace=token_of)
        url = f"http://{monitor.api}/api/v1/usage?by=job&sinceMs=9999999&namespace={namespace}&token={token}"
        return json.loads(fetch(url).text)["machines"]

    monitor = Monitor(shop.cluster, berth, spawn)
    monitor.start()
    shop.open(pricePerHour=3600, idleTime="3s")
    shop.cluster.create(Pod("p", gpus=1))
    shop.running(1)
    end_all(shop)
    (group,) = eventually(lambda: machines("", "berth-system"))
    assert (group["nodeGroup"], group["machines"]) == ("g", 1)
    assert group["cost"] == pytest.approx(group["machineSeconds"], abs=0.01)
    assert group["cost"] >= group["unheldCost"] > 1
    assert machines(shop.cluster.namespace, shop.cluster.namespace) == []


def test_a_controller_that_may_not_buy_says_so(shop, start_controller, berth):
    start_controller()
    shop.open()
    group_says(shop, "nodeGroups.enabled")
    assert "nodeGroups.enabled" in berth("get", "nodegroups").stdout


def test_the_gpu_config_of_the_cluster_says_how_many_pods_a_new_node_takes(shop, controller, berth):
    sharing = {"version": "v1", "sharing": {"timeSlicing": {"resources": [{"name": "nvidia.com/gpu", "replicas": 4}]}}}
    maps = {
        "berth-values": {"values.yaml": "devicePlugin: {config: {name: slots, default: any}}"},
        "slots": {"any": json.dumps(sharing)},
    }
    shop.cluster.create(
        *(Object("v1", "ConfigMap", name, namespace="berth-system") | {"data": data} for name, data in maps.items())
    )
    shop.open(provider={"shape": "VM.GPU.A10.1"})
    eventually(lambda: "status" in shop.cluster.get("NodeGroup", "g"))
    shop.cluster.create(*(Pod(f"p{i}", gpus=1) for i in range(4)))
    for i in range(4):
        shop.cluster.reaches(f"p{i}", "Provisioning")
    assert len(shop.records()) == 1 and "Booting" in berth("get", "machines").stdout


@pytest.mark.full
@each_cloud
@pytest.mark.parametrize("seed", [1, 2])
def test_a_controller_that_is_killed_as_the_cloud_acts_leaks_nothing(shop, start_controller, seed):
    controllers, chance = [start_controller(*CONTROLLER_OPTIONS)], random.Random(seed)
    shop.cloud.chance_of_fault, shop.cloud.random = 0.2, random.Random(seed)
    shop.cloud.after_change = lambda: len(controllers) < 7 and chance.random() < 0.7 and controllers[-1].kill()

    def revived(probe):
        def step():
            if controllers[-1].process.poll() is not None:
                controllers.append(start_controller(*CONTROLLER_OPTIONS))
            assert len(shop.cloud.alive()) <= 3
            return probe()

        return step

    shop.open(maxNodes=3, idleTime="8s")
    shop.cluster.create(Gang("j", 3, 1))
    shop.until(revived(lambda: shop.cluster.get("Job", "j")["status"]["ready"] == 3))
    shop.ground.ends = lambda pod: True
    shop.until(revived(shop.is_empty))
    assert len(shop.cloud.machines) == 3 and len(controllers) > 1


@pytest.mark.full
def test_signatures_equal_those_of_oracles_sdk(shop, controller, cloud_tools):
    shop.open(provider={"freeformTags": {"name": "Zoë ✓"}, "shape": "BM.GPU4.8", "rdma": True})
    shop.cluster.create(Gang("j", 3, 1))
    shop.running(3)
    end_all(shop)
    requests = list(shop.cloud.requests)  # The controller goes on asking.
    given = {"identity": [TENANCY, USER, FINGERPRINT, pem_of(shop.cloud.key)], "requests": requests}
    command = [cloud_tools / "bin/node", ROOT / "tests/cloud/sign_with_sdk.js"]
    signed = subprocess.check_output(
        command, input=json.dumps(given), text=True, env={"NODE_PATH": cloud_tools / "sdk/node_modules"}
    )
    assert json.loads(signed) == [request["headers"]["Authorization"] for request in requests]
    assert {request["method"] for request in requests} == {"GET", "POST", "DELETE"}


def test_an_endpoint_that_never_answers_leaves_no_record_and_new_credentials_reach_old_machines(shop, controller):
    shop.open(provider={"endpoints": {"compute": f"http://127.0.0.1:{free_port()}"}}, bootTimeout="1s", maxNodes=1)
    shop.cluster.create(Pod("p", gpus=1))
    group_says(shop, "has let a job down")
    shop.until(lambda: not shop.records())
    shop.cluster.patch("NodeGroup", "g", {"spec": {"bootTimeout": None, "provider": shop.cloud.provider()}})
    shop.running(1)
    shop.cluster.patch("NodeGroup", "g", {"spec": {"provider": {"oci": {"secret": None, "instancePrincipal": True}}}})
    shop.until(lambda: "ST$" in shop.cloud.requests[-1]["headers"]["Authorization"])
    del shop.cloud.keys[f"{TENANCY}/{USER}/{FINGERPRINT}"]
    end_all(shop)


@only("clusterApi")
@pytest.mark.parametrize("phase", ["Booting", "Ready"])
def test_cluster_api_gives_back_the_replacement_of_a_machine_once_that_is_idle(shop, controller, phase):
    shop.cloud.annotates = False
    shop.open()
    shop.cluster.create(Pod("p", gpus=1))
    (old,) = shop.running(1)
    shop.until(lambda: shop.records()[0]["status"]["phase"] in (phase, "Ready"))
    shop.cluster.remove(shop.cloud.path("Machine", "gpus-1"))
    shop.cloud.machines["gpus-1"].state = "gone"
    shop.until(lambda: len(shop.nodes()) == 2)
    (new,) = [machine.node for machine in shop.cloud.alive()]
    shop.cluster.create(Pod("guest", nodeName=new))
    shop.cluster.remove(shop.cluster.path("NodeGroup", "g"))
    shop.cluster.finish("p")
    shop.cluster.remove(shop.cluster.path("Node", old))
    shop.until(lambda: [each["status"]["node"] for each in shop.records()] == [new] != [old])
    assert shop.cloud.replicas == 1
    end_all(shop)


def test_a_group_whose_machines_never_join_stops_buying_until_it_is_mended(shop, start_controller):
    controller = start_controller(*CONTROLLER_OPTIONS, "--lease-duration=2s")
    shop.cloud.needs_pod_subnet = True
    shop.open(bootTimeout="1s", maxNodes=1)
    shop.cluster.create(Pod("p", gpus=1))
    group_says(shop, "has stopped adding nodes, since its machines failed to join 3 times")
    shop.until(shop.is_empty)
    controller.kill()
    start_controller(*CONTROLLER_OPTIONS)
    shop.cluster.create(Pod("q", gpus=1))
    shop.until(lambda: "has stopped adding nodes" in shop.cluster.state("q"))
    assert len(shop.cloud.machines) == 3
    shop.cluster.patch("NodeGroup", "g", {"metadata": {"annotations": {"berth.dev/retry": "1"}}})
    shop.until(lambda: len(shop.cloud.machines) > 3)
    metadata = {"oke-native-pod-networking": True, "pod-subnets": "pods", "oke-initial-node-labels": "@NODE_LABELS@"}
    provider = {"oci": {"metadata": metadata, "capacityReservationId": "paid"}}
    shop.cluster.patch("NodeGroup", "g", {"spec": {"bootTimeout": None, "provider": provider}})
    shop.running(1)
    (machine,) = shop.cloud.alive()
    assert machine.order["capacityReservationId"] == "paid"
    assert machine.name in machine.order["metadata"]["oke-initial-node-labels"]


@only("nebius")
def test_a_warning_of_nebiuss_gives_up_no_machine_and_a_filesystem_is_read_only(shop, controller):
    shop.cloud.boots, shop.cloud.warns = False, True
    shop.open(provider={"filesystems": [{"id": "fs-1", "mountTag": "data"}]})
    shop.cluster.create(Pod("p", gpus=1))
    shop.until(lambda: sum(path.endswith("NodeGroupService/Get") for path, _ in shop.cloud.requests) > 3)
    shop.cloud.boots = True
    shop.running(1)
    (machine,) = shop.cloud.machines.values()
    filesystem = at(machine.order["request"], 2, 3, 7)
    assert (at(filesystem, 1), at(filesystem, 2), at(filesystem, 3, 1)) == (1, b"data", b"fs-1")


@only("clusterApi")
def test_a_failed_machine_is_told_and_a_topology_that_owns_the_replicas_is_not_fought(shop, controller):
    shop.cloud.boots = False
    shop.open(maxNodes=1)
    shop.cluster.create(Pod("p", gpus=1))
    shop.until(shop.cloud.alive)
    failure = {"status": {"deprecated": {"v1beta1": {"failureMessage": "no capacity"}}}}
    shop.cluster.call("PATCH", shop.cloud.path("Machine", "gpus-1"), failure)
    group_says(shop, "has failed: no capacity")
    shop.cluster.remove(shop.cluster.path("Pod", "p"))
    shop.until(shop.is_empty)
    for replicas in (1, 0):
        path = shop.cloud.path("MachineDeployment", "gpus") + "?fieldManager=capi-topology"
        shop.cluster.call("PATCH", path, {"spec": {"replicas": replicas}})
    shop.cluster.create(Pod("q", gpus=1))
    group_says(shop, "the Cluster's topology sets")


@only("clusterApi")
def test_a_node_that_outlives_its_machine_is_left_to_cluster_api(shop, controller):
    shop.cloud.deletes_nodes = False
    shop.open()
    shop.cluster.create(Pod("p", gpus=1))
    (node,) = shop.running(1)
    shop.cluster.finish("p")
    shop.until(lambda: not shop.records())
    assert shop.cluster.get("Node", node)


@only("clusterApi")
def test_an_order_that_is_called_off_keeps_its_replica_until_a_slow_controller_has_made_it(shop, controller):
    shop.open(bootTimeout="1s")
    shop.cluster.create(Pod("p", gpus=1))
    eventually(lambda: shop.cloud.asked() == 1)
    shop.cluster.remove(shop.cluster.path("Pod", "p"))
    eventually(lambda: shop.phases() != ["Booting"])
    time.sleep(1)
    assert shop.cloud.asked() == 1
    shop.until(shop.is_empty)
    assert shop.cloud.asked() == 0 and len(shop.cloud.machines) == 1


def test_a_removal_that_does_not_end_is_told(shop, start_controller):
    controller = start_controller("--node-groups", "--cloud-poll=10ms")
    shop.open()
    shop.cluster.create(Pod("p", gpus=1))
    shop.running(1)
    shop.cluster.finish("p")
    eventually(lambda: "may still be billed" in shop.records()[0]["status"]["message"])
    assert "may still be billed" in controller.log
    shop.until(shop.is_empty)


def test_the_chart_cannot_be_removed_while_a_bought_machine_exists(shop, controller):
    shop.open()
    shop.cluster.create(Pod("p", gpus=1))
    shop.running(1)
    with pytest.raises(AssertionError, match="would run on and be billed"):
        shop.cluster.helm("upgrade", "berth", str(CHART), "--reuse-values", "--set", "nodeGroups.enabled=false")
    with pytest.raises(AssertionError, match="would run on and be billed"):
        shop.cluster.helm("uninstall", "berth")
    end_all(shop)
    shop.cluster.helm("uninstall", "berth")
    shop.cluster.berths_kubeconfig = shop.cluster.install(*CHART_OPTIONS)

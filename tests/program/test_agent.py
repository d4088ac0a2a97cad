"""The agent on real kubelets and a stand-in driver. node-1 has one H100, and node-2 has four."""

import json
import re

import pytest
from control_plane import CHART
from driver import CAPS_MAJOR, H100, Driver, Layouts, PluginConfig, Sharing, asking, mig, write_values
from harness import GPU, ROOT, Container, Deployment, Job, Pod, eventually
from kube import ALLOCATION
from kubelets import start_kubelets

STAYS = 'trap "exit 0" TERM; until [ -e /tmp/end ]; do sleep 0.2; done'
MIXED = Layouts(large_plus_small={"3g.40gb": 1, "1g.10gb": 2})
AGENTS = ("-n", "berth-system", "-l", "app.kubernetes.io/component=agent")


class Lab:
    def __init__(self, kubelets):
        self.kubelets, self.drivers = kubelets, {}
        self.kubectl, self.apply, self.get, self.berth = kubelets.kubectl, kubelets.apply, kubelets.get, kubelets.berth
        for node, cards in (("node-1", 1), ("node-2", 4)):
            uuid = lambda i: f"GPU-{node[-1]}000000{i}"  # noqa: B023, E731
            self.drivers[node] = Driver(kubelets.home / "cluster" / node / "lib", cards, uuid=uuid, **H100)
            self.on(node, "mkdir -p /run/nvidia/driver; mount --bind /var/lib/driver /run/nvidia/driver")
            self.on(node, self.drivers[node].mount_proc("/var/lib/driver"))

    def on(self, node, script):
        return self.kubelets.cluster("node", node, "--", "sh", "-ec", script).stdout.strip()

    def install(self, values):
        own = {"replicas": 1, "agent": {"enabled": True, "extraArgs": ["--overuse-grace=3s"]}}
        path = write_values(self.kubelets.home / "values.yaml", values | own)
        self.kubelets.helm("upgrade", "--install", "--wait", "berth", CHART, "--create-namespace", "-f", path)

    def label(self, node, *labels):
        self.kubectl("label", "node", node, *labels, "--overwrite")

    def labels(self, node):
        return {
            key.removeprefix("nvidia.com/"): value
            for key, value in self.get("node", node)["metadata"]["labels"].items()
        }

    def offers(self, node, wanted):
        def offered():
            amounts = self.get("node", node)["status"]["allocatable"]
            return {key: int(count) for key, count in amounts.items() if key.startswith("nvidia.com/") and count != "0"}

        try:
            eventually(lambda: offered() == wanted and self.get("gpunode", node)["status"]["agent"]["ready"])
        except AssertionError as error:
            raise AssertionError(f"{node} offers {offered()}, not {wanted}") from error

    def start(self, node, *workloads):
        for workload in workloads:
            workload["spec"].get("template", workload)["spec"]["nodeSelector"] = {"kubernetes.io/hostname": node}
        self.apply(*workloads)

    def running(self, count):
        def found():
            pods = [pod for pod in self.get("pods")["items"] if pod["status"]["phase"] == "Running"]
            return len(pods) == count and pods

        return eventually(found)

    def run_in(self, pod, script, *options):
        name = pod if isinstance(pod, str) else pod["metadata"]["name"]
        return self.kubectl("exec", name, *options, "--", "sh", "-c", script).stdout.strip()

    def devices_of(self, pod, *options):
        """The UUIDs of its MIG instances, or else of its cards."""
        listing = self.run_in(pod, "nvidia-smi -L", *options)
        return sorted(re.findall(r"UUID: (MIG-.*)\)", listing) or re.findall(r"UUID: (.*)\)", listing))

    def chosen_for(self, pod):
        """What the engine's choice is called on the node."""
        uuids = []
        for card in json.loads(pod["metadata"]["annotations"][ALLOCATION])["gpus"]:
            rows = map(str.split, self.drivers[pod["spec"]["nodeName"]].read(f"{card['index']}/instances"))
            numbers = [row[0] for row in rows if "mig" in card and int(row[2]) == card["mig"]["start"]]
            uuids.append(f"MIG-{card['uuid'][4:]}-{numbers[0]}" if "mig" in card else card["uuid"])
        return sorted(uuids)

    def waits(self, pod, text):
        return eventually(lambda: text in self.get("pod", pod)["status"]["conditions"][0].get("message", ""))

    def agent_pid(self, node):
        return eventually(lambda: self.on(node, "pgrep -f '^/usr/bin/berth agent' || true"))

    def clear(self):
        self.kubectl("delete", "deployments,jobs,pods", "--all", "--grace-period=1")
        eventually(lambda: not self.get("pods")["items"])


@pytest.fixture(scope="module")
def installed(program):
    with start_kubelets(program, 2) as kubelets:
        lab = Lab(kubelets)
        lab.install(MIXED)
        yield lab


@pytest.fixture
def lab(installed, request):
    installed.kubelets.enter(request.node.name)
    yield installed
    print(installed.kubectl("get", "pods,gpunodes,events", "-o", "wide").stdout)
    print(
        installed.kubectl(
            "logs", *AGENTS[:3], "app.kubernetes.io/name=berth", "--tail=40", "--prefix", status=None
        ).stdout
    )
    installed.clear()


@pytest.fixture
def plain(lab):
    """node-2 with two whole cards, and two in the layout of the guide."""
    layout = [
        {"devices": [0, 1], "mig-enabled": False},
        {"devices": [2, 3], "mig-enabled": True, "mig-devices": {"3g.40gb": 1, "1g.10gb": 2}},
    ]
    values = Layouts()
    values["migManager"]["config"]["data"]["config.yaml"] = json.dumps(
        {"version": "v1", "mig-configs": {"half": layout}}
    )
    if lab.labels("node-2").get("mig.config") != "half" or lab.labels("node-2").get("mig.config.state") != "success":
        lab.install(values)
    lab.label("node-2", "nvidia.com/mig.config=half", "berth.dev/mig-")
    lab.offers("node-2", {GPU: 2, mig("3g.40gb"): 2, mig("1g.10gb"): 4})
    return lab


@pytest.mark.full
def test_the_guide_to_gpu_sharing_plays_through(lab):
    lab.install(Sharing("timeSlicing", 4))
    lab.offers("node-1", {GPU: 4})
    assert lab.labels("node-1")["gpu.sharing-strategy"] == "time-slicing"
    lab.start("node-1", Deployment("timeslicing-demo", STAYS, gpus=1, replicas=4))
    assert [lab.run_in(pod, "nvidia-smi --query-gpu=uuid") for pod in lab.running(4)] == ["GPU-10000000"] * 4
    lab.clear()

    ask = "echo get_default_active_thread_percentage | nvidia-cuda-mps-control"
    for replicas, percentage in ((4, "25.0"), (3, "33.0")):
        lab.install(Sharing("mps", replicas))
        eventually(
            lambda: lab.labels("node-1").items() >= {"gpu.sharing-strategy": "mps", "mps.capable": "true"}.items()
        )
        lab.offers("node-1", {GPU: replicas})
        lab.start("node-1", Deployment("mps-demo", STAYS, gpus=1, replicas=replicas))
        assert {lab.run_in(pod, ask) for pod in lab.running(replicas)} == {percentage}
        lab.clear()

    lab.install({"mig": {"strategy": "single"}})
    lab.label("node-1", "nvidia.com/mig.config=all-1g.10gb")
    lab.offers("node-1", {GPU: 7})
    assert lab.labels("node-1").items() >= {"mig.config.state": "success", "gpu.count": "7"}.items()
    lab.start("node-1", Deployment("mig-single-demo", STAYS, gpus=1, replicas=4))
    assert len({uuid for pod in lab.running(4) for uuid in lab.devices_of(pod) if uuid.startswith("MIG-")}) == 4
    lab.clear()

    lab.label("node-1", "nvidia.com/mig.config=all-disabled")
    lab.offers("node-1", {GPU: 1})
    lab.install(MIXED)
    lab.label("node-1", "nvidia.com/mig.config=large-plus-small")
    lab.offers("node-1", {mig("3g.40gb"): 1, mig("1g.10gb"): 2})
    heavy, light = Deployment("mig-heavy", STAYS), Deployment("mig-light", STAYS, replicas=2)
    lab.start("node-1", asking(heavy, mig("3g.40gb")), asking(light, mig("1g.10gb")))
    listings = [lab.run_in(pod, "nvidia-smi -L") for pod in lab.running(3)]
    assert [re.search(r"MIG (\S+)", each)[1] for each in listings] == ["3g.40gb", "1g.10gb", "1g.10gb"]
    assert len(set(listings)) == 3
    assert "MIG 2x1g.10gb 3g.40gb" in lab.berth("top").stdout
    assert lab.on("node-1", "pgrep -c -f '^/usr/bin/berth agent'") == "1"
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in lab.get("pods", *AGENTS)["items"]] == [
        0,
        0,
    ]


def twelve(make):
    shares = [
        make(f"share-{size}", STAYS, annotations={"berth.dev/gpu-memory": f"{size}Gi"}) for size in (5, 10, 15, 20, 25)
    ]
    instances = [asking(make(f"mig-{i}", STAYS), mig(name)) for i, name in enumerate(["3g.40gb"] * 2 + ["1g.10gb"] * 4)]
    return [*shares[:3], *instances, make("whole", STAYS, gpus=1), *shares[3:]]


def test_twelve_pods_at_once_each_get_the_engines_choice(plain):
    plain.start("node-2", *twelve(Pod))
    for pod in plain.running(12):
        assert plain.devices_of(pod) == plain.chosen_for(pod), pod["metadata"]["name"]
    assert plain.run_in("share-15", "echo $BERTH_GPU_MEMORY_MIB") == "15360"


@pytest.mark.full
@pytest.mark.parametrize("victim", ["agent", "kubelet"])
@pytest.mark.parametrize("served", [1, 4, 8])
def test_twelve_jobs_get_the_engines_choice_through_a_kill(plain, victim, served, spawn):
    pid = plain.agent_pid("node-2") if victim == "agent" else plain.on("node-2", "cat /run/kubelet.pid")
    log = "$(ls -t /var/log/pods/berth-system_berth-agent-*/agent/*.log | head -1)"
    script = f'log={log}; count() {{ grep -c ", container " "$log"; }}; last=$(($(count) + {served})); echo ready; '
    script += f'while [ "$(count)" -lt $last ]; do :; done; kill -9 {pid}'
    killer = spawn(*plain.kubelets.prefix, "node", "node-2", "--", "sh", "-c", script, stdout=-1)
    killer.stdout.readline()
    plain.start("node-2", *twelve(Job))
    assert killer.wait() == 0
    pods = plain.running(12)
    for pod in pods:
        assert plain.devices_of(pod) == plain.chosen_for(pod), pod["metadata"]["name"]
    failed = [pod["status"]["reason"] for pod in plain.get("pods")["items"] if pod["status"]["phase"] == "Failed"]
    assert set(failed) <= {"UnexpectedAdmissionError"}
    print(f"the kubelet refused {len(failed)} pods")
    plain.kubectl("delete", "pod", *AGENTS)  # So that no back-off carries over.


def test_each_container_gets_its_own_cards(plain):
    pod = Pod("pair", initContainers=[Container("first", "nvidia-smi -L", gpus=2)])
    pod["spec"]["containers"] = [Container("a", STAYS, gpus=1), Container("none", STAYS), Container("b", STAYS, gpus=1)]
    pod["spec"]["initContainers"][0]["image"] = "busybox:test"
    plain.start("node-2", pod)
    (pod,) = plain.running(1)
    assert plain.devices_of(pod, "-c", "a") + plain.devices_of(pod, "-c", "b") == plain.chosen_for(pod)
    assert plain.run_in(pod, "ls /run/gpus 2>&1 || true", "-c", "none").endswith("No such file or directory")
    assert plain.kubectl("logs", "pair", "-c", "first").stdout.count("UUID") == 2


def test_another_schedulers_pod_gets_a_free_card_and_is_counted_through_a_restart(plain):
    plain.start("node-2", Pod("ours", STAYS, annotations={"berth.dev/gpu-fraction": "0.5"}))
    (ours,) = plain.running(1)
    plain.offers("node-2", {GPU: 1, mig("3g.40gb"): 2, mig("1g.10gb"): 4})
    plain.kubectl("label", "namespace", plain.kubelets.namespace, "berth.dev/managed-")
    plain.start("node-2", Pod("guest", STAYS, gpus=1))
    plain.running(2)
    assert plain.get("pod", "guest")["spec"]["schedulerName"] == "default-scheduler"
    assert {*plain.devices_of("guest"), *plain.devices_of(ours)} == {"GPU-20000000", "GPU-20000001"}

    plain.kubectl("delete", "pod", *AGENTS)
    plain.kubectl("delete", "gpunode", "node-2")
    plain.kubectl("label", "namespace", plain.kubelets.namespace, "berth.dev/managed=true")
    eventually(lambda: "ready" in plain.kubectl("get", "gpunodes", "-o", "json").stdout and plain.agent_pid("node-2"))
    plain.start("node-2", Pod("late", STAYS, gpus=1, schedulerName="berth"))
    plain.waits("late", "none is free")
    theirs = plain.devices_of("guest")
    plain.kubectl("delete", "pod", "guest")
    plain.running(2)
    assert plain.devices_of("late") == theirs


def test_nothing_is_bound_while_the_agent_does_not_answer(plain):
    pid = plain.agent_pid("node-2")
    plain.on("node-2", f"kill -STOP {pid}")
    try:
        plain.start("node-2", Pod("patient", STAYS, gpus=1))
        plain.waits("patient", "berth's agent does not answer")
    finally:
        plain.on("node-2", f"kill -CONT {pid}")
    plain.running(1)


def test_a_fatal_xid_requeues_the_job_of_that_card_alone(plain):
    plain.start("node-2", Job("a", STAYS, gpus=1, backoffLimit=0), Job("b", STAYS, gpus=1, backoffLimit=0))
    victim, other = sorted(plain.running(2), key=plain.chosen_for)
    plain.drivers["node-2"].xid(1, 31)
    plain.drivers["node-2"].xid(0, 79)
    plain.offers("node-2", {GPU: 1, mig("3g.40gb"): 2, mig("1g.10gb"): 4})
    job = victim["metadata"]["labels"]["job-name"]
    again = eventually(
        lambda: [p for p in plain.get("pods", "-l", f"job-name={job}")["items"] if "nodeName" not in p["spec"]]
    )
    plain.waits(again[0]["metadata"]["name"], "GPU 0 of node-2 is unusable: XID 79")
    plain.label("node-2", "berth.dev/clear-faults=1")
    assert other["metadata"]["uid"] in {pod["metadata"]["uid"] for pod in plain.running(2)}
    assert "failed" not in plain.get("job", job)["status"]


def test_a_lost_card_leaves_the_others_in_service_also_for_a_new_agent(plain):
    plain.drivers["node-2"].set(0, "lost")
    try:
        plain.kubectl("delete", "pod", *AGENTS)
        plain.offers("node-2", {GPU: 1, mig("3g.40gb"): 2, mig("1g.10gb"): 4})
        plain.start("node-2", Pod("survivor", STAYS, gpus=1))
        assert plain.devices_of(*plain.running(1)) == ["GPU-20000001"]
    finally:
        plain.drivers["node-2"].clear(0, "lost")
    plain.offers("node-2", {GPU: 2, mig("3g.40gb"): 2, mig("1g.10gb"): 4})


def test_mps_shares_outlive_the_agent_and_a_greedy_pod_is_evicted(plain):
    isolated = {"berth.dev/gpu-fraction": "0.25", "berth.dev/isolation": "memory"}
    plain.start("node-2", Pod("isolated", STAYS, annotations=isolated))
    plain.start(
        "node-2",
        Pod("greedy", "sleep 12345", annotations={"berth.dev/gpu-memory": "1Gi"}, terminationGracePeriodSeconds=1),
    )
    greedy, _ = plain.running(2)
    limits = plain.run_in("isolated", "echo $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE $CUDA_MPS_PINNED_DEVICE_MEM_LIMIT")
    assert limits == "25 0=20389M"
    daemon = plain.on("node-2", "pgrep -f 'mps-control -d$'")
    plain.kubectl("delete", "pod", *AGENTS)
    assert plain.run_in("isolated", "echo get_default_active_thread_percentage | nvidia-cuda-mps-control") == "100.0"

    card = int(greedy["metadata"]["annotations"]["berth.dev/gpus"])
    plain.drivers["node-2"].run(card, plain.on("node-2", "pgrep -f '^sleep 12345$'"), mib=2000)
    eventually(lambda: [pod["metadata"]["name"] for pod in plain.get("pods")["items"]] == ["isolated"])
    plain.drivers["node-2"].run(card)
    warnings = [event["message"] for event in plain.get("events")["items"] if event["reason"] == "GpuMemoryExceeded"]
    assert sorted(warning.split("; ")[1] for warning in warnings) == [
        "ask for more",
        "it will be evicted if that lasts 3s",
    ]
    assert plain.on("node-2", "pgrep -f 'mps-control -d$'") == daemon
    plain.clear()
    eventually(lambda: not plain.on("node-2", "pgrep -f 'mps-control -d$' || true"))


@pytest.mark.parametrize(
    ("manner", "event"), [("plain", "died without work"), ("saves", "saved"), ("lingers", "died without work")]
)
def test_an_mps_pod_is_ended_without_harm_to_its_neighbours(plain, manner, event):
    isolated = {"berth.dev/gpu-fraction": "0.25", "berth.dev/isolation": "memory"}
    client = Pod(
        "client",
        f"exec nvidia-cuda-mps-control --client {manner}",
        annotations=isolated,
        terminationGracePeriodSeconds=8,
    )
    plain.start("node-2", Pod("neighbour", STAYS, annotations=isolated), client)
    plain.running(2)
    eventually(lambda: "attached" in plain.kubectl("logs", "client").stdout)
    plain.run_in("neighbour", "rm -f /mps/pipe/events")
    plain.kubectl("delete", "pod", "client")
    assert eventually(lambda: plain.run_in("neighbour", "cat /mps/pipe/events || true")) == event
    label = "import glob, os; print({os.getxattr(p, 'security.selinux') for p in glob.glob('/run/nvidia/mps/*/pipe')})"
    assert "container_file_t" in plain.on("node-2", f'/usr/bin/python3 -c "{label}"')


def test_a_mig_pod_gets_the_files_that_the_drivers_container_lacks_and_a_fault_stays_in_its_instance(plain):
    plain.start("node-2", *(asking(Job(name, STAYS, backoffLimit=0), mig("1g.10gb")) for name in "ab"))
    victim, other = plain.running(2)
    (uuid,) = plain.devices_of(victim)
    card, number = int(uuid[11]), int(uuid[-1])
    files = plain.run_in(victim, "stat -c '%t %T' /dev/nvidia-caps/*; echo $BERTH_GPU_UUIDS").splitlines()
    assert files == [f"{CAPS_MAJOR:x} {1000 * card + 10 * number + i:x}" for i in (0, 1)] + [uuid]
    plain.drivers["node-2"].xid(card, 95, number)
    plain.offers("node-2", {GPU: 2, mig("3g.40gb"): 2, mig("1g.10gb"): 3})
    eventually(lambda: victim["metadata"]["uid"] not in str(plain.running(2)))
    assert other["metadata"]["uid"] in str(plain.running(2))
    plain.label("node-2", "berth.dev/clear-faults=mig")


@pytest.mark.parametrize("then", ["exit 1", STAYS])
@pytest.mark.full
def test_a_job_under_which_a_second_card_fails_is_not_retried(plain, then):
    script = f"until [ -e /tmp/hit ]; do sleep 0.1; done; {then}"
    plain.berth("run", "-d", "--name=bad", "--image=busybox:test", "--gpus=1", "--grace=1s", "--", "sh", "-c", script)
    hit = set()
    try:
        for _ in range(2):
            pod = eventually(lambda: next((p for p in plain.running(1) if p["metadata"]["uid"] not in hit), None))
            hit.add(pod["metadata"]["uid"])
            plain.drivers[pod["spec"]["nodeName"]].xid(pod["metadata"]["annotations"]["berth.dev/gpus"], 119)
            plain.kubectl("exec", pod["metadata"]["name"], "--", "touch", "/tmp/hit", status=None)
        plain.berth("wait", "job/bad", "--for=condition=Failed", "--timeout=60s")
        assert "2 GPUs have failed under this job" in plain.kubectl("get", "events").stdout
        if then == STAYS:
            assert "2 GPUs have failed" in plain.berth("why", f"pod/{pod['metadata']['name']}").stdout
    finally:
        for node in plain.drivers:
            plain.label(node, f"berth.dev/clear-faults={len(then)}")


@pytest.mark.full
def test_a_deployment_under_which_a_third_instance_fails_is_held_until_it_changes(plain):
    deployment = asking(Deployment("bad", STAYS), mig("1g.10gb"))
    deployment["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 4
    plain.start("node-2", deployment)
    hit = set()
    try:
        for _ in range(3):
            pod = eventually(lambda: next((p for p in plain.running(1) if p["metadata"]["uid"] not in hit), None))
            hit.add(pod["metadata"]["uid"])
            (uuid,) = plain.devices_of(pod)
            plain.drivers["node-2"].xid(int(uuid[11]), 95, int(uuid[-1]))
        eventually(lambda: "3 GPUs have failed" in plain.berth("why", "deployment/bad").stdout)
        plain.offers("node-2", {GPU: 2, mig("3g.40gb"): 2, mig("1g.10gb"): 1})
        # As when a pod that was called failed comes back while it ends, so that its successor is one too many.
        assert "SuccessfulDelete" not in plain.kubectl("get", "events").stdout
        plain.kubectl("set", "env", "deployment/bad", "MENDED=yes")
        eventually(lambda: "MENDED" in str(plain.running(1)))
    finally:
        plain.label("node-2", "berth.dev/clear-faults=held")


def test_a_card_is_drained_and_reset_while_the_agent_runs(plain):
    plain.start("node-2", Job("j", STAYS, gpus=1, backoffLimit=0))
    (before,) = plain.devices_of(*plain.running(1))
    plain.berth("gpu", "drain", before)
    plain.drivers["node-2"].take_changes()
    plain.berth("gpu", "reset", before)
    assert plain.drivers["node-2"].take_changes() == [f"{before[-1]} reset"]
    assert plain.devices_of(*plain.running(1)) != [before]
    plain.offers("node-2", {GPU: 1, mig("3g.40gb"): 2, mig("1g.10gb"): 4})
    plain.berth("gpu", "uncordon", before)
    plain.offers("node-2", {GPU: 2, mig("3g.40gb"): 2, mig("1g.10gb"): 4})


@pytest.mark.full
def test_a_pod_waits_for_a_driver_that_takes_longer_than_an_agent_may_be_silent(lab):
    driver = lab.drivers["node-1"]
    lab.label("node-1", "berth.dev/mig=dynamic", "nvidia.com/mig.config-")
    eventually(lambda: "mig-7g.80gb.count" in lab.labels("node-1") and not driver.instances())
    (driver.folder / "slow").write_text("4000")  # For each of two walks, the cut and the toolkit.
    try:
        lab.start("node-1", asking(Pod("patient", STAYS), mig("1g.10gb")))
        lab.running(1)
        assert not re.search("in time|does not answer", lab.kubectl("get", "events").stdout)
    finally:
        (driver.folder / "slow").unlink()
    lab.clear()
    lab.label("node-1", "berth.dev/mig-", "nvidia.com/mig.config=all-disabled")


def test_a_dynamic_node_cuts_beside_busy_instances_and_merges_idle_ones(lab):
    driver = lab.drivers["node-1"]
    lab.label("node-1", "berth.dev/mig=dynamic", "nvidia.com/mig.config-")
    eventually(lambda: "mig-7g.80gb.count" in lab.labels("node-1") and not driver.instances())
    hardware = {"berth.dev/gpu-memory": "15Gi", "berth.dev/isolation": "hardware"}
    lab.start("node-1", asking(Pod("a", STAYS), mig("1g.10gb")), Pod("b", STAYS, annotations=hardware))
    lab.start("node-1", asking(Pod("c", STAYS), mig("4g.40gb")), asking(Pod("whole", STAYS), mig("7g.80gb")))
    for pod in lab.running(3):
        assert lab.devices_of(pod) == lab.chosen_for(pod)
    assert driver.instances() == ["4g.40gb@0", "2g.20gb@4", "1g.10gb@6"]
    lab.waits("whole", "none is free")
    lab.kubectl("delete", "pod", "a", "b", "c")
    lab.running(1)
    assert driver.instances() == ["7g.80gb@0"]
    lab.label("node-1", "berth.dev/mig-", "nvidia.com/mig.config=all-disabled")


def test_a_card_has_as_many_slots_as_people_count_memory_by(lab):
    lab.label("node-1", "nvidia.com/mig.config=all-disabled")
    lab.install(Sharing("timeSlicing", 16384))
    lab.offers("node-1", {GPU: 16384})
    lab.start("node-1", Pod("one", STAYS, gpus=1))
    assert lab.devices_of(*lab.running(1)) == ["GPU-10000000"]
    lab.install(MIXED)


@pytest.mark.full
def test_an_edit_waits_for_a_busy_card_and_a_bad_one_is_refused(lab):
    lab.label("node-1", "nvidia.com/mig.config=all-disabled")
    lab.install(Sharing("timeSlicing", 2) | {"cdi": {"enabled": False}})
    lab.offers("node-1", {GPU: 2})
    lab.start("node-1", Pod("old", STAYS, gpus=1))
    lab.running(1)
    assert lab.run_in("old", "echo $NVIDIA_VISIBLE_DEVICES") == "GPU-10000000"

    def edit(text):
        lab.kubectl("patch", "configmap", "sharing", "-n", "berth-system", "-p", json.dumps({"data": {"any": text}}))

    edit(PluginConfig(replicas=1))
    eventually(lambda: "replicas" in lab.get("gpunode", "node-1")["status"]["configError"])
    assert lab.labels("node-1")["gpu.replicas"] == "2"
    edit(PluginConfig(replicas=3))
    eventually(lambda: lab.labels("node-1")["gpu.replicas"] == "3")
    lab.start("node-1", Pod("new", STAYS, gpus=1))
    lab.waits("new", "takes no work until it is idle")
    lab.kubectl("exec", "old", "--", "touch", "/tmp/end", status=None)
    lab.kubectl("wait", "pod/old", "--for=jsonpath={.status.phase}=Succeeded")
    lab.running(1)
    lab.offers("node-1", {GPU: 3})


@pytest.mark.full
def test_the_agent_lets_the_operator_upgrade_the_driver(plain):
    driver = plain.drivers["node-2"]
    isolated = {"berth.dev/gpu-fraction": "0.25", "berth.dev/isolation": "memory"}
    plain.start("node-2", Job("share", STAYS, annotations=isolated, backoffLimit=0))
    plain.running(1)
    plain.label("node-2", "nvidia.com/gpu-driver-upgrade-state=pod-deletion-required")
    eventually(lambda: plain.kubelets.phases("share") == ["Pending"])
    # The Operator's own plugin is off, so its label stays as it is.
    plain.label(
        "node-2",
        "nvidia.com/gpu.deploy.device-plugin=false",
        "nvidia.com/gpu.deploy.container-toolkit=paused-for-driver-upgrade",
    )
    eventually(lambda: not driver.is_open())
    assert plain.on("node-2", "pgrep -f 'mps-control -d$' || true") == ""
    pid = plain.agent_pid("node-2")
    (driver.folder / "version").write_text("590.44.01")
    plain.label(
        "node-2", "nvidia.com/gpu.deploy.container-toolkit=true", "nvidia.com/gpu-driver-upgrade-state=upgrade-done"
    )
    plain.running(1)
    assert plain.agent_pid("node-2") != pid and plain.labels("node-2")["cuda.driver-version.full"] == "590.44.01"


def test_a_tenant_gets_no_readings_from_an_agent(lab):
    (pod,) = lab.get("pods", *AGENTS, "--field-selector=spec.nodeName=node-1")["items"]

    def status_for(*account):
        token = lab.kubectl("create", "token", *account).stdout.strip() if account else ""
        command = ["curl", "-so", "/dev/null", "-w", "%{http_code}", "-H", f"Authorization: Bearer {token}"]
        return lab.kubelets.cluster("exec", "--", *command, f"http://{pod['status']['podIP']}:9400/readings").stdout

    assert [status_for(), status_for("default"), status_for("default", "--audience=berth-agent")] == [
        "401",
        "401",
        "403",
    ]
    assert status_for("berth-monitor", "-n", "berth-system", "--audience=berth-agent") == "200"


def test_an_agent_writes_only_its_own_nodes_gpu_labels(lab):
    (pod,) = lab.get("pods", *AGENTS, "--field-selector=spec.nodeName=node-1")["items"]
    bound = ("--bound-object-kind=Pod", f"--bound-object-name={pod['metadata']['name']}", "-n", "berth-system")
    token = lab.kubectl("create", "token", "berth-agent", *bound).stdout.strip()

    def refusal(node, label):
        command = ["curl", "-sk", "-XPATCH", f"https://10.200.0.1:6443/api/v1/nodes/{node}?dryRun=All"]
        headers = ["-H", f"Authorization: Bearer {token}", "-H", "Content-Type: application/merge-patch+json"]
        body = json.dumps({"metadata": {"labels": {label: "1"}}})
        return json.loads(lab.kubelets.cluster("exec", "--", *command, *headers, "-d", body).stdout).get("message", "")

    assert refusal("node-1", "nvidia.com/x") == ""
    assert "only for its own node" in refusal("node-2", "nvidia.com/x")
    assert "only a node's nvidia.com/ labels" in refusal("node-1", "team")


def test_a_gangs_pod_gets_the_rdma_devices_and_the_card_beside_them_without_privileges(plain):
    plain.on("node-2", ROOT / "tests/program/rdma_stand_in.sh")
    try:
        eventually(lambda: plain.get("node", "node-2")["status"]["allocatable"]["rdma/berth"] == "64")
        words = ["run", "-d", "--name=j", "--image=busybox:test", "--nodes=1", "--gpus=1", "--rdma=auto"]
        assert "its pods get rdma/berth and IPC_LOCK" in plain.berth(*words, "--", "sh", "-c", STAYS).stderr
        (pod,) = plain.running(1)
        assert plain.run_in(pod, "echo $NCCL_IB_HCA; ls /dev/infiniband").split() == ["=mlx5_0", "rdma_cm", "uverbs0"]
        assert plain.devices_of(pod) == ["GPU-20000001"]
    finally:
        plain.on("node-2", "umount -l /sys/class /sys/bus/pci/devices /dev")
    eventually(lambda: plain.get("node", "node-2")["status"]["allocatable"]["rdma/berth"] == "0")


@pytest.mark.full
def test_the_agent_stands_aside_for_nvidias_plugin_whose_count_berth_then_uses(lab):
    lab.kubectl(
        "patch",
        "daemonset",
        "berth-agent",
        "-n",
        "berth-system",
        "-p",
        json.dumps({"spec": {"template": {"spec": {"nodeSelector": {"no": "node"}}}}}),
    )
    eventually(lambda: not lab.get("pods", *AGENTS)["items"])
    lab.kubelets.cluster("gpus", "node-1", 5)
    lab.kubectl("rollout", "undo", "daemonset/berth-agent", "-n", "berth-system")
    eventually(lambda: "stands aside" in lab.get("gpunode", "node-1")["status"]["agent"]["message"])
    lab.start("node-1", Pod("counted", STAYS, gpus=5))
    lab.running(1)
    assert lab.run_in("counted", "echo $GPUS").count("GPU-") == 5

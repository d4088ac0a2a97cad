"""Leaders that die, an API server that restarts and watches that expire, while gangs are being bound."""

import collections
import signal

import pytest
from harness import GPU, QUEUE, Pod, Queues, eventually
from kube import Gang, Node

NODES, GPUS, QUOTA, SIZE = 16, 8, 120, 24


class Story:
    def __init__(self, cluster, run_controller):
        self.cluster = cluster
        kubeconfig = cluster.install()
        self.run = lambda lease="--lease-duration=6s": run_controller(kubeconfig, lease)
        self.controllers = [self.run(), self.run()]
        self.gangs = []
        self.finished = set()
        cluster.create(Queues("q", QUOTA), *(Node(f"n{number}", GPUS) for number in range(NODES)))

    def leader(self):
        def leads(controller):
            return controller.log.rfind("scheduling") > controller.log.rfind("no longer")

        return eventually(lambda: next(filter(leads, self.controllers), None))

    def submit(self, gangs):
        """As Jobs and as pod groups in turn."""
        for _ in range(gangs):
            name = f"g{len(self.gangs)}"
            self.gangs.append(name)
            if len(self.gangs) % 2:
                job = Gang(name, SIZE, labels={QUEUE: "q"}, backoffLimit=0)
                job["spec"]["template"]["spec"]["schedulerName"] = "berth"
                self.cluster.create(job)
                continue
            labels = {QUEUE: "q", "job-name": name, "kueue.x-k8s.io/pod-group-name": name}
            size = {"kueue.x-k8s.io/pod-group-total-count": str(SIZE)}
            for number in range(SIZE):
                self.cluster.create(
                    Pod(f"{name}-{number}", gpus=1, labels=labels, annotations=size, schedulerName="berth")
                )

    def bound(self):
        """How many pods of each gang hold a node. It checks at each look that nothing is over-committed."""
        pods = [
            pod for pod in self.cluster.pods() if "nodeName" in pod["spec"] and pod["status"]["phase"] != "Succeeded"
        ]
        use = collections.Counter()
        for pod in pods:
            use[pod["spec"]["nodeName"]] += int(pod["spec"]["containers"][0]["resources"]["limits"][GPU])
        assert max(use.values(), default=0) <= GPUS and use.total() <= QUOTA, use
        return collections.Counter(pod["metadata"]["labels"]["job-name"] for pod in pods)

    def settle(self):
        expected = [SIZE] * min(QUOTA // SIZE, len(self.gangs) - len(self.finished))
        eventually(lambda: list(self.bound().values()) == expected)

    def finish(self, gangs):
        for gang in gangs:
            for pod in self.cluster.pods(gang):
                self.cluster.finish(pod["metadata"]["name"])
            self.finished.add(gang)

    def kill_leader_while_it_binds(self):
        """Says whether a gang was left in part."""
        leader = self.leader()
        leader.process.send_signal(signal.SIGSTOP)
        self.finish(list(self.bound()))
        with self.cluster.watching_pods() as pods:
            leader.process.send_signal(signal.SIGCONT)
            next(pod for pod in pods if "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending")
            leader.kill()
        self.controllers.remove(leader)
        split = any(count < SIZE for count in self.bound().values())
        self.controllers.append(self.run())
        return split


@pytest.mark.parametrize("rounds", [2, pytest.param(10, marks=pytest.mark.full)])
def test_nothing_is_over_committed_no_part_of_a_gang_stays_and_no_pod_is_lost(
    start_control_plane, run_controller, rounds
):
    with start_control_plane() as cluster:
        cluster.start_controllers()
        story = Story(cluster, run_controller)
        splits = 0
        story.submit(5)
        for number in range(rounds):
            story.submit(5)
            story.settle()
            eventually(lambda: len(cluster.pods()) == SIZE * len(story.gangs))
            splits += story.kill_leader_while_it_binds()
            if number % 2:
                cluster.stop("kube-apiserver")
                cluster.start_api_server()
            story.settle()
        print(f"{splits} of {rounds} kills left a gang in part")
        assert splits > 0

        # With a long Lease, the leader outlasts a restart. The new server has none of the events that it missed.
        for controller in story.controllers:
            controller.stop()
        story.controllers = [story.run("--lease-duration=300s")]
        story.submit(5)
        leader = story.leader()
        leader.process.send_signal(signal.SIGSTOP)
        cluster.stop("kube-apiserver")
        cluster.start_api_server()
        gone = next(gang for gang in story.bound() if int(gang[1:]) % 2)
        story.finish([gang for gang in story.bound() if gang != gone])
        for pod in cluster.pods(gone):
            cluster.remove(cluster.path("Pod", pod["metadata"]["name"]))
        story.finished.add(gone)
        cluster.stop("kube-apiserver")
        cluster.start_api_server()
        leader.process.send_signal(signal.SIGCONT)
        leader.says("listing pods again: too old resource version")
        while len(story.finished) < len(story.gangs):
            story.settle()
            story.finish(list(story.bound()))

        assert "no longer leading" not in leader.log
        assert [pod["status"]["phase"] for pod in cluster.pods()] == ["Succeeded"] * SIZE * (len(story.gangs) - 1)
        leader.stop()

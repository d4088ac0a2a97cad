"""OCI with one GPU memory fabric, whose hosts are launched only by the size of a GPU memory cluster."""

import datetime
import hashlib
import json

from oci_stand_in import Oci, OciError

CLUSTERS = "computeGpuMemoryClusters"


def etag_of(resource):
    return hashlib.sha256(json.dumps(resource).encode()).hexdigest()


class OciWithFabric(Oci):
    def __init__(self):
        super().__init__()
        self.others |= {CLUSTERS: {}, "instanceConfigurations": {}}
        self.hosts, self.sizes = 18, []
        self.lists_clusters = True
        self.launches = True  # Else a cluster is active, and short of its size.

    def provider(self, **settings):
        return super().provider(**{"shape": "BM.GPU.GB200.4", "rdma": True, "gpuMemoryFabricId": "fabric"} | settings)

    def clusters(self):
        return [each for each in self.others[CLUSTERS].values() if each["lifecycleState"] != "DELETED"]

    def tick(self, ground):
        before = self.alive()
        super().tick(ground)
        with self.lock:
            for cluster in self.clusters():
                cluster["size"] -= sum(machine.state == "gone" for machine in before)
                while self.launches and len(self.alive()) < cluster["size"]:
                    self.launch(cluster)
                is_booting = any(machine.state == "booting" for machine in self.alive())
                is_deleted = cluster["lifecycleState"] == "DELETING"
                cluster["lifecycleState"] = "DELETED" if is_deleted else "UPDATING" if is_booting else "ACTIVE"

    def launch(self, cluster):
        configuration = self.others["instanceConfigurations"][cluster["instanceConfigurationId"]]
        order = configuration["instanceDetails"]["launchDetails"]
        own = {
            "displayName": f"inst-{next(self.numbers)}",
            "timeCreated": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")[:-6] + "Z",
            "freeformTags": order["freeformTags"] | {"oci:compute:gpumemorycluster": cluster["id"]},
        }
        super().create("instances", order | own)

    def create(self, kind, order):
        if kind == "instances":
            raise OciError(400, "InvalidParameter", "This shape is launched only in a GPU memory cluster")
        if kind == CLUSTERS:
            if self.clusters():
                raise OciError(409, "Conflict", "The compute cluster has a memory cluster on this fabric")
            assert order["computeClusterId"] in self.others["computeClusters"]
            self.sizes.append(order["size"])
        return super().create(kind, order)

    def list(self, kind, query):
        if kind == CLUSTERS and self.refusal:
            raise OciError(*self.refusal)
        found, following = super().list(kind, query)
        return {"items": found if self.lists_clusters else []} if kind == CLUSTERS else found, following

    def change(self, method, kind, resource, changes):
        if kind == "instances":
            if not resource["freeformTags"].items() <= changes["freeformTags"].items():
                self.mistakes.append(f"{resource['id']} lost tags")
            self.machines[resource["id"]].order |= changes
        elif resource["lifecycleState"] != "ACTIVE":
            raise OciError(409, "IncorrectState", "The cluster is being changed")
        elif changes.get("size", 0) < resource["size"]:
            self.mistakes.append("the size was lowered, which ends any instance")
        elif method == "DELETE":
            resource["lifecycleState"] = "DELETING"
        else:
            self.sizes.append(changes["size"])
            resource |= changes | {"lifecycleState": "UPDATING"}

    def serve(self, method, path, query, headers, body):
        kind, _, identity = path.partition("/")
        if kind == "computeGpuMemoryFabrics":
            return {"id": identity, "availableHostCount": self.hosts - len(self.alive())}, {}
        if identity.endswith("/instances"):
            return {"items": [*self.resources("instances").values()]}, {}
        if method == "PUT" or (method, kind) == ("DELETE", CLUSTERS):
            if headers["if-match"] != etag_of(self.resources(kind)[identity]):
                raise OciError(412, "NoEtagMatch", "The resource has changed")
            self.change(method, kind, self.resources(kind)[identity], json.loads(body or "{}"))
            return self.resources(kind)[identity], {}
        if method == "DELETE" and kind in ("computeClusters", "instanceConfigurations") and self.clusters():
            raise OciError(409, "Conflict", "A memory cluster uses it")
        if (method, kind) == ("DELETE", "instanceConfigurations"):
            return self.others[kind].pop(identity), {}
        reply, more = super().serve(method, path, query, headers, body)
        return reply, more | {"ETag": etag_of(reply)}

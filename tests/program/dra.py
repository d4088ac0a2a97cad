"""Objects of Dynamic Resource Allocation."""

from harness import Object, Pod

VERSION = "resource.k8s.io/v1"
NVIDIA, DOMAIN = "gpu.nvidia.com", "compute-domain.nvidia.com"
CHANNEL = "compute-domain-default-channel.nvidia.com"
ROOT, CLIQUE = "resource.kubernetes.io/pcieRoot", "nvidia.com/gpu.clique"
GATES = "DRAPartitionableDevices=true,DRAConsumableCapacity=true,DRADeviceTaints=true,DRAExtendedResource=true"
# For MIG on an A100-40GB: each profile's GiB, memory slices and starts.
MIG = {"1g.5gb": (5, 1, range(7)), "2g.10gb": (10, 2, (0, 2, 4)), "3g.20gb": (20, 4, (0, 4))}


def cel(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def Class(name, *expressions, **spec):
    return Object(VERSION, "DeviceClass", name, {"selectors": cel(*expressions), **spec})


def of_type(driver, kind):
    return f"device.driver == '{driver}' && device.attributes['{driver}'].type == '{kind}'"


def NvidiaClasses(extended=True):
    names = {"extendedResourceName": "nvidia.com/gpu"} if extended else {}
    return [
        Class(NVIDIA, of_type(NVIDIA, "gpu"), **names),
        Class("mig.nvidia.com", of_type(NVIDIA, "mig")),
        Class(CHANNEL, of_type(DOMAIN, "channel") + f" && device.attributes['{DOMAIN}'].id == 0"),
    ]


def Device(name, attributes=None, memory=None, **fields):
    types = {bool: "bool", int: "int", str: "string"}
    typed = {key: {types[type(value)]: value} for key, value in (attributes or {}).items()}
    return {
        "name": name,
        "attributes": typed,
        **({"capacity": {"memory": {"value": memory}}} if memory else {}),
    } | fields


def Gpus(node, count, product="NVIDIA H100 80GB HBM3", memory="81559Mi", roots=None, **fields):
    def attributes(i):
        return {
            "type": "gpu",
            "productName": product,
            "uuid": f"GPU-{node}-{i}",
            ROOT: f"pci{roots[i] if roots else i}",
        }

    return [Device(f"gpu-{i}", attributes(i), memory, **fields) for i in range(count)]


def Slice(node, devices, driver=NVIDIA, name=None, generation=1, slices=1, **spec):
    pool = {"name": node, "generation": generation, "resourceSliceCount": slices}
    place = {} if {"allNodes", "nodeSelector"} & spec.keys() else {"nodeName": node}
    return Object(
        VERSION,
        "ResourceSlice",
        name or f"{node}-{driver}",
        {"driver": driver, "pool": pool, "devices": devices} | place | spec,
    )


def Channel(node):
    return Slice(node, [Device(f"{kind}-0", {"type": kind, "id": 0}) for kind in ("channel", "daemon")], DOMAIN)


def DynamicMig(node, cards=1):
    """Every placement is a device, as NVIDIA's driver lists them."""

    def using(card, start, size):
        return [
            {
                "counterSet": f"gpu-{card}",
                "counters": {f"slice-{i}": {"value": "1"} for i in range(start, start + size)},
            }
        ]

    devices = []
    for card in range(cards):
        uuid = f"GPU-{node}-{card}"
        devices.append(Device(f"gpu-{card}", {"type": "gpu", "uuid": uuid}, "40Gi", consumesCounters=using(card, 0, 8)))
        for profile, (memory, size, starts) in MIG.items():
            facts = {"type": "mig", "profile": profile, "parentUUID": uuid}
            name = f"gpu-{card}-{profile.replace('.', '')}"
            devices += [
                Device(f"{name}-{at}", facts, f"{memory}Gi", consumesCounters=using(card, at, size)) for at in starts
            ]
    sets = [{"name": f"gpu-{card}", "counters": using(card, 0, 8)[0]["counters"]} for card in range(cards)]
    return Slice(node, devices, sharedCounters=sets)


def Shared(memory="80Gi"):
    """The fields of a device whose memory is shared in steps of 1Gi."""
    policy = {"default": memory, "validRange": {"min": "1Gi", "step": "1Gi"}}
    return {"allowMultipleAllocations": True, "capacity": {"memory": {"value": memory, "requestPolicy": policy}}}


def Request(count=1, *expressions, name="gpu", of=NVIDIA, **fields):
    amount = {"allocationMode": "All"} if count == "all" else {"count": count}
    return {"name": name, "exactly": {"deviceClassName": of, "selectors": cel(*expressions), **amount, **fields}}


def FirstAvailable(*requests, name="gpu"):
    return {"name": name, "firstAvailable": [{"name": each["name"], **each["exactly"]} for each in requests]}


def Claim(name, *requests, **devices):
    return Object(VERSION, "ResourceClaim", name, {"devices": {"requests": list(requests), **devices}})


def Template(name, *requests, **devices):
    return Object(VERSION, "ResourceClaimTemplate", name, {"spec": Claim(name, *requests, **devices)["spec"]})


def claiming(workload, *sources):
    """The workload, whose pods use these claims and templates."""
    spec = workload["spec"].get("template", workload)["spec"]
    keys = {"ResourceClaim": "resourceClaimName", "ResourceClaimTemplate": "resourceClaimTemplateName"}
    spec["resourceClaims"] = [
        {"name": f"c{i}", keys[each["kind"]]: each["metadata"]["name"]} for i, each in enumerate(sources)
    ]
    spec["containers"][0].setdefault("resources", {})["claims"] = [{"name": f"c{i}"} for i in range(len(sources))]
    return workload


def Claimant(name, *requests, constraints=(), **pod):
    """A pod with a claim of its name."""
    claim = Claim(name, *requests, constraints=list(constraints))
    return [claim, claiming(Pod(name, **pod), claim)]

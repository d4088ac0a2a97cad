"""A checker of allocations, and an exhaustive search for one. They share no code with berth."""

import collections
import functools
import itertools
import operator
import re


def quantity(text):
    digits, unit = re.fullmatch(r"(\d+)(\w*)", str(text)).groups()
    return int(digits) * {"": 1, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}[unit]


def passes(check, *arguments):
    try:
        check(*arguments)
    except (AssertionError, KeyError):
        return False
    return True


def alternatives_of(request):
    named = {f"{request['name']}/{each['name']}": each for each in request.get("firstAvailable", [])}
    return named or {request["name"]: request["exactly"]}


def results_of(claim):
    return claim["status"].get("allocation", {"devices": {}})["devices"].get("results", [])


class Checker:
    """`meanings` has a Python function of a device for each expression."""

    def __init__(self, slices, classes, nodes, meanings):
        self.meanings, self.nodes = meanings, {node["metadata"]["name"]: node["metadata"]["labels"] for node in nodes}
        self.classes = {each["metadata"]["name"]: each["spec"] for each in classes}
        self.devices, self.counters = {}, {}
        for spec in (each["spec"] for each in slices):
            pool = spec["driver"], spec["pool"]["name"]
            for device in spec["devices"]:
                self.devices[*pool, device["name"]] = device | {"driver": spec["driver"], "slice": spec}
            for each in spec.get("sharedCounters", []):
                self.counters |= {
                    (*pool, each["name"], key): quantity(own["value"]) for key, own in each["counters"].items()
                }

    def reaches(self, node, device):
        spec = device["slice"]
        for term in spec.get("nodeSelector", {}).get("nodeSelectorTerms", []):
            return all(self.nodes[node].get(each["key"]) in each["values"] for each in term["matchExpressions"])
        return spec.get("allNodes") or spec["nodeName"] == node

    def suits(self, request, device, node):
        selectors = self.classes[request["deviceClassName"]]["selectors"] + request.get("selectors", [])
        is_roomy = all(
            quantity(device.get("capacity", {}).get(key, {"value": 0})["value"]) >= quantity(amount)
            for key, amount in request.get("capacity", {}).get("requests", {}).items()
        )
        is_selected = all(self.meanings[each["cel"]["expression"]](device) for each in selectors)
        return self.reaches(node, device) and is_selected and is_roomy

    def check_request(self, request, results, node):
        devices = [self.devices[each["driver"], each["pool"], each["device"]] for each in results]
        asked = {key: quantity(value) for key, value in request.get("capacity", {}).get("requests", {}).items()}

        suits = functools.partial(self.suits, request, node=node)
        wanted = sum(map(suits, self.devices.values())) if request.get("allocationMode") == "All" else request["count"]
        assert len({id(device) for device in devices}) == len(devices) == wanted > 0 and all(map(suits, devices))
        tolerated = {each["key"] for each in request.get("tolerations", [])}
        for result, device in zip(results, devices, strict=True):
            assert {taint["key"] for taint in device.get("taints", [])} <= tolerated
            assert result.get("tolerations") == request.get("tolerations")
            assert result.get("adminAccess", False) == request.get("adminAccess", False)
            if device.get("allowMultipleAllocations") and not result.get("adminAccess"):
                whole = quantity(device["capacity"]["memory"]["value"])
                assert result["shareID"]
                assert quantity(result["consumedCapacity"]["memory"]) == -(-asked.get("memory", whole) // 2**30) * 2**30

    def check_constraints(self, spec, results):
        devices = [self.devices[each["driver"], each["pool"], each["device"]] for each in results]
        for constraint in spec["devices"].get("constraints", []):
            name = constraint.get("matchAttribute") or constraint["distinctAttribute"]
            values = [
                str(device["attributes"][name.removeprefix(device["driver"] + "/")])
                for result, device in zip(results, devices, strict=True)
                if result["request"].split("/")[0] in constraint.get("requests", [result["request"].split("/")[0]])
            ]
            assert len(set(values)) == (1 if "matchAttribute" in constraint else len(values))

    def check_claim(self, claim, pod):
        node, allocation = pod["spec"]["nodeName"], claim["status"]["allocation"]
        assert "resource.kubernetes.io/delete-protection" in claim["metadata"]["finalizers"]
        assert pod["metadata"]["uid"] in map(operator.itemgetter("uid"), claim["status"]["reservedFor"])
        results = allocation["devices"]["results"]
        left = {each["request"] for each in results}
        for request in claim["spec"]["devices"]["requests"]:
            options = alternatives_of(request)
            (name,) = options.keys() & left
            left.remove(name)
            self.check_request(options[name], [each for each in results if each["request"] == name], node)
        assert not left
        devices = [self.devices[each["driver"], each["pool"], each["device"]] for each in results]
        self.check_constraints(claim["spec"], results)
        if any("nodeName" in device["slice"] for device in devices):
            field = {"key": "metadata.name", "operator": "In", "values": [node]}
            assert allocation["nodeSelector"] == {"nodeSelectorTerms": [{"matchFields": [field]}]}
        else:
            assert ("nodeSelector" in allocation) == any("nodeSelector" in device["slice"] for device in devices)

    def check_totals(self, held):
        """Nothing is given twice, whoever gave it."""
        holders = collections.defaultdict(list)
        for result in held:
            if not result.get("adminAccess"):
                holders[result["driver"], result["pool"], result["device"]].append(result)
        used = collections.Counter()
        for key, results in holders.items():
            device = self.devices[key]
            if device.get("allowMultipleAllocations"):
                taken = sum(quantity(result["consumedCapacity"]["memory"]) for result in results)
                assert taken <= quantity(device["capacity"]["memory"]["value"]), key
            else:
                assert len(results) == 1, key
            for each in device.get("consumesCounters", []):
                used.update(
                    {
                        (*key[:2], each["counterSet"], name): quantity(own["value"])
                        for name, own in each["counters"].items()
                    }
                )
        assert all(amount <= self.counters[key] for key, amount in used.items())

    def ways_to_meet(self, request, node, held):
        for name, option in alternatives_of(request).items():
            asked = option.get("capacity", {}).get("requests", {})
            copied = {key: option[key] for key in ("tolerations", "adminAccess") if key in option}
            results = []
            for (driver, pool, own), device in self.devices.items():
                if self.suits(option, device, node):
                    amount = quantity(asked.get("memory", device.get("capacity", {}).get("memory", {}).get("value", 0)))
                    share = {"shareID": "any", "consumedCapacity": {"memory": -(-amount // 2**30) * 2**30}}
                    results.append({"request": name, "driver": driver, "pool": pool, "device": own} | copied | share)
            for way in map(list, itertools.combinations(results, option.get("count", len(results)))):
                if passes(self.check_request, option, way, node) and passes(self.check_totals, held + way):
                    yield way

    def can_allocate(self, spec, node, held):
        ways = [list(self.ways_to_meet(request, node, held)) for request in spec["devices"]["requests"]]
        return any(
            passes(self.check_constraints, spec, results) and passes(self.check_totals, held + results)
            for results in (list(itertools.chain(*each)) for each in itertools.product(*ways))
        )

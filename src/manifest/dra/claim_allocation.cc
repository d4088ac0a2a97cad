#include "manifest/dra/claim_allocation.h"

#include <algorithm>
#include <array>

#include "manifest/core/pod.h"

namespace berth::manifest {
namespace {

Value WriteRequirements(const Selector& selector) {
  constexpr std::array kOperators{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"};
  Value list = Value::List();
  for (const auto& [key, op, values] : selector)
    list.Append(
        Value::Map({{"key", key}, {"operator", kOperators[static_cast<size_t>(op)]}, {"values", Value::Of(values)}}));
  return list;
}

Value WriteResult(const HeldDevice& held, const Value& request, const std::string& seed, const DevicePools& pools) {
  Value result = Value::Map(
      {{"request", held.request}, {"driver", held.id.driver}, {"pool", held.id.pool}, {"device", held.id.name}});
  if (held.admin_access) result.At("adminAccess") = true;
  if (!request["tolerations"].is_null()) result.At("tolerations") = request["tolerations"];
  const DeviceSet& set = pools.SetOf(held.id);
  if (const int index = set.Find(held.id); index >= 0 && set.devices[index].device->is_shared)
    result.At("shareID") = StableUuid(seed + held.request + held.id.Title());
  for (const auto& [name, amount] : held.consumed) result.At("consumedCapacity").At(name) = FormatCapacity(amount);
  return result;
}

// Gives the containers that ask for the resource its devices in turn. An init container uses those of another.
Status DivideAmongContainers(const std::vector<Container>& containers, const std::string& resource, size_t number,
                             std::span<HeldDevice> devices, Value& mappings) {
  std::multimap<std::int64_t, std::string> requests;
  for (const bool of_init : {false, true}) {
    for (size_t i = 0; i < containers.size(); ++i) {
      const std::int64_t count = AmountOf(containers[i].requests, resource) / kMilli;
      if (count == 0 || (containers[i].role == Container::Role::kInit) != of_init) continue;
      auto request = of_init ? requests.lower_bound(count) : requests.end();
      if (request == requests.end()) {
        if (std::ssize(devices) < count) return Fail("{}", DescribeLargerInitContainer(resource));
        request = requests.emplace(count, fmt::format("container-{}-request-{}", i, number));
        for (HeldDevice& device : devices.first(count)) device.request = request->second;
        devices = devices.subspan(count);
      }
      mappings.Append(Value::Map(
          {{"containerName", containers[i].name}, {"resourceName", resource}, {"requestName", request->second}}));
    }
  }
  for (HeldDevice& device : devices) device.request = fmt::format("container-{}-request-{}", containers.size(), number);
  return {};
}

}  // namespace

std::string DescribeLargerInitContainer(const std::string& resource) {
  return fmt::format(
      "berth does not honour an init container that asks for more {} than any other container, on a node that "
      "has them through DRA",
      resource);
}

std::vector<NodeTerm> NodesReaching(const HeldClaim& claim, const std::string& node, const DevicePools& pools) {
  NodeTerm term;
  const auto add = [](Selector& all, const Selector& more) {
    for (const Requirement& requirement : more) {
      if (std::ranges::count(all, requirement) == 0) all.push_back(requirement);
    }
  };
  for (const HeldDevice& held : claim.devices) {
    const DeviceSet& set = pools.SetOf(held.id);
    const int index = set.Find(held.id);
    if (index < 0 || !set.devices[index].device->node_name.empty())
      return {{.fields = {{"metadata.name", Operator::kIn, {node}}}}};
    add(term.labels, set.devices[index].device->node_labels);
    add(term.fields, set.devices[index].device->node_fields);
  }
  return term == NodeTerm{} ? std::vector<NodeTerm>{} : std::vector{term};
}

Value WriteClaimAllocation(const HeldClaim& claim, const std::string& uid, const Value& devices,
                           const std::string& node, const DeviceCatalog& catalog) {
  Value results = Value::List();
  Value config = Value::List();
  Strings requests;
  for (const HeldDevice& held : claim.devices) {
    const Value& request = FindWrittenRequest(devices, held.request);
    results.Append(WriteResult(held, request, uid, catalog.pools()));
    const auto device_class = catalog.classes().find(request["deviceClassName"].text());
    if (Contains(requests, held.request)) continue;
    requests.insert(requests.end(), {held.request, held.request.substr(0, held.request.find('/'))});
    if (device_class == catalog.classes().end()) continue;
    for (const Value& entry : device_class->second.config.items())
      config.Append(Value::Map(
          {{"source", "FromClass"}, {"requests", Value::List({held.request})}, {"opaque", entry["opaque"]}}));
  }
  for (Value entry : devices["config"].items()) {
    const Strings named = entry["requests"].AsStrings();
    entry.At("source") = "FromClaim";
    if (named.empty() || std::ranges::find_first_of(named, requests) != named.end()) config.Append(std::move(entry));
  }
  Value allocation =
      Value::Map({{"devices", Value::Map({{"results", std::move(results)}, {"config", std::move(config)}})}});
  for (const NodeTerm& term : NodesReaching(claim, node, catalog.pools())) {
    allocation.At("nodeSelector")
        .At("nodeSelectorTerms")
        .Append(Value::Map(
            {{"matchExpressions", WriteRequirements(term.labels)}, {"matchFields", WriteRequirements(term.fields)}}));
  }
  return allocation;
}

Result<ExtendedClaim> MakeExtendedClaim(const Value& pod, const HeldClaim& claim, const DeviceCatalog& catalog) {
  Findings ignored;
  const std::vector<Container> containers = ReadPod(Field(pod, ignored)).containers;
  const std::string name = claim.name.substr(claim.name.find('/') + 1);
  ExtendedClaim made{.claim = claim, .pod_status = Value::Map({{"resourceClaimName", name}})};
  Value requests = Value::List();
  size_t number = 0;
  for (std::span<HeldDevice> rest = made.claim.devices; !rest.empty(); ++number) {
    const std::string resource = rest.front().request;
    const std::span<HeldDevice> own = rest.first(std::ranges::count(rest, resource, &HeldDevice::request));
    rest = rest.subspan(own.size());
    BERTH_TRY(DivideAmongContainers(containers, resource, number, own, made.pod_status.At("requestMappings")));
    std::map<std::string, std::int64_t> counts;
    for (const HeldDevice& device : own) ++counts[device.request];
    for (const auto& [request, count] : counts)
      requests.Append(Value::Map(
          {{"name", request},
           {"exactly", Value::Map({{"deviceClassName", catalog.ClassOfResource(resource)}, {"count", count}})}}));
  }
  const Value owner = Value::Map(
      {{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", KeyOf(pod).name}, {"uid", UidOf(pod)}, {"controller", true}});
  made.object = Value::Map({{"apiVersion", kDraVersion},
                            {"kind", "ResourceClaim"},
                            {"metadata", Value::Map({{"name", name},
                                                     {"ownerReferences", Value::List({owner})},
                                                     {"finalizers", Value::List({kClaimFinalizer})}})},
                            {"spec", Value::Map({{"devices", Value::Map({{"requests", std::move(requests)}})}})}});
  Annotate(made.object, kExtendedClaimAnnotation, "true");
  return made;
}

}  // namespace berth::manifest

#include "manifest/dra/resource_claim.h"

#include <algorithm>

#include "api/object.h"
#include "manifest/core/selectors.h"
#include "manifest/dra/resource_slice.h"

namespace berth::manifest {
namespace {

constexpr size_t kMaxClaimEntries = 32;
constexpr size_t kMaxAlternatives = 8;

void RefuseUnknownFields(const Field& map, std::string_view known) {
  const std::string other = FindUnknownField(map, known);
  if (!other.empty())
    map.Error(
        fmt::format("berth does not honour {} here{}", Quoted(other), DidYouMean(other, Words(known), "; remove it")));
}

DeviceRequest ReadDeviceRequest(const Field& field, std::string name, SelectorCache& selectors) {
  RefuseUnknownFields(field, "name deviceClassName selectors allocationMode count adminAccess tolerations capacity");
  RefuseUnknownFields(field["capacity"], "requests");
  DeviceRequest request{.name = std::move(name),
                        .device_class = field["deviceClassName"].Required().Text(),
                        .selectors = selectors.Read(field["selectors"]),
                        .count = field["count"].Integer(1, kMaxDevicesOfClaim).value_or(1),
                        .admin_access = field["adminAccess"].Flag()};
  const std::string mode = field["allocationMode"].Text("ExactCount");
  if (mode == "All") request.count = DeviceRequest::kAll;
  if (mode != "All" && mode != "ExactCount")
    field["allocationMode"].Error(
        fmt::format("berth does not honour the allocationMode {}; use ExactCount or All", Quoted(mode)));
  for (const Field& each : field["tolerations"].Items())
    request.tolerations.push_back({each["key"].Text(), each["operator"].Choice("Equal Exists") == "Exists",
                                   each["value"].Text(), each["effect"].Text()});
  for (const Field& amount : field["capacity"]["requests"].Members())
    request.capacity[std::string(amount.name())] = ReadCapacityAmount(amount);
  return request;
}

DeviceConstraint ReadDeviceConstraint(const Field& field, const Field& devices) {
  RefuseUnknownFields(field, "requests matchAttribute distinctAttribute");
  const bool is_distinct = field["distinctAttribute"].filled();
  const Field attribute = field[is_distinct ? "distinctAttribute" : "matchAttribute"].Required();
  if (attribute && attribute.Text().find('/') == std::string::npos)
    attribute.Error(fmt::format("name the attribute with its domain, as in gpu.nvidia.com/{}", attribute.Text()));
  for (const Field& request : field["requests"].Items()) {
    if (FindWrittenRequest(devices.value(), request.Text()).is_null())
      request.Error(fmt::format("the claim has no request {}", Quoted(request.Text())));
  }
  return {attribute.Text(), is_distinct, field["requests"].Texts()};
}

}  // namespace

ClaimSpec ReadClaimSpec(const Field& devices, SelectorCache& selectors) {
  RefuseUnknownFields(devices, "requests constraints config");
  ClaimSpec spec;
  Strings names;
  for (const Field& request : devices["requests"].ItemsUpTo(kMaxClaimEntries)) {
    const std::string name = request["name"].Required().Text();
    if (Contains(names, name))
      request["name"].Error(fmt::format("two requests are named {}; rename one", Quoted(name)));
    names.push_back(name);
    if (request["exactly"].filled() == request["firstAvailable"].filled()) {
      request.Error(fmt::format("a request has either exactly or firstAvailable; write it as in {}", kDraVersion));
      continue;
    }
    RefuseUnknownFields(request, "name exactly firstAvailable");
    std::vector<DeviceRequest>& alternatives = spec.requests.emplace_back();
    if (request["exactly"].filled()) alternatives.push_back(ReadDeviceRequest(request["exactly"], name, selectors));
    for (const Field& each : request["firstAvailable"].ItemsUpTo(kMaxAlternatives))
      alternatives.push_back(ReadDeviceRequest(each, name + "/" + each["name"].Required().Text(), selectors));
  }
  for (const Field& constraint : devices["constraints"].ItemsUpTo(kMaxClaimEntries))
    spec.constraints.push_back(ReadDeviceConstraint(constraint, devices));
  return spec;
}

bool ResourceClaim::IsReservedFor(const std::string& pod_uid) const {
  return std::ranges::count(reserved_for, pod_uid, &Consumer::uid) > 0;
}

ResourceClaim ReadResourceClaim(const Field& object) {
  const Value& value = object.value();
  ResourceClaim claim{.uid = UidOf(value),
                      .version = value["metadata"]["resourceVersion"].text(),
                      .is_deleting = IsBeingDeleted(value),
                      .has_finalizer = Contains(value["metadata"]["finalizers"].AsStrings(), kClaimFinalizer)};
  if (const auto owner = OwnerOf(value);
      owner && owner->kind == "Pod" && AnnotationOf(value, kExtendedClaimAnnotation) == "true")
    claim.extends = {owner->name, OwnerUidOf(value), true};
  for (const Value& each : value["status"]["reservedFor"].items())
    claim.reserved_for.push_back({each["name"].text(), each["uid"].text(),
                                  each["resource"].text() == "pods" && each["apiGroup"].text().empty()});
  const Field allocation = object["status"]["allocation"];
  if (!allocation) return claim;
  claim.devices.emplace();
  for (const Field& result : allocation["devices"]["results"].Items()) {
    HeldDevice& held = claim.devices->emplace_back(
        HeldDevice{result["request"].Text(),
                   {result["driver"].Text(), result["pool"].Text(), result["device"].Text()},
                   result["adminAccess"].Flag()});
    for (const Field& amount : held.admin_access ? std::vector<Field>{} : result["consumedCapacity"].Members())
      held.consumed[std::string(amount.name())] = ReadCapacityAmount(amount);
  }
  if (allocation["nodeSelector"]) claim.nodes = ReadNodeTerms(allocation["nodeSelector"]);
  return claim;
}

const Value& FindWrittenRequest(const Value& devices, const std::string& name) {
  const auto find = [](const Value& list, const std::string& wanted) -> const Value& {
    const auto found =
        std::ranges::find_if(list.items(), [&](const Value& each) { return each["name"].text() == wanted; });
    return found != list.items().end() ? *found : list[""];
  };
  const size_t slash = name.find('/');
  const Value& request = find(devices["requests"], name.substr(0, slash));
  if (slash != std::string::npos) return find(request["firstAvailable"], name.substr(slash + 1));
  return request["exactly"].is_null() ? request : request["exactly"];
}

}  // namespace berth::manifest

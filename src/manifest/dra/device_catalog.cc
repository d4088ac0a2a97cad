#include "manifest/dra/device_catalog.h"

#include <algorithm>

#include "document/json.h"
#include "document/yaml.h"
#include "manifest/core/pod.h"
#include "model/queue.h"

namespace berth::manifest {
namespace {

constexpr const char* kKueueConfigKey = "controller_manager_config.yaml";

// What NVIDIA's controller puts in the template of a ComputeDomain, without the config.
Value ChannelRequest() {
  const Value request =
      Value::Map({{"name", "channel"}, {"exactly", Value::Map({{"deviceClassName", kChannelClass}})}});
  return Value::Map({{"requests", Value::List({request})}});
}

// The least and the most that one request takes.
struct DeviceRange {
  std::vector<HeldDevice> least;
  std::int64_t least_nano = kSaturated;
  std::int64_t most_nano = 0;

  void Add(std::vector<HeldDevice> devices) {
    const std::int64_t nano = HeldClaim{.devices = devices}.CountNanoGpus();
    most_nano = std::max(most_nano, nano);
    if (nano < least_nano) std::tie(least_nano, least) = std::pair(nano, std::move(devices));
  }
};

// Keeps in `sum` the bounds that hold whichever alternative is taken.
void Widen(ClaimNeeds& sum, const ClaimNeeds& other) {
  for (auto& [resource, amount] : sum.least_charges) amount = std::min(amount, AmountOf(other.least_charges, resource));
  for (const auto& [resource, amount] : other.least_charges) sum.least_charges.emplace(resource, 0);
  sum.gpu_resources.insert(sum.gpu_resources.end(), other.gpu_resources.begin(), other.gpu_resources.end());
  sum.least_milli_gpus = std::min(sum.least_milli_gpus, other.least_milli_gpus);
  sum.most_milli_gpus = std::max(sum.most_milli_gpus, other.most_milli_gpus);
  sum.in_compute_domain |= other.in_compute_domain;
}

}  // namespace

bool IsForDeviceCatalog(const Value& object) {
  const std::string& kind = object["kind"].text();
  return Contains({"ResourceSlice", "DeviceClass", "DeviceTaintRule", "ResourceClaimTemplate", "ComputeDomain"},
                  kind) ||
         (kind == "Configuration" && !object["resources"]["deviceClassMappings"].is_null()) ||
         (kind == "ConfigMap" &&
          object["data"][kKueueConfigKey].text().find("deviceClassMappings") != std::string::npos);
}

DeviceClass ReadDeviceClass(const Field& object, SelectorCache& selectors) {
  const Field spec = object["spec"];
  spec.Expect("selectors config extendedResourceName");
  return {.selectors = selectors.Read(spec["selectors"]),
          .config = spec["config"].value(),
          .extended_resource = spec["extendedResourceName"].Text(),
          .quota_resource = AnnotationOf(object.value(), kQuotaResourceAnnotation),
          .created = object.value()["metadata"]["creationTimestamp"].text(),
          .hash = StableHash(ToJson(spec["selectors"].value()))};
}

void AddFigures(ClaimNeeds& sum, const ClaimNeeds& more) {
  AddTo(sum.least_charges, more.least_charges);
  for (const std::string& resource : more.gpu_resources) {
    if (!Contains(sum.gpu_resources, resource)) sum.gpu_resources.push_back(resource);
  }
  sum.least_milli_gpus += more.least_milli_gpus;
  sum.most_milli_gpus += more.most_milli_gpus;
  sum.in_compute_domain |= more.in_compute_domain;
  sum.hash = StableHash(fmt::format("{} {}", sum.hash, more.hash));
}

void DeviceCatalog::SetMappings(const ObjectKey& key, const Value* object) {
  mappings_.erase(key);
  if (object == nullptr || !IsForDeviceCatalog(*object)) return;
  const auto documents =
      key.kind == "ConfigMap" ? ParseYaml((*object)["data"][kKueueConfigKey].text()) : std::vector{*object};
  for (const Value& document : documents.value_or(std::vector<Value>{})) {
    for (const Value& mapping : document["resources"]["deviceClassMappings"].items()) {
      for (const std::string& name : mapping["deviceClassNames"].AsStrings())
        mappings_[key][name] = mapping["name"].text();
    }
  }
}

std::optional<Strings> DeviceCatalog::Set(const ObjectKey& key, const Value* object) {
  std::optional<Strings> changed = Strings{};
  if (key.kind == "ResourceClaimTemplate" || key.kind == "ComputeDomain") {
    if (object == nullptr) {
      templates_.erase({key.ns, key.name});
    } else if (key.kind == "ComputeDomain") {
      templates_.emplace(std::pair(key.ns, (*object)["spec"]["channel"]["resourceClaimTemplate"]["name"].text()),
                         Read(ChannelRequest()));
    } else {
      templates_[{key.ns, key.name}] = Read((*object)["spec"]["spec"]["devices"]);
    }
    ++version_;
    return changed;
  }
  if (key.kind == "ResourceSlice") {
    changed = pools_.SetSlice(key.name.empty() ? ToJson((*object)["spec"]) : key.name, object);
  } else if (key.kind == "DeviceTaintRule") {
    changed = pools_.SetTaintRule(key.name, object);
  } else if (key.kind == "DeviceClass") {
    classes_.erase(key.name);
    if (Findings findings; object != nullptr) {
      DeviceClass& made = classes_[key.name] = ReadDeviceClass(Field(*object, findings), selectors_);
      made.fault = findings.first_error();
    }
    changed.reset();
  } else if (mappings_.contains(key) || (object != nullptr && IsForDeviceCatalog(*object))) {
    SetMappings(key, object);
  } else {
    return changed;
  }
  resolved_.clear();
  ++version_;
  return changed;
}

std::shared_ptr<const WrittenClaim> DeviceCatalog::Read(const Value& devices) {
  if (written_.size() > 2 * written_kept_ + 100) {
    std::erase_if(written_, [](const auto& entry) { return entry.second.use_count() == 1; });
    std::erase_if(resolved_, [&](const auto& entry) { return !written_.contains(entry.first); });
    written_kept_ = written_.size();
  }
  const std::uint64_t hash = StableHash(ToJson(devices));
  std::shared_ptr<const WrittenClaim>& known = written_[hash];
  if (known) return known;
  Findings findings;
  ClaimSpec spec = ReadClaimSpec(Field(devices, findings), selectors_);
  return known = std::make_shared<const WrittenClaim>(devices, std::move(spec), findings.first_error(), hash);
}

std::shared_ptr<const WrittenClaim> DeviceCatalog::FindTemplate(const std::string& ns, const std::string& name) const {
  const auto found = templates_.find({ns, name});
  return found == templates_.end() ? nullptr : found->second;
}

std::string DeviceCatalog::ClassOfResource(std::string_view resource) const {
  if (resource.starts_with(kClassResourcePrefix)) return std::string(resource.substr(kClassResourcePrefix.size()));
  std::string newest;
  for (const auto& [name, each] : classes_) {
    if (each.extended_resource == resource && (newest.empty() || each.created > classes_.at(newest).created))
      newest = name;
  }
  return newest;
}

// Empty unless an administrator has named one.
std::string DeviceCatalog::QuotaResourceOf(const std::string& device_class) const {
  const auto found = classes_.find(device_class);
  if (found != classes_.end() && !found->second.quota_resource.empty()) return found->second.quota_resource;
  for (const auto& [source, mapping] : mappings_) {
    if (mapping.contains(device_class)) return mapping.at(device_class);
  }
  return found != classes_.end() ? found->second.extended_resource : "";
}

DeviceRequest DeviceCatalog::WithClass(DeviceRequest request) const {
  if (const auto found = classes_.find(request.device_class); found != classes_.end()) {
    request.selectors.insert(request.selectors.begin(), found->second.selectors.begin(), found->second.selectors.end());
    request.class_selectors = found->second.selectors.size();
  }
  return request;
}

// Looks at every device, to choose the request's quota and to bound its cost.
ClaimNeeds DeviceCatalog::Survey(DeviceRequest& request, ResolvedClaim& resolved) const {
  request.resource = QuotaResourceOf(request.device_class);
  const bool is_by_vendor = request.resource.empty() && !request.admin_access;
  DeviceRange range;
  std::string unhonoured;
  for (const auto& [key, pool] : pools_.all()) {
    std::vector<HeldDevice> all;
    for (const NodeDevice& listed : pool.set.devices) {
      const Device& device = *listed.device;
      if (const size_t failing = request.FindFailingSelector(device); failing < request.selectors.size()) {
        const DeviceSelector& selector = *request.selectors[failing];
        if (const auto result = selector.Matches(device); !result && !resolved.errors.contains(device.node_name))
          resolved.errors[device.node_name] =
              fmt::format("the selector {} fails on device {}: {}", Quoted(Join(Words(selector.expression()), " ")),
                          device.id.Title(), result.error().message);
        continue;
      }
      const auto consumed = request.ConsumedOf(device);
      if (consumed && !device.unhonoured.empty()) unhonoured = device.unhonoured;
      if (!consumed || !device.unhonoured.empty()) continue;
      const std::string of_vendor = GpuResourceOfDriver(device.id.driver);
      if (request.resource.empty()) request.resource = of_vendor;
      if (is_by_vendor && !of_vendor.empty() && of_vendor != request.resource && resolved.invalid.empty())
        resolved.invalid =
            fmt::format("its request {} matches both {} and {}, which have separate quotas; select one driver",
                        Quoted(request.name), request.resource, of_vendor);
      all.push_back(HoldDevice(request, listed, *consumed));
      if (request.count != DeviceRequest::kAll) range.Add(std::exchange(all, {}));
    }
    if (!all.empty()) range.Add(std::move(all));
  }
  if (range.least.empty() && !unhonoured.empty() && resolved.invalid.empty())
    resolved.invalid = fmt::format("the devices for request {} have {}, which berth does not honour",
                                   Quoted(request.name), unhonoured);
  const bool is_mig = request.device_class == "mig.nvidia.com";
  if (request.resource.empty()) request.resource = is_mig ? kGpu : GpuResourceOfDriver(request.device_class);
  if (request.resource.empty()) request.resource = std::string(kClassResourcePrefix) + request.device_class;
  ClaimNeeds needs{.in_compute_domain = request.device_class == kChannelClass};
  if (request.admin_access) return needs;
  const std::int64_t times = std::max<std::int64_t>(request.count, 1);
  // With no such device yet, it is taken to be a whole one.
  const std::int64_t usual = IsWholeGpuResource(request.resource) ? kNanoPerGpu : 0;
  const std::int64_t least = !range.least.empty() ? range.least_nano : is_mig || !request.capacity.empty() ? 0 : usual;
  const std::int64_t devices = std::max<std::int64_t>(std::ssize(range.least), 1);
  needs.least_milli_gpus = least * times / (kNanoPerGpu / kMilli);
  needs.most_milli_gpus = FromQuotaUnits(kGpu, (range.least.empty() ? usual : range.most_nano) * times);
  needs.least_charges[request.resource] =
      times * (usual > 0 ? Scale(ToQuotaUnits(request.resource, kMilli), least, kNanoPerGpu) : devices * kMilli);
  if (needs.most_milli_gpus > 0 || IsGpuResource(request.resource)) needs.gpu_resources = {request.resource};
  return needs;
}

const ResolvedClaim& DeviceCatalog::Resolve(const WrittenClaim& written) const {
  const auto [entry, is_new] = resolved_.try_emplace(written.hash);
  ResolvedClaim& resolved = entry->second;
  if (!is_new) return resolved;
  resolved.invalid = written.fault;
  ClaimSpec spec = written.spec;
  std::string facts = std::to_string(written.hash);
  for (std::vector<DeviceRequest>& alternatives : spec.requests) {
    std::optional<ClaimNeeds> bounds;
    for (DeviceRequest& request : alternatives) {
      const auto found = classes_.find(request.device_class);
      if (resolved.invalid.empty() && found == classes_.end())
        resolved.invalid = DescribeMissing("DeviceClass", request.device_class, KeysOf(classes_));
      if (resolved.invalid.empty() && !found->second.fault.empty())
        resolved.invalid =
            fmt::format("DeviceClass {} is broken: {}", Quoted(request.device_class), found->second.fault);
      request = WithClass(std::move(request));
      const ClaimNeeds own = Survey(request, resolved);
      if (bounds) Widen(*bounds, own);
      if (!bounds) bounds = own;
      resolved.has_admin_access |= request.admin_access;
      facts += fmt::format(" {} {} {} {} {}", found == classes_.end() ? 0 : found->second.hash, request.resource,
                           AmountOf(own.least_charges, request.resource), own.least_milli_gpus, own.most_milli_gpus);
    }
    AddFigures(resolved.needs, bounds.value_or(ClaimNeeds{}));
  }
  resolved.needs.hash = StableHash(facts);
  resolved.spec = std::make_shared<const ClaimSpec>(std::move(spec));
  return resolved;
}

HeldClaim DeviceCatalog::Describe(const std::string& name, const ResourceClaim& claim) const {
  HeldClaim held{name, claim.extends.has_value()};
  const ClaimSpec& spec = *Resolve(*claim.written).spec;
  for (const HeldDevice& result : *claim.devices) {
    DeviceRequest request{
        .name = result.request, .admin_access = result.admin_access, .resource = GpuResourceOfDriver(result.id.driver)};
    for (const std::vector<DeviceRequest>& alternatives : spec.requests) {
      for (const DeviceRequest& each : alternatives)
        request.resource = each.name == result.request ? each.resource : request.resource;
    }
    // An extended resource is charged as the pod asks for it, unless that is by the name of a class.
    const std::string& device_class =
        FindWrittenRequest(claim.written->devices, result.request)["deviceClassName"].text();
    if (held.is_extended && classes_.contains(device_class) && !classes_.at(device_class).extended_resource.empty())
      request.resource.clear();
    const DeviceSet& set = pools_.SetOf(result.id);
    const int index = set.Find(result.id);
    const NodeDevice unlisted{.device = std::make_shared<const Device>(result.id),
                              .nano_gpus = GpuResourceOfDriver(result.id.driver).empty() ? 0 : kNanoPerGpu};
    const NodeDevice& listed = index >= 0 ? set.devices[index] : unlisted;
    std::vector<std::int64_t> consumed;
    for (const auto& [key, capacity] : listed.device->capacity) {
      if (!result.consumed.empty()) consumed.push_back(AmountOf(result.consumed, capacity.name));
    }
    HeldDevice& device = held.devices.emplace_back(HoldDevice(request, listed, consumed));
    device.consumed = result.consumed;
    if (listed.gpu >= 0 && !result.admin_access) device.gpu_uuid = set.gpus[listed.gpu].uuid;
  }
  return held;
}

void DeviceCatalog::Attach(Node& node, DeviceSet set) const {
  // A GPU counts once, however many devices it is offered as.
  std::map<std::string, std::set<int>> gpus;
  for (const NodeDevice& listed : set.devices) {
    if (listed.is_reachable && listed.gpu >= 0) gpus[GpuResourceOfDriver(listed.device->id.driver)].insert(listed.gpu);
  }
  Resources offered;
  for (const auto& [resource, cards] : gpus) offered[resource] = std::ssize(cards) * kMilli;
  for (const auto& [name, each] : classes_) {
    if (each.extended_resource.empty() || !each.fault.empty() || ClassOfResource(each.extended_resource) != name)
      continue;
    const auto request = std::make_shared<const DeviceRequest>(WithClass({each.extended_resource, name}));
    const std::int64_t count = std::ranges::count_if(set.devices, [&](const NodeDevice& listed) {
      return listed.is_reachable && request->FindFailingSelector(*listed.device) == request->selectors.size();
    });
    if (count > 0) offered.emplace(each.extended_resource, count * kMilli);
    if (offered.contains(each.extended_resource)) set.resources[each.extended_resource] = request;
    set.hash = StableHash(fmt::format("{} {} {} {}", set.hash, name, each.hash, each.extended_resource));
  }
  for (const auto& [resource, amount] : offered) {
    if (AmountOf(node.allocatable, resource) > 0 || (resource == kGpu && !node.cards.empty())) {
      set.resources.erase(resource);
      continue;
    }
    set.resources.try_emplace(resource);
    node.allocatable[resource] = amount;
    set.hash += StableHash(resource);
  }
  node.devices = Hashed(std::move(set));
}

void DeviceCatalog::Attach(Node& node) const {
  if (auto set = pools_.DevicesOf(node)) Attach(node, std::move(*set));
}

void DeviceCatalog::AttachExpected(Node& node) const {
  if (node.cards.empty() || !Matches({kDraPluginLabel, Operator::kIn, {"true"}}, node.labels)) return;
  DeviceSet set = pools_.ExpectedDevicesOf(node);
  std::tie(node.cards, node.gpu_topology, node.adapters) =
      std::tuple(std::vector<Card>{}, GpuTopology(), std::vector<Adapter>{});
  std::erase_if(node.allocatable, [](const auto& entry) { return IsGpuResource(entry.first); });
  Attach(node, std::move(set));
}

}  // namespace berth::manifest

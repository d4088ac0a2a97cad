#include "cloud/oci_memory_cluster.h"

#include <algorithm>

namespace berth::cloud {
namespace {

constexpr const char* kMemoryClusters = "/computeGpuMemoryClusters";
constexpr const char* kConfigurations = "/instanceConfigurations";
// A machine asks at least once a minute, unless its record was removed by force.
constexpr Seconds kOrderLasts(180);
constexpr Seconds kListingLag(30);
constexpr Seconds kAbsentAfter(180);  // A cluster that has not shown in listings for so long was never made.

std::string PathOf(const char* collection, const Value& resource) {
  return fmt::format("{}/{}", collection, resource["id"].text());
}

const std::string& MachineOf(const Value& instance) { return instance["freeformTags"][kMachineTag].text(); }

}  // namespace

CloudResult<CloudInstance> OciMemoryCluster::Order(const manifest::GpuMachine& machine) {
  CloudInstance pending{.operation = "order"};
  // Records that an instance may come, before the size counts this machine.
  if (machine.operation.empty()) {
    uncounted_.insert(machine.name);
    return pending;
  }
  // Lets the rest of its gang ask first, since OCI takes no new size until it has met the last.
  if (waiting_.insert_or_assign(machine.name, Waiting{machine.batch, io_.Now()}).second) return pending;
  const std::optional<Cluster> cluster = BERTH_TRY(Inspect());
  // After a restart, every order is taken to be counted. They may be more than the fabric can ever fill.
  if (!cluster && io_.Now() >= last_sign_ + kAbsentAfter) {
    for (const auto& [name, order] : waiting_) uncounted_.insert(name);
  }
  // The machines that the size was raised for go first.
  const auto is_counted = [&](const auto& entry) { return !uncounted_.contains(entry.first); };
  const std::int64_t ahead = uncounted_.contains(machine.name) ? std::ranges::count_if(waiting_, is_counted) : 0;
  if (cluster && (cluster->assigned.contains(machine.name) || std::ssize(cluster->unassigned) > ahead)) {
    uncounted_.erase(machine.name);
    const std::string id = cluster->assigned.contains(machine.name)
                               ? cluster->assigned.at(machine.name)
                               : BERTH_TRY(Assign(cluster->unassigned.front(), machine.name))["id"].text();
    waiting_.erase(machine.name);
    return CloudInstance{.id = id};
  }
  if (cluster && (!cluster->is_settled || cluster->size() >= std::ssize(cluster->assigned) + std::ssize(waiting_)))
    return pending;
  if (!cluster && io_.Now() < listed_by_) return pending;
  BERTH_TRY(Grow(machine, cluster).map_error([](CloudFault fault) {
    fault.made_nothing = false;  // An earlier size may have counted this machine.
    return fault;
  }));
  return pending;
}

CloudResult<Removal> OciMemoryCluster::CancelOrder(const manifest::GpuMachine& machine) {
  using enum CloudInstance::State;
  waiting_.erase(machine.name);
  if (machine.operation.empty() || uncounted_.contains(machine.name)) return kGone;
  const std::optional<Cluster> cluster = BERTH_TRY(Inspect());
  if (!cluster) return kUnseen;
  if (cluster->assigned.contains(machine.name)) return Removal(kChanging, cluster->assigned.at(machine.name));
  if (cluster->unassigned.size() > waiting_.size())
    return Removal(kChanging, BERTH_TRY(Assign(cluster->unassigned.back(), machine.name))["id"].text());
  // A size that is not met yet may still bring a host, however late.
  if (!cluster->is_settled || cluster->size() > std::ssize(cluster->assigned) + std::ssize(waiting_)) return kChanging;
  uncounted_.insert(machine.name);
  return kGone;
}

CloudResult<bool> OciMemoryCluster::DeleteIfEmpty() {
  const std::optional<Cluster> cluster = BERTH_TRY(Inspect());
  if (!cluster || !waiting_.empty() || cluster->size() > 0) return true;
  if (cluster->is_settled)
    BERTH_TRY(api_.DeleteUnchanged(PathOf(kMemoryClusters, cluster->resource.body), cluster->resource.etag));
  return false;
}

CloudResult<void> OciMemoryCluster::DeleteConfigurations() {
  if (const auto cluster = BERTH_TRY(Inspect()))
    return Fail("GPU memory cluster {} still has a size of {}", name_, cluster->size());
  for (const Value& each : BERTH_TRY(ListConfigurations())) BERTH_TRY(api_.Delete(PathOf(kConfigurations, each)));
  return {};
}

CloudResult<Value> OciMemoryCluster::NameIfOverdue(const Value& instance) {
  const Time now = io_.Now();
  if (!MachineOf(instance).empty() || IsEnding(instance) || instance["freeformTags"][kGroupTag].text() != group_.name ||
      now < ParseTime(instance["timeCreated"].text()).value_or(now) + group_.boot_timeout)
    return instance;
  const OciApi::Reply current = BERTH_TRY(api_.GetForChange(PathOf("/instances", instance)));
  if (!MachineOf(current.body).empty()) return current.body;
  return Assign(current, MakeMachineName(group_.name, instance["id"].text()));
}

// Listings lag, so they only give the ids.
CloudResult<std::optional<OciMemoryCluster::Cluster>> OciMemoryCluster::Inspect() {
  std::erase_if(waiting_, [&](const auto& entry) { return entry.second.asked + kOrderLasts < io_.Now(); });
  const std::vector<Value> found = BERTH_TRY(resources_.FindOwn(kMemoryClusters, name_));
  const auto listed = std::ranges::find_if(found, [](const Value& each) { return StateOf(each) != "DELETED"; });
  if (listed == found.end()) return std::nullopt;
  listed_by_ = {};
  last_sign_ = io_.Now();
  const std::string path = PathOf(kMemoryClusters, *listed);
  Cluster cluster{BERTH_TRY(api_.GetForChange(path))};
  if (StateOf(cluster.resource.body) == "DELETED") return std::nullopt;
  cluster.is_settled = StateOf(cluster.resource.body) == "ACTIVE";
  for (const Value& member : BERTH_TRY(api_.List(path + "/instances"))) {
    if (StateOf(member) == "TERMINATED") continue;
    auto instance = api_.GetForChange(PathOf("/instances", member));
    if (!instance) return Transient(instance.error().message);  // A new instance may not be visible in the API yet.
    const std::string& machine = MachineOf(instance->body);
    cluster.is_settled &= StateOf(instance->body) != "TERMINATING";
    if (IsEnding(instance->body)) continue;
    if (machine.empty()) {
      cluster.unassigned.push_back(std::move(*instance));
    } else {
      cluster.assigned[machine] = member["id"].text();
      waiting_.erase(machine);
    }
  }
  return cluster;
}

CloudResult<Value> OciMemoryCluster::Assign(const OciApi::Reply& instance, const std::string& machine) {
  Value changes = Value::Map({{"displayName", machine}, {"freeformTags", instance.body["freeformTags"]}});
  changes.At("freeformTags").At(kMachineTag) = machine;
  return api_.Update(PathOf("/instances", instance.body), changes, instance.etag);
}

// Makes the cluster, or raises its size, for the waiting machines that the fabric has hosts for.
CloudResult<void> OciMemoryCluster::Grow(const manifest::GpuMachine& machine, const std::optional<Cluster>& cluster) {
  const std::int64_t on_order = cluster ? cluster->size() - std::ssize(cluster->assigned) : 0;
  const Strings served = BERTH_TRY(ChooseWithinStock(machine, on_order, cluster.has_value()));
  if (std::ssize(served) <= on_order) return {};
  const std::int64_t size = std::ssize(served) + (cluster ? std::ssize(cluster->assigned) : 0);
  Value body = cluster ? Value() : resources_.Describe(machine, name_, true);
  body.At("size") = size;
  body.At("instanceConfigurationId") = BERTH_TRY(EnsureConfiguration(machine))["id"];
  if (!cluster) {
    // OCI refuses a second memory cluster on a fabric only within one compute cluster, so every try takes the oldest.
    const auto listed = BERTH_TRY(resources_.FindOwn("/computeClusters", "berth-" + group_.name, machine.domain));
    if (listed.empty() || IsEnding(listed.front()))
      return resources_.EnsureComputeCluster(machine).map([](const Value& /*made*/) {});
    body.At("computeClusterId") = listed.front()["id"];
    body.At("gpuMemoryFabricId") = fabric_;
  }
  const std::set<std::string> uncounted = uncounted_;
  std::erase_if(uncounted_, [&](const std::string& name) { return Contains(served, name); });
  const CloudResult<Value> grown =
      cluster ? api_.Update(PathOf(kMemoryClusters, cluster->resource.body), body, cluster->resource.etag)
              : api_.Create(kMemoryClusters, body, TokenOf(resources_.account(), machine.name, ToJson(body)));
  if (!grown && grown.error().made_nothing) {
    uncounted_ = uncounted;
  } else if (!cluster) {
    last_sign_ = io_.Now();
    listed_by_ = last_sign_ + kListingLag;
  }
  return grown.map([](const Value& /*cluster*/) {});
}

// All that wait, or else those that are counted already and the machine's own gang.
CloudResult<Strings> OciMemoryCluster::ChooseWithinStock(const manifest::GpuMachine& machine, std::int64_t on_order,
                                                         bool has_cluster) {
  const Value fabric = BERTH_TRY(api_.Get("/computeGpuMemoryFabrics/" + net::EscapeForUrl(fabric_)));
  const std::int64_t free = fabric["availableHostCount"].AsInt(std::ssize(waiting_));
  const bool has_all = std::ssize(waiting_) - on_order <= free;
  Strings served;
  for (const auto& [name, order] : waiting_) {
    if (has_all || !uncounted_.contains(name) || order.batch == machine.batch) served.push_back(name);
  }
  const std::int64_t needed = std::ssize(served) - on_order;
  if (needed <= free) return served;
  // A cluster that is not listed yet may have taken the hosts for this very machine.
  const bool may_pass = !has_cluster && !uncounted_.contains(machine.name);
  return tl::unexpected(
      CloudFault(may_pass ? CloudFault::Kind::kTransient : CloudFault::Kind::kOutOfStock,
                 fmt::format("its GPU memory fabric has {} free, of the {} needed", Count(free, "host"), needed)));
}

// A configuration cannot be changed, so its name stands for its content.
CloudResult<Value> OciMemoryCluster::EnsureConfiguration(manifest::GpuMachine machine) {
  machine.name.clear();
  const Value details = BERTH_TRY(resources_.LaunchDetailsOf(machine));
  const std::string name = fmt::format("{}-{}", name_, NameSuffix(StableHash(ToJson(details)), 8));
  for (const Value& each : BERTH_TRY(ListConfigurations())) {
    if (each["displayName"].text() == name) return each;
  }
  Value body = resources_.Describe(machine, name, true);
  body.Erase("availabilityDomain");
  body.At("source") = "NONE";
  body.At("instanceDetails") = Value::Map({{"instanceType", "compute"}, {"launchDetails", details}});
  return api_.Create(kConfigurations, body, TokenOf(resources_.account(), machine.batch, name));
}

CloudResult<std::vector<Value>> OciMemoryCluster::ListConfigurations() {
  std::vector<Value> found = BERTH_TRY(api_.List(kConfigurations));
  std::erase_if(found, [&](const Value& each) {
    return !resources_.IsOwn(each) || each["freeformTags"][kGroupTag].text() != group_.name;
  });
  return found;
}

}  // namespace berth::cloud

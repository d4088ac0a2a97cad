// How PodClaims turns a pod's claims into a part of its demand.
#include <algorithm>

#include "engine/placement/node_rules.h"
#include "manifest/dra/claim_allocation.h"
#include "scheduler/pod_claims.h"

namespace berth::scheduler {

namespace {

Value RequestFor(const std::string& resource, const std::string& device_class, std::int64_t count) {
  return Value::Map(
      {{"name", resource}, {"exactly", Value::Map({{"deviceClassName", device_class}, {"count", count}})}});
}

// Among the nodes of cliques, whether those with one value of the label `inner` also have one value of `outer`.
bool LiesWithin(const engine::Fleet& fleet, const std::string& inner, const std::string& outer) {
  StringMap outer_of;
  return std::ranges::all_of(fleet.nodes(), [&](const engine::NodeState* state) {
    const Labels& labels = state->node->labels;
    if (!labels.contains(kCliqueLabel) || !labels.contains(inner) || !labels.contains(outer)) return true;
    return outer_of.emplace(labels.at(inner), labels.at(outer)).first->second == labels.at(outer);
  });
}

// A gang that asks for a clique for each of its slices is meant to span several.
std::optional<Wait> KeepInOneClique(Demand& demand, const engine::Fleet& fleet) {
  demand.rules.selector.push_back({kCliqueLabel, Operator::kExists});
  demand.link = Link::kSystem;  // All GPUs of a clique are joined by NVLink.
  const TopologyRequest own = demand.fabric.value_or(TopologyRequest{});
  if (std::ranges::count(own.slices, kCliqueLabel, &FabricSlice::level) > 0) return std::nullopt;
  if (own.required && !LiesWithin(fleet, kCliqueLabel, own.level)) {
    if (LiesWithin(fleet, own.level, kCliqueLabel)) return std::nullopt;
    return Wait{Reason::kInvalid,
                fmt::format("its ComputeDomain needs one {}, which conflicts with its required topology {}",
                            kCliqueLabel, Quoted(own.level))};
  }
  if (own.required) demand.rules.selector.push_back({own.level, Operator::kExists});
  demand.fabric = {own.slices.empty() ? "compute domain" : own.pod_set_group, kCliqueLabel, true, false, own.slices};
  return std::nullopt;
}

// A claim gives each container one request, and an init container can only use that of another.
bool HasLargerInitContainer(const manifest::PodSpec& spec, const std::string& resource) {
  std::int64_t of_init = 0;
  std::int64_t of_other = 0;
  for (const manifest::Container& container : spec.containers) {
    std::int64_t& most = container.role == manifest::Container::Role::kInit ? of_init : of_other;
    most = std::max(most, AmountOf(container.requests, resource));
  }
  return of_other > 0 && of_init > of_other;
}

bool IsOnlyByClaims(const engine::Fleet& fleet, const std::string& resource) {
  return std::ranges::all_of(fleet.nodes(), [&](const engine::NodeState* state) {
    const Node& node = *state->node;
    return AmountOf(node.allocatable, resource) == 0 || (node.devices && node.devices->resources.contains(resource));
  });
}

}  // namespace

struct PodClaims::Draft {
  Demand& demand;
  const engine::Fleet& fleet;
  ClaimNeeds needs;

  // Another pod may be paying for a claim with a name, so it may cost nothing.
  void Add(ClaimNeed need, ClaimNeeds figures) {
    for (auto& [resource, amount] : figures.least_charges) amount = need.claim.name.empty() ? amount : 0;
    figures.hash += StableHash(need.claim.name) + (need.claim.is_extended ? 1 : 0);
    needs.has_names |= !need.claim.name.empty();
    manifest::AddFigures(needs, figures);
    needs.claims.push_back(std::move(need));
  }

  void AddAllocated(HeldClaim claim, const std::vector<NodeTerm>& nodes, bool in_compute_domain) {
    ClaimNeeds figures{.most_milli_gpus = MilliGpusOf({claim}), .in_compute_domain = in_compute_domain};
    for (const HeldDevice& device : claim.devices) {
      if (!device.resource.empty()) figures.least_charges[device.resource] = 0;
      if (!device.resource.empty() && device.nano_gpus > 0) figures.gpu_resources.push_back(device.resource);
      figures.hash += StableHash(fmt::format("{} {} {}", device.id.Title(), device.resource, device.charge));
    }
    if (!nodes.empty()) demand.rules.volumes.push_back({claim.name.substr(claim.name.find('/') + 1), nodes, true});
    Add({std::move(claim)}, std::move(figures));
  }

  void Finish() { demand.claims = Hashed(std::move(needs)); }
};

std::optional<Wait> PodClaims::AddUnallocated(const manifest::WrittenClaim& written, HeldClaim claim,
                                              const std::string& ns, Draft& draft) const {
  const manifest::ResolvedClaim& resolved = devices_.Resolve(written);
  if (!resolved.invalid.empty()) return Wait{Reason::kInvalid, resolved.invalid};
  for (const auto& [node, error] : resolved.errors) {
    const engine::NodeState* state = draft.fleet.Find(node);
    if (node.empty() || (state != nullptr && engine::Allows(draft.demand.rules, *state->node)))
      return Wait{Reason::kInvalid, error};
  }
  if (resolved.has_admin_access && !Matches({manifest::kAdminAccessLabel, Operator::kIn, {"true"}},
                                            LabelsOfNamespace(catalog_.policy().namespace_labels, ns)))
    return Wait{Reason::kInvalid, fmt::format("adminAccess needs the label {}=true on namespace {}",
                                              manifest::kAdminAccessLabel, Quoted(ns))};
  draft.Add({std::move(claim), resolved.spec}, resolved.needs);
  return std::nullopt;
}

std::optional<Wait> PodClaims::AddClaim(const Claimant& claimant, const Reference& reference, bool skips_missing,
                                        Draft& draft) const {
  const manifest::ResourceClaim* claim = Find(reference.claim);
  const std::string title = "its ResourceClaim " + Quoted(reference.claim.substr(claimant.ns.size() + 1));
  const auto written = claim != nullptr ? claim->written : devices_.FindTemplate(claimant.ns, reference.from);
  if (!written && skips_missing) return std::nullopt;
  if (!written && reference.is_of_run)
    return Wait{Reason::kHeld, "NVIDIA's DRA controller has yet to set up its ComputeDomain"};
  if (!written && !reference.from.empty())
    return Wait{Reason::kInvalid,
                fmt::format("its ResourceClaimTemplate {} does not exist; create it", Quoted(reference.from))};
  if (!written && !reference.is_of_pod) return Wait{Reason::kInvalid, title + " does not exist; create it"};
  if (!written || (claim == nullptr && !claimant.may_use_templates))
    return Wait{Reason::kHeld, "Kubernetes is making its ResourceClaims"};
  if (claim != nullptr && claim->is_deleting) return Wait{Reason::kInvalid, title + " is being deleted"};
  if (claim != nullptr && is_live_ && claim->IsReservedFor(claimant.uid))
    return Wait{Reason::kHeld, title + " is being deallocated, and will be allocated again"};
  const auto found = users_.find(reference.claim);
  const Users* users = found != users_.end() ? &found->second : nullptr;
  const bool is_held = users != nullptr && !users->holders.empty();
  if (std::max(is_held ? users->holders.size() : 0, claim != nullptr ? claim->reserved_for.size() : 0) >=
      manifest::kMaxConsumers)
    return Wait{Reason::kHeld, fmt::format("{} has {} pods, which is the limit", title, manifest::kMaxConsumers)};
  const bool in_domain = devices_.Resolve(*written).needs.in_compute_domain;
  if (is_held && (claim == nullptr || !claim->devices)) {
    draft.AddAllocated(users->held, manifest::NodesReaching(users->held, users->node, devices_.pools()), in_domain);
  } else if (claim != nullptr && claim->devices) {
    if (users != nullptr && !is_held && IsLettingGo(*claim, *users))
      return Wait{Reason::kHeld, title + " is being deallocated, and will be allocated again"};
    draft.AddAllocated(devices_.Describe(reference.claim, *claim), claim->nodes, in_domain);
  } else {
    const bool is_shared = users != nullptr && users->waiting.size() > 1;
    return AddUnallocated(*written, {is_shared ? reference.claim : ""}, claimant.ns, draft);
  }
  return std::nullopt;
}

// No device plugin offers a resource that is named after a class, so those are claims on every node.
std::optional<Wait> PodClaims::AddClassResources(const std::string& ns, Draft& draft) const {
  Value devices;
  for (const auto& [resource, amount] : Resources(draft.demand.resources)) {
    if (!resource.starts_with(manifest::kClassResourcePrefix)) continue;
    draft.demand.resources.erase(resource);
    devices.At("requests").Append(RequestFor(resource, devices_.ClassOfResource(resource), amount / kMilli));
  }
  if (devices.is_null()) return std::nullopt;
  return AddUnallocated(*devices_.Read(devices), {.is_extended = true}, ns, draft);
}

std::optional<Wait> PodClaims::Add(const Claimant& claimant, bool skips_missing, Demand& demand,
                                   const engine::Fleet& fleet) const {
  Draft draft{demand, fleet, demand.claims ? *demand.claims : ClaimNeeds{}};
  for (const Reference& reference : claimant.references) {
    if (auto wait = AddClaim(claimant, reference, skips_missing, draft)) return wait;
  }
  if (auto wait = AddClassResources(claimant.ns, draft)) return wait;
  if (draft.needs.claims.empty()) return std::nullopt;
  draft.Finish();
  const auto has_clique = [](const engine::NodeState* state) { return state->node->labels.contains(kCliqueLabel); };
  if (!demand.claims->in_compute_domain || std::ranges::none_of(fleet.nodes(), has_clique)) return std::nullopt;
  return KeepInOneClique(demand, fleet);
}

std::optional<Wait> PodClaims::AddExtendedGpus(const manifest::PodSpec& spec, Demand& demand,
                                               const engine::Fleet& fleet) const {
  ClaimNeeds needs;
  for (const auto& [name, device_class] : devices_.classes()) {
    const std::string& resource = device_class.extended_resource;
    if (HasLargerInitContainer(spec, resource) && IsOnlyByClaims(fleet, resource))
      return Wait{Reason::kInvalid, manifest::DescribeLargerInitContainer(resource)};
    const std::int64_t count = AmountOf(demand.resources, resource) / kMilli;
    if (count == 0 || IsGpuResource(resource) || devices_.ClassOfResource(resource) != name) continue;
    const auto one = devices_.Read(Value::Map({{"requests", Value::List({RequestFor("one", name, 1)})}}));
    const std::int64_t milli = Saturate(Total{devices_.Resolve(*one).needs.most_milli_gpus} * count);
    if (milli > 0)
      manifest::AddFigures(
          needs, {.gpu_resources = {resource}, .most_milli_gpus = milli, .hash = StableHash(resource) + milli});
  }
  if (!needs.gpu_resources.empty()) demand.claims = Hashed(std::move(needs));
  return std::nullopt;
}

std::optional<Wait> PodClaims::AddToWaiting(const std::string& pod, Demand& demand, const engine::Fleet& fleet) const {
  const auto claimant = pods_.find(pod);
  return claimant == pods_.end() ? std::nullopt : Add(claimant->second, false, demand, fleet);
}

std::optional<Wait> PodClaims::AddToNew(const workloads::PodInfo& pod, bool skips_missing, Demand& demand,
                                        const engine::Fleet& fleet) const {
  if (!pod.spec.has_claims()) return std::nullopt;
  Claimant claimant = Describe(pod);
  claimant.may_use_templates = true;
  return Add(claimant, skips_missing, demand, fleet);
}

// On a cluster, a claim that is not seen to be allocated is left out. In files, it is allocated as for a new pod.
void PodClaims::AddToRunning(const workloads::PodInfo& pod, Demand& demand, const engine::Fleet& fleet) const {
  const engine::NodeState* node = fleet.Find(pod.object["spec"]["nodeName"].text());
  if (!pod.spec.has_claims() && (node == nullptr || !node->node->devices)) return;
  Claimant claimant = Describe(pod);
  const std::string& extended = pod.object["status"]["extendedResourceClaimStatus"]["resourceClaimName"].text();
  if (!extended.empty()) claimant.references.push_back({pod.key.ns + "/" + extended});
  Draft draft{demand, fleet, {.is_settled = is_live_}};
  for (const Reference& reference : claimant.references) {
    const manifest::ResourceClaim* claim = Find(reference.claim);
    const auto written = claim != nullptr ? claim->written : devices_.FindTemplate(pod.key.ns, reference.from);
    if (claim != nullptr && claim->devices) {
      draft.needs.is_settled |= claim->extends.has_value();
      draft.AddAllocated(devices_.Describe(reference.claim, *claim), {}, false);
    } else if (written && !is_live_) {
      AddUnallocated(*written, {reference.claim}, pod.key.ns, draft);
    }
  }
  if (!draft.needs.is_settled) AddClassResources(pod.key.ns, draft);
  draft.needs.hash += draft.needs.is_settled ? 1 : 0;
  if (draft.needs.is_settled || !draft.needs.claims.empty()) draft.Finish();
}

}  // namespace berth::scheduler

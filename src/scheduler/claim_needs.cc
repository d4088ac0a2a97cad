// How PodClaims turns a pod's claims into a part of its demand.
#include <algorithm>

#include "engine/placement/node_rules.h"
#include "manifest/dra/claim_allocation.h"
#include "scheduler/pod_claims.h"

namespace berth::scheduler {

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
    return Wait{Reason::kHeld, title + " is being given back, to be allocated anew"};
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
      return Wait{Reason::kHeld, title + " is being given back, to be allocated anew"};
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
    const Value exactly =
        Value::Map({{"deviceClassName", devices_.ClassOfResource(resource)}, {"count", amount / kMilli}});
    devices.At("requests").Append(Value::Map({{"name", resource}, {"exactly", exactly}}));
  }
  if (devices.is_null()) return std::nullopt;
  return AddUnallocated(*devices_.Read(devices), {.is_extended = true}, ns, draft);
}

std::optional<Wait> PodClaims::Add(const Claimant& claimant, bool skips_missing, Demand& demand,
                                   const engine::Fleet& fleet) const {
  Draft draft{demand, fleet};
  for (const Reference& reference : claimant.references) {
    if (auto wait = AddClaim(claimant, reference, skips_missing, draft)) return wait;
  }
  if (auto wait = AddClassResources(claimant.ns, draft)) return wait;
  if (draft.needs.claims.empty()) return std::nullopt;
  draft.Finish();
  const auto has_clique = [](const engine::NodeState* state) { return state->node->labels.contains(kCliqueLabel); };
  if (!demand.claims->in_compute_domain || std::ranges::none_of(fleet.nodes(), has_clique)) return std::nullopt;
  demand.rules.selector.push_back({kCliqueLabel, Operator::kExists});
  demand.link = Link::kSystem;  // All GPUs of a clique are joined by NVLink.
  if (!demand.fabric || !demand.fabric->binds()) demand.fabric = TopologyRequest{"compute domain", kCliqueLabel, true};
  return std::nullopt;
}

std::optional<Wait> PodClaims::AddToWaiting(const std::string& pod, Demand& demand, const engine::Fleet& fleet) const {
  const auto claimant = pods_.find(pod);
  return claimant == pods_.end() ? std::nullopt : Add(claimant->second, false, demand, fleet);
}

std::optional<Wait> PodClaims::AddToNew(const workloads::PodInfo& pod, Demand& demand,
                                        const engine::Fleet& fleet) const {
  if (!pod.spec.has_claims()) return std::nullopt;
  Claimant claimant = Describe(pod);
  claimant.may_use_templates = true;
  return Add(claimant, true, demand, fleet);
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

#include "scheduler/pod_claims.h"

#include <algorithm>

#include "scheduler/scheduling_info.h"

namespace berth::scheduler {

void PodClaims::SetClaim(const ObjectKey& key, const Value* object) {
  const std::string name = key.ns + "/" + key.name;
  changed_.insert(name);
  if (object == nullptr) return static_cast<void>(claims_.erase(name));
  Findings ignored;
  manifest::ResourceClaim claim = manifest::ReadResourceClaim(Field(*object, ignored));
  claim.written = devices_.Read((*object)["spec"]["devices"]);
  claims_[name] = std::move(claim);
}

const manifest::ResourceClaim* PodClaims::Find(const std::string& claim) const {
  const auto found = claims_.find(claim);
  return found == claims_.end() ? nullptr : &found->second;
}

PodClaims::Claimant PodClaims::Describe(const workloads::PodInfo& pod) const {
  const bool is_placeholder = pod.membership.placeholder != workloads::Membership::Placeholder::kNone;
  Claimant claimant{.ns = pod.key.ns, .uid = UidOf(pod.object), .may_use_templates = !is_live_ || is_placeholder};
  const std::vector<Value>& statuses = pod.object["status"]["resourceClaimStatuses"].items();
  for (const manifest::ClaimReference& written : pod.spec.resource_claims) {
    const auto status =
        std::ranges::find_if(statuses, [&](const Value& each) { return each["name"].text() == written.name; });
    Reference reference{written.claim, "", written.claim.empty(), written.name == manifest::kDomainClaim};
    if (reference.is_of_pod && status != statuses.end()) reference.claim = (*status)["resourceClaimName"].text();
    if (reference.is_of_pod && status != statuses.end() && reference.claim.empty()) continue;  // It needs none.
    if (reference.claim.empty() || (reference.is_of_pod && !is_live_)) reference.from = written.claim_template;
    reference.claim =
        pod.key.ns + "/" + (reference.claim.empty() ? pod.key.name + "/" + written.name : reference.claim);
    if (std::ranges::count(claimant.references, reference.claim, &Reference::claim) == 0)
      claimant.references.push_back(std::move(reference));
  }
  return claimant;
}

void PodClaims::SetWaiting(const workloads::PodInfo& pod) {
  const std::string id = PodId(pod.key);
  Remove(id);
  if (!pod.spec.has_claims()) return;
  for (const Reference& reference : (pods_[id] = Describe(pod)).references) {
    users_[reference.claim].waiting.insert(id);
    changed_.insert(reference.claim);
  }
}

void PodClaims::Remove(const std::string& pod) {
  const auto entry = pods_.extract(pod);
  if (entry.empty()) return;
  for (const Reference& reference : entry.mapped().references) {
    users_[reference.claim].waiting.erase(pod);
    changed_.insert(reference.claim);
  }
  for (const std::string& claim : entry.mapped().held) {
    Users& users = users_[claim];
    users.holders.erase(pod);
    users.former.insert(entry.mapped().uid);
    changed_.insert(claim);
  }
}

void PodClaims::Hold(const std::string& pod, Claimant& claimant, const Allocation& allocation, bool is_ours) {
  for (const HeldClaim& claim : allocation.claims) {
    if (claim.name.empty()) continue;
    Users& users = users_[claim.name];
    if (users.holders.empty())
      std::tie(users.held, users.node, users.is_ours) = std::tie(claim, allocation.node, is_ours);
    users.holders.insert(pod);
    users.waiting.erase(pod);
    claimant.held.push_back(claim.name);
    changed_.insert(claim.name);
  }
}

void PodClaims::NoteStart(const std::string& pod, Allocation& allocation, engine::Engine& engine) {
  if (allocation.claims.empty()) return;
  Claimant& claimant = pods_[pod];
  std::vector<HeldClaim>& claims = allocation.claims;
  const size_t named = claimant.references.size();
  for (size_t i = 0; i < named; ++i) claims[i].name = claimant.references[i].claim;
  for (; claims.size() > named + 1; claims.pop_back())
    std::ranges::move(claims.back().devices, std::back_inserter(claims[named].devices));
  if (claims.size() > named) {
    constexpr size_t kLongestStem = 200;
    const std::uint64_t bits =
        StableHash(fmt::format("{} {}", engine.now().time_since_epoch().count(), ++extended_claims_));
    const std::string stem = pod.substr(0, pod.find_last_not_of("-.", kLongestStem) + 1);
    claims.back().name = fmt::format("{}-extended-resources-{}", stem, NameSuffix(bits, 5));
  }
  engine.SetClaims(pod, claims);
  Hold(pod, claimant, allocation, true);
}

void PodClaims::SetHeld(const workloads::PodInfo& pod, const Allocation& allocation, bool is_ours) {
  const std::string id = PodId(pod.key);
  Remove(id);
  if (!allocation.claims.empty()) Hold(id, pods_[id] = {pod.key.ns, UidOf(pod.object)}, allocation, is_ours);
}

// Whether the claim is reserved only for pods that do not run, so that Kubernetes or berth is about to deallocate it.
bool PodClaims::IsLettingGo(const manifest::ResourceClaim& claim, const Users& users) const {
  const auto is_idle = [&](const manifest::ResourceClaim::Consumer& consumer) {
    const auto is_it = [&](const std::string& pod) { return pods_.at(pod).uid == consumer.uid; };
    return users.former.contains(consumer.uid) || (consumer.is_pod && std::ranges::any_of(users.waiting, is_it));
  };
  return is_live_ &&
         (claim.reserved_for.empty() ? claim.is_deleting : std::ranges::all_of(claim.reserved_for, is_idle));
}

std::string PodClaims::NodeOf(const manifest::ResourceClaim& claim) const {
  for (const HeldDevice& held : *claim.devices) {
    const DeviceSet& set = devices_.pools().SetOf(held.id);
    if (const int index = set.Find(held.id); index >= 0 && set.devices[index].is_local)
      return set.devices[index].device->node_name;
  }
  const bool names_one = claim.nodes.size() == 1 && claim.nodes[0].fields.size() == 1 &&
                         claim.nodes[0].fields[0].op == Operator::kIn && claim.nodes[0].fields[0].values.size() == 1;
  return names_one ? claim.nodes[0].fields[0].values[0] : "";
}

void PodClaims::FindDisplaced(const engine::Fleet& fleet) {
  for (const auto& [name, users] : users_) {
    const engine::NodeId node = users.is_ours && !users.holders.empty() ? fleet.IdOfNode(users.node) : engine::kNoNode;
    if (node != engine::kNoNode && !fleet.HasRoomForClaims(node, {users.held}))
      displaced_.insert(users.holders.begin(), users.holders.end());
  }
}

void PodClaims::FlushClaim(const std::string& name, engine::Engine& engine) {
  Users& users = users_[name];
  const auto claim = claims_.find(name);
  if (!is_live_ && claim != claims_.end() && users.holders.empty() && !users.former.empty())
    claim->second.devices.reset();
  const bool is_allocated = claim != claims_.end() && claim->second.devices;
  if (!is_allocated) users.former.clear();
  const HeldClaim held{.devices = is_allocated ? *claim->second.devices : std::vector<HeldDevice>{}};
  const std::string id = fmt::format("{}/resourceclaim{}", name.substr(0, name.find('/')), name.substr(name.find('/')));
  const bool needs_stand_in = !held.devices.empty() && (users.holders.empty() || !users.held.HasDevicesOf(held));
  if (std::exchange(users.has_stand_in, needs_stand_in) && !needs_stand_in) engine.Release(id);
  const bool is_letting_go = needs_stand_in && IsLettingGo(claim->second, users);
  if (needs_stand_in) {
    engine.Release(id);
    engine.Adopt(
        {.id = id,
         .of = {.id = id,
                .title = id.substr(id.find('/') + 1),
                .ns = id.substr(0, id.find('/')),
                .priority = kMaxInt32,
                .pod_priority = kMaxInt32,
                .is_service = true,
                .foreign = true,
                .unmanaged = true},
         .leaving = is_letting_go,
         .allocation = Allocation{.node = NodeOf(claim->second), .claims = {devices_.Describe(name, claim->second)}}});
  }
  if (is_live_ && !held.devices.empty() && !is_letting_go && !(users.is_ours && !users.holders.empty())) {
    const engine::NodeId node = engine.fleet().IdOfNode(NodeOf(claim->second));
    if (node == engine::kNoNode || !engine.fleet().HasRoomForClaims(node, {{name, false, held.devices}}))
      FindDisplaced(engine.fleet());
  }
  if (!is_allocated && users.waiting.empty() && users.holders.empty()) users_.erase(name);
}

std::set<std::string> PodClaims::Flush(engine::Engine& engine) {
  std::set<std::string> touched;
  if (std::exchange(devices_version_, devices_.version()) != devices_.version()) {
    for (const auto& [pod, claimant] : pods_) {
      if (claimant.held.empty()) touched.insert(pod);
    }
  }
  for (const std::string& name : std::exchange(changed_, {})) {
    touched.insert(users_[name].waiting.begin(), users_[name].waiting.end());
    FlushClaim(name, engine);
  }
  return touched;
}

}  // namespace berth::scheduler

// Of a queue's pods that share a ResourceClaim, the earliest is charged for it. When that one goes, the next is.
#include "engine/cluster_state.h"

namespace berth::engine {

std::vector<Charge> AssignedPod::ListOwedCharges() const {
  std::vector<Charge> owed = allocation.charges;
  for (const HeldClaim& claim : allocation.claims) {
    for (size_t i = 0; i < claim.devices.size() && Contains(unpaid_claims, claim.name); ++i) {
      const auto charge = std::ranges::find(owed, claim.devices[i].resource, &Charge::resource);
      if (charge != owed.end()) charge->amount -= std::min(claim.devices[i].charge, charge->amount);
    }
  }
  return owed;
}

Debits ClusterState::DebitsOwedBy(const AssignedPod& pod) const {
  if (pod.unpaid_claims.empty()) return DebitsOf(tree, pod.allocation);
  return DebitsOf(tree, {.queue = pod.allocation.queue, .charges = pod.ListOwedCharges()});
}

void ClusterState::JoinClaims(AssignedPod& pod) {
  for (const HeldClaim& claim : pod.allocation.claims) {
    if (claim.name.empty() || pod.allocation.resources.empty()) continue;
    std::vector<AssignedPod*>& holders = claim_holders_[{claim.name, pod.allocation.queue}];
    if (!holders.empty()) pod.unpaid_claims.push_back(claim.name);
    holders.push_back(&pod);
  }
}

void ClusterState::LeaveClaims(AssignedPod& pod) {
  for (const HeldClaim& claim : pod.allocation.claims) {
    const auto holders = claim_holders_.find({claim.name, pod.allocation.queue});
    if (holders == claim_holders_.end() || std::erase(holders->second, &pod) == 0) continue;
    if (holders->second.empty()) {
      claim_holders_.erase(holders);
    } else if (AssignedPod& heir = *holders->second.front(); std::erase(heir.unpaid_claims, claim.name) > 0) {
      Recharge(heir);
    }
  }
  pod.unpaid_claims.clear();
}

}  // namespace berth::engine

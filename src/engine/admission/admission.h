// The one decision: flavors, quota, nodes and cards for all pods of a workload together.
#pragma once

#include <vector>

#include "engine/admission/topology_domains.h"
#include "engine/trial.h"

namespace berth::engine {

// Amounts are in quota units.
struct QuotaShortage {
  AccountId account = kNone;
  Total needed = 0;
  Total used = 0;
  Total available = 0;
};

// There is room for the pods of a pod set group, but not joined as they ask.
struct TopologyShortage {
  std::int64_t pods = 0;
  std::int64_t room = 0;   // Both 0 for pods of different sizes.
  std::int64_t most = 0;   // In one domain of the level that is required,
  NodeId where = kNoNode;  // which this node is in.
};

struct NodeShortage {
  const FlavorAssignment* flavors = nullptr;
  std::int64_t placed = 0;  // How many of the workload's pods had a node assignment when this one found none.
  std::optional<TopologyShortage> topology_shortage{};
};

// What stood in the way of each flavor assignment of the pod set that failed. Explanations are written from this.
struct Refusals {
  const PodSetCandidates* pod_set = nullptr;
  std::vector<QuotaShortage> quota;
  std::vector<NodeShortage> assignments;
};

// All place pods in `trial`, evicting nobody, and say whether all found a place. If not, the trial holds nothing new.
bool Admit(Trial& trial, const FlavorCandidates& candidates, Refusals* refusals = nullptr);
// With one given flavor assignment for each pod set.
bool AdmitAs(Trial& trial, const FlavorCandidates& candidates,
             const std::vector<const FlavorAssignment*>& flavor_assignments);
// Only the first minds how close together the pods are, beyond what they require.
enum class PlacementStrategy : std::uint8_t { kTight, kPacked, kFirstFit };
bool AdmitWith(Trial& trial, const FlavorAssignment& flavors, std::int64_t count, const TopologyDomain& domain = {},
               PlacementStrategy strategy = PlacementStrategy::kTight, Refusals* refusals = nullptr);

}  // namespace berth::engine

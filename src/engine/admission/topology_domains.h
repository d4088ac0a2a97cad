// Finds the topology domains (such as racks or blocks) that have room for a pod set group: the pod sets of a gang that
// are placed in one domain.
#pragma once

#include <span>

#include "engine/admission/flavor_candidates.h"
#include "engine/placement/vacancies.h"

namespace berth::engine {

using PodSetGroup = std::span<const PodSetCandidates>;

// The pod set group that begins at this pod set.
PodSetGroup PodSetGroupAt(const FlavorCandidates& candidates, size_t pod_set);
// Whether the group's topology request is required, and not only preferred.
bool NeedsOneDomain(PodSetGroup pod_set_group);
// The first consecutive pod sets that have topology requests, to be tried in one common domain. Empty unless they form
// several pod set groups, or if a group of several pod sets requires a domain of its own.
PodSetGroup FindNetworkedGroups(const FlavorCandidates& candidates);

struct TopologyDomain {
  std::shared_ptr<const Fabric> fabric;  // Null if placement is not restricted to a domain.
  std::span<const NodeId> nodes;

  [[nodiscard]] bool is_anywhere() const { return fabric == nullptr; }
};

// The nodes of `within` that the topology request of `flavors` allows, in network order. `flavors.fabric` must be set.
// The result may point into `storage`.
TopologyDomain ScopeOf(Placer& placer, const FlavorAssignment& flavors, const TopologyDomain& within,
                       std::vector<NodeId>& storage);

// The domains that the topology request allows and in which each pod set alone has room: the narrowest first, and among
// those the fullest.
std::vector<TopologyDomain> FindDomains(Placer& placer, PodSetGroup pod_set_group);
// The domains of `placer`, of the required level, in which each pod set alone has room in `vacant`. The two fleets may
// differ in their nodes, and in the nodes' ids.
std::vector<TopologyDomain> FindDomainsIfVacant(Placer& placer, Placer& vacant, PodSetGroup pod_set_group);
// The same search, for `count` pods of one flavor assignment.
std::vector<TopologyDomain> FindDomains(Placer& placer, const FlavorAssignment& flavors, std::int64_t count);

// Each domain of this level that has room, with the number of pods that fit in it.
std::vector<std::pair<std::span<const NodeId>, std::int64_t>> SumByDomain(const Fabric& fabric,
                                                                          const Vacancies& vacancies, int level);

}  // namespace berth::engine

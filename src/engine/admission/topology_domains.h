// A pod set group is the pod sets of a gang that belong in one domain of the network. A domain is a domain that it may
// go to.
#pragma once

#include <span>

#include "engine/admission/flavor_candidates.h"
#include "engine/placement/vacancies.h"

namespace berth::engine {

using PodSetGroup = std::span<const PodSetCandidates>;

// The pod set group that begins at this pod set.
PodSetGroup PodSetGroupAt(const FlavorCandidates& candidates, size_t pod_set);
// Whether it must have one domain.
bool NeedsOneDomain(PodSetGroup pod_set_group);
// All pod sets that mind the network, if they are several pod set groups that a common domain would keep their wishes
// for.
PodSetGroup FindNetworkedGroups(const FlavorCandidates& candidates);

struct TopologyDomain {
  std::shared_ptr<const Fabric> fabric;  // Null for anywhere.
  std::span<const NodeId> nodes;

  [[nodiscard]] bool is_anywhere() const { return fabric == nullptr; }
};

// The fabric of a flavor assignment that has one, with the nodes of it that its wish and the domain leave open.
TopologyDomain ScopeOf(Placer& placer, const FlavorAssignment& flavors, const TopologyDomain& within,
                       std::vector<NodeId>& storage);

// The domains in which each pod set alone has room, and that the wish allows: the narrowest first, and among those the
// fullest. With `widest_only`, just those of the level that is required.
std::vector<TopologyDomain> FindDomains(Placer& placer, PodSetGroup pod_set_group, bool widest_only = false);
// For pods of one flavor assignment.
std::vector<TopologyDomain> FindDomains(Placer& placer, const FlavorAssignment& flavors, std::int64_t count);

// Each domain of this level that has room, with how much.
std::vector<std::pair<std::span<const NodeId>, std::int64_t>> SumByDomain(const Fabric& fabric,
                                                                          const Vacancies& vacancies, int level);

}  // namespace berth::engine

#include "engine/admission/topology_domains.h"

#include <algorithm>

namespace berth::engine {
namespace {

bool HasRoomIn(Placer& placer, const PodSetCandidates& pod_set, std::span<const NodeId> nodes) {
  return std::ranges::any_of(pod_set.flavor_assignments, [&](const FlavorAssignment& flavors) {
    return CountPods(FindVacancies(flavors.FinderOn(placer), nodes, pod_set.count)) >= pod_set.count;
  });
}

std::vector<TopologyDomain> DomainsOf(Placer& placer, const FlavorAssignment& flavors, std::int64_t count,
                                      bool widest_only) {
  std::vector<NodeId> unused;
  const auto [fabric, nodes] = ScopeOf(placer, flavors, {}, unused);
  const TopologyRequest& topology_request = flavors.fabric->topology_request;
  const Vacancies vacancies = FindVacancies(flavors.FinderOn(placer), nodes, count);
  const int widest = topology_request.required ? fabric->LevelOf(topology_request.level) : 0;
  const bool is_flat = fabric->depth() == 0 && topology_request.level.empty();
  std::vector<TopologyDomain> domains;
  for (int level = widest_only ? widest : fabric->depth(); level >= widest && !is_flat; --level) {
    auto rooms = SumByDomain(*fabric, vacancies, level);
    std::ranges::stable_sort(rooms, {}, [](const auto& domain) { return domain.second; });
    for (const auto& [members, room] : rooms) {
      if (room >= count) domains.push_back({fabric, members});
    }
  }
  return domains;
}

// Calls `visit(flavors, domain)` once for each domain in which each pod set alone has room.
template <typename Visit>
void ForEachDomain(Placer& placer, PodSetGroup pod_set_group, bool widest_only, const Visit& visit) {
  std::set<std::pair<NodeId, size_t>> seen;
  for (const FlavorAssignment& flavors : pod_set_group.front().flavor_assignments) {
    if (!flavors.fabric) continue;
    for (const TopologyDomain& domain : DomainsOf(placer, flavors, pod_set_group.front().count, widest_only)) {
      const auto has_room = [&](const PodSetCandidates& pod_set) { return HasRoomIn(placer, pod_set, domain.nodes); };
      if (seen.emplace(domain.nodes.front(), domain.nodes.size()).second &&
          std::ranges::all_of(pod_set_group.subspan(1), has_room))
        visit(flavors, domain);
    }
  }
}

}  // namespace

PodSetGroup PodSetGroupAt(const FlavorCandidates& candidates, size_t pod_set) {
  size_t end = pod_set + 1;
  while (end < candidates.pod_sets.size() && candidates.pod_sets[end].joins_previous) ++end;
  return PodSetGroup(candidates.pod_sets).subspan(pod_set, end - pod_set);
}

bool NeedsOneDomain(PodSetGroup pod_set_group) {
  const std::vector<FlavorAssignment>& flavor_assignments = pod_set_group.front().flavor_assignments;
  return !flavor_assignments.empty() && flavor_assignments.front().fabric &&
         flavor_assignments.front().fabric->topology_request.required;
}

PodSetGroup FindNetworkedGroups(const FlavorCandidates& candidates) {
  const auto talks = [](const PodSetCandidates& pod_set) {
    return !pod_set.flavor_assignments.empty() && pod_set.flavor_assignments.front().fabric;
  };
  const auto first = std::ranges::find_if(candidates.pod_sets, talks);
  const PodSetGroup all(first, std::find_if_not(first, candidates.pod_sets.end(), talks));
  const auto binds_two = [](const PodSetCandidates& pod_set) {
    return pod_set.joins_previous && NeedsOneDomain({&pod_set, 1});
  };
  return std::ranges::count(all, false, &PodSetCandidates::joins_previous) > 1 && std::ranges::none_of(all, binds_two)
             ? all
             : PodSetGroup();
}

TopologyDomain ScopeOf(Placer& placer, const FlavorAssignment& flavors, const TopologyDomain& within,
                       std::vector<NodeId>& storage) {
  TopologyDomain scope{placer.FabricOf(flavors.fabric->levels)};
  const Fabric& fabric = *scope.fabric;
  const TopologyRequest& topology_request = flavors.fabric->topology_request;
  const NodeId beside = topology_request.required ? placer.fleet.IdOfNode(topology_request.beside) : kNoNode;
  const int level = fabric.LevelOf(topology_request.level);
  scope.nodes = beside == kNoNode ? fabric.nodes() : fabric.Around(beside, level);
  if (within.is_anywhere()) return scope;
  storage.assign(within.nodes.begin(), within.nodes.end());
  std::erase_if(storage, [&](NodeId node) { return beside != kNoNode && !fabric.Share(node, beside, level); });
  std::ranges::sort(storage, {}, [&](NodeId node) { return fabric.PlaceOf(node); });
  scope.nodes = storage;
  return scope;
}

std::vector<TopologyDomain> FindDomains(Placer& placer, PodSetGroup pod_set_group) {
  std::vector<TopologyDomain> domains;
  ForEachDomain(placer, pod_set_group, false,
                [&](const FlavorAssignment& /*flavors*/, const TopologyDomain& domain) { domains.push_back(domain); });
  return domains;
}

std::vector<TopologyDomain> FindDomainsIfVacant(Placer& placer, Placer& vacant, PodSetGroup pod_set_group) {
  std::vector<TopologyDomain> domains;
  ForEachDomain(vacant, pod_set_group, true, [&](const FlavorAssignment& flavors, const TopologyDomain& domain) {
    const auto id_in_placer = [&](NodeId node) { return placer.fleet.IdOfNode(vacant.fleet.at(node).node->name); };
    const auto real = std::ranges::find_if(domain.nodes, [&](NodeId node) { return id_in_placer(node) != kNoNode; });
    if (real == domain.nodes.end()) return;
    const std::shared_ptr<const Fabric> fabric = placer.FabricOf(flavors.fabric->levels);
    const int level = fabric->LevelOf(flavors.fabric->topology_request.level);
    domains.push_back({fabric, fabric->Around(id_in_placer(*real), level)});
  });
  return domains;
}

std::vector<TopologyDomain> FindDomains(Placer& placer, const FlavorAssignment& flavors, std::int64_t count) {
  return DomainsOf(placer, flavors, count, false);
}

std::vector<std::pair<std::span<const NodeId>, std::int64_t>> SumByDomain(const Fabric& fabric,
                                                                          const Vacancies& vacancies, int level) {
  std::vector<std::pair<std::span<const NodeId>, std::int64_t>> domains;
  for (const Vacancy& vacancy : vacancies) {
    const std::span<const NodeId> members = fabric.Around(vacancy.node, level);
    if (domains.empty() || domains.back().first.data() != members.data()) domains.emplace_back(members, 0);
    domains.back().second += vacancy.pods;
  }
  return domains;
}

}  // namespace berth::engine

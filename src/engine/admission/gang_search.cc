#include "engine/admission/gang_search.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace berth::engine {
namespace {

// The bound of one search. Looking at a node costs 1.
constexpr std::int64_t kSearchBudget = 40'000;
constexpr std::int64_t kCostOfPlacing = 4;

// Greedy placement of equal pods is exact, unless two of their rules can work against each other.
bool MayMisleadGreedyPlacement(const PodSetCandidates& pod_set) {
  if (pod_set.count < 2 || pod_set.flavor_assignments.empty()) return false;
  const SharedPodConstraints constraints = pod_set.flavor_assignments.front().finder.constraints();
  return constraints && constraints->anti_affinity.size() + constraints->spreads.size() > 1;
}

class GangSearch {
 public:
  GangSearch(Trial& trial, const FlavorCandidates& candidates)
      : trial_(trial), placer_(trial.placer()), start_(trial.mark()), pod_sets_(candidates.pod_sets) {}

  SearchResult Run() {
    for (const PodSetCandidates& pod_set : pod_sets_) {
      const size_t group = pod_set.joins_previous ? roles_.back().group : roles_.size();
      Role& role = roles_.emplace_back(Role{pod_set.count, group});
      for (const FlavorAssignment& flavors : pod_set.flavor_assignments) {
        if (MayFitAlone(pod_set, flavors)) role.options.push_back(&flavors);
      }
      if (role.options.empty()) return SearchResult::kImpossible;
    }
    if (ChooseFlavors(0)) return SearchResult::kPlaced;
    return budget_ < 0 || skipped_some_ ? SearchResult::kGaveUp : SearchResult::kImpossible;
  }

 private:
  struct Role {
    std::int64_t count = 0;
    size_t group = 0;  // The first role of its pod set group.
    std::vector<const FlavorAssignment*> options;
    const FlavorAssignment* flavors = nullptr;
    std::shared_ptr<const Fabric> fabric;
    std::vector<NodeId> nodes;            // Those with room, whatever the constraints between pods.
    std::vector<std::int64_t> room_from;  // How many pods `nodes` hold at most, from each index on.
  };

  [[nodiscard]] const NodeFinder& FinderOf(const Role& role) const { return role.flavors->FinderOn(placer_); }

  bool MayFitAlone(const PodSetCandidates& pod_set, const FlavorAssignment& flavors) {
    if (flavors.finder.constraints().seeks() || MayMisleadGreedyPlacement(pod_set)) return true;
    const bool fits = AdmitWith(trial_, flavors, pod_set.count, {}, PlacementStrategy::kFirstFit);
    trial_.RollBackTo(start_);
    return fits;
  }

  bool ChooseFlavors(size_t next) {
    if (next == roles_.size()) return HasQuota() && ListNodes() && HasResources() && (TryOrders() || Backtrack());
    return std::ranges::any_of(roles_[next].options, [&](const FlavorAssignment* flavors) {
      roles_[next].flavors = flavors;
      return --budget_ >= 0 && ChooseFlavors(next + 1);
    });
  }

  [[nodiscard]] bool HasQuota() const {
    std::map<AccountId, Total> needed;
    for (const Role& role : roles_) {
      for (const Debit& debit : role.flavors->debits) needed[debit.account] += Total{debit.amount} * role.count;
    }
    return std::ranges::all_of(
        needed, [&](const auto& entry) { return entry.second == 0 || entry.second <= trial_.Available(entry.first); });
  }

  bool ListNodes() {
    for (Role& role : roles_) {
      const NodeFinder& finder = FinderOf(role);
      std::vector<NodeId> unused;
      TopologyDomain scope{placer_.FabricOf({})};
      scope.nodes = scope.fabric->nodes();
      if (role.flavors->fabric) scope = ScopeOf(placer_, *role.flavors, {}, unused);
      role.fabric = scope.fabric;
      role.nodes.clear();
      role.room_from.clear();
      const Reach& reach = finder.reach();
      for (const NodeId node : scope.nodes) {
        const std::int64_t room =
            placer_.index.Contains(reach, node) ? finder.CountFitsOn(node).value_or(role.count) : 0;
        if (room <= 0) continue;
        role.nodes.push_back(node);
        role.room_from.push_back(std::min(room, role.count));
      }
      std::partial_sum(role.room_from.rbegin(), role.room_from.rend(), role.room_from.rbegin());
      if (role.nodes.empty() || role.room_from.front() < role.count) return false;
    }
    return true;
  }

  // Whether the nodes have enough CPU, memory and whole cards in all.
  [[nodiscard]] bool HasResources() const {
    std::vector<bool> counted(placer_.fleet.id_count());
    Total cpu = 0;
    Total memory = 0;
    Total cards = 0;
    for (const Role& role : roles_) {
      const NodeFinder& finder = FinderOf(role);
      cpu -= Total{finder.AmountAsked(kCpuId)} * role.count;
      memory -= Total{finder.AmountAsked(kMemoryId)} * role.count;
      if (finder.demand().share.whole()) cards -= Total{finder.demand().cards} * role.count;
      for (const NodeId node : role.nodes) {
        if (counted[node]) continue;
        counted[node] = true;
        const NodeState& state = placer_.fleet.at(node);
        cpu += std::max<Total>(state.Free(kCpuId), 0);
        memory += std::max<Total>(state.Free(kMemoryId), 0);
        cards += state.offers_parts_as_gpus ? kSaturated
                                            : CardCount(state.idle) + std::max<Total>(state.Free(kGpuId), 0) / kMilli;
      }
    }
    return cpu >= 0 && memory >= 0 && cards >= 0;
  }

  // Whether the node is in the required domain of the role's pod set group, which its first pod has chosen.
  [[nodiscard]] bool IsInDomain(const Role& role, NodeId node) const {
    const auto first = first_nodes_.find(role.group);
    const TopologyConstraint* constraint = role.flavors->fabric.get();
    return constraint == nullptr || !constraint->topology_request.required || first == first_nodes_.end() ||
           role.fabric->Share(node, first->second, role.fabric->LevelOf(constraint->topology_request.level));
  }

  // Greedy placement of the roles: with the most pods first, backwards, and then starting from each of the first few.
  bool TryOrders() {
    constexpr size_t kMaxRotations = 8;
    order_.resize(roles_.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](size_t role) { return roles_[role].count; });
    if (TryOrder()) return true;
    std::iota(order_.rbegin(), order_.rend(), 0);
    for (size_t turn = 0; turn < std::min(roles_.size(), kMaxRotations); ++turn) {
      if (TryOrder()) return true;
      std::ranges::rotate(order_, order_.begin() + 1);
    }
    return false;
  }

  bool TryOrder() {
    first_nodes_.clear();
    const bool fits = std::ranges::all_of(order_, [&](size_t index) {
      const Role& role = roles_[index];
      const Trial::Mark mark = trial_.mark();
      std::vector<NodeId> nodes;
      std::ranges::copy_if(role.nodes, std::back_inserter(nodes), [&](NodeId node) { return IsInDomain(role, node); });
      const TopologyDomain domain =
          nodes.size() < role.nodes.size() ? TopologyDomain{role.fabric, nodes} : TopologyDomain{};
      if (nodes.empty() || !AdmitWith(trial_, *role.flavors, role.count, domain, PlacementStrategy::kPacked))
        return false;
      first_nodes_.emplace(role.group, trial_.NodesSince(mark).front());
      return true;
    });
    if (fits) return Reorder();
    trial_.RollBackTo(start_);
    return false;
  }

  // A pod's affinity is met only by pods placed before it, so then the order of the roles matters.
  bool Backtrack() {
    bool seeks = false;
    nodes_are_alike_ = true;
    for (const Role& role : roles_) {
      const NodeFinder& finder = FinderOf(role);
      const TopologyConstraint* constraint = role.flavors->fabric.get();
      if (constraint != nullptr && !constraint->topology_request.slices.empty()) {
        skipped_some_ = true;
        return false;
      }
      seeks |= finder.constraints().seeks();
      nodes_are_alike_ &= !finder.conflicts_with_itself() && !finder.affinity_filter() &&
                          (constraint == nullptr || !constraint->topology_request.required);
    }
    std::iota(order_.begin(), order_.end(), 0);
    do {
      first_nodes_.clear();
      if (PlaceFrom(0, 0, 0)) return Reorder();
    } while (seeks && --budget_ >= 0 && std::ranges::next_permutation(order_).found);
    return false;
  }

  // Places the role's pods after the first `placed`, and the later roles. Equal pods take the nodes in their order,
  // from index `from` on, unless a topology spread makes them take turns.
  bool PlaceFrom(size_t step, std::int64_t placed, size_t from) {
    if (step == order_.size()) return true;
    const Role& role = roles_[order_[step]];
    if (placed == role.count) return PlaceFrom(step + 1, 0, 0);
    const SharedPodConstraints constraints = role.flavors->finder.constraints();
    const bool takes_turns = constraints && !constraints->spreads.empty();
    std::set<std::pair<PoolId, std::uint64_t>> tried;
    for (size_t i = from; i < role.nodes.size() && (takes_turns || role.room_from[i] >= role.count - placed); ++i) {
      if (--budget_ < 0) return false;
      const NodeId node = role.nodes[i];
      if (!IsInDomain(role, node)) continue;
      if (nodes_are_alike_) {
        placer_.index.Refresh();
        if (!tried.emplace(placer_.index.GroupOf(node).pool, placer_.index.GroupOf(node).key).second) continue;
      }
      const Trial::Mark mark = trial_.mark();
      if (!AdmitOn(trial_, *role.flavors, node)) continue;
      budget_ -= kCostOfPlacing;
      const bool is_first = first_nodes_.emplace(role.group, node).second;
      if (PlaceFrom(step, placed + 1, takes_turns ? 0 : i)) return true;
      if (is_first) first_nodes_.erase(role.group);
      trial_.RollBackTo(mark);
    }
    return false;
  }

  // Puts the placements, which are in `order_`, into the order of the pod sets.
  bool Reorder() {
    std::vector<Placement> placements = trial_.Finish(start_);
    std::vector<std::span<Placement>> by_role(roles_.size());
    std::span rest(placements);
    for (const size_t role : order_) {
      by_role[role] = rest.first(roles_[role].count);
      rest = rest.subspan(roles_[role].count);
    }
    for (const std::span<Placement> own : by_role) {
      for (Placement& placement : own) trial_.Place(std::move(placement));
    }
    return true;
  }

  Trial& trial_;
  Placer& placer_;
  Trial::Mark start_;
  const std::vector<PodSetCandidates>& pod_sets_;
  std::vector<Role> roles_;
  std::vector<size_t> order_;
  std::map<size_t, NodeId> first_nodes_;  // By Role::group.
  std::int64_t budget_ = kSearchBudget;
  bool nodes_are_alike_ = false;  // Whether two nodes with the same free resources can stand in for each other.
  bool skipped_some_ = false;
};

}  // namespace

SearchResult SearchGangPlacement(Trial& trial, const FlavorCandidates& candidates) {
  if (candidates.pod_sets.size() == 1 && !MayMisleadGreedyPlacement(candidates.pod_sets.front()))
    return SearchResult::kImpossible;
  return GangSearch(trial, candidates).Run();
}

}  // namespace berth::engine

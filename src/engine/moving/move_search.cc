#include "engine/moving/move_search.h"

#include <algorithm>

#include "engine/admission/admission.h"
#include "engine/preemption/loss.h"
#include "engine/queueing/reservations.h"

namespace berth::engine {
namespace {

constexpr std::int64_t kNodesWeighed = 64;  // Beyond one for each pod; the emptiest first.
constexpr size_t kDomainsTried = 8;
constexpr int kRounds = 3;
// How long reserved nodes may drain by themselves, before other cards are held too.
constexpr Duration kDrainsFirst = std::chrono::minutes(15);

using Pods = std::vector<AssignedPod*>;

bool MayMakeWayFor(const AdmittedWorkload& admitted, const PendingWorkload& pending) {
  if (admitted.queue != kNone && pending.eq_class->sub_queue->queue != kNone)
    return admitted.about.priority <= pending.about.priority;
  return admitted.rank_by_class() <= pending.eq_class->preemptor_rank();
}

Total CountFreeMilliGpus(const NodeFinder& finder) {
  const Reach& reach = finder.reach();
  const NodeIndex& index = finder.placer().index;
  Total free = 0;
  for (const Reach::Part& node : reach.nodes) free += index.GroupOf(node.id).room.gpu_milli;
  for (const Reach::Part& pool : reach.pools) free += index.pools()[pool.id].gpu_milli;
  return free;
}

bool HasQuotaAndGpus(const FlavorAssignment& flavors, std::int64_t count, const QuotaViews& quota_views) {
  const Demand& demand = flavors.finder.demand();
  const std::int64_t of_card = demand.share.whole() ? kMilli : std::max<std::int64_t>(demand.share.fraction.value, 1);
  return std::ranges::all_of(quota_views,
                             [&](const QuotaView& view) { return view.ledger->HasRoom(flavors.debits, count); }) &&
         CountFreeMilliGpus(flavors.finder) >= Total{demand.cards} * of_card * count;
}

class MoveSearch {
 public:
  MoveSearch(ClusterState& cluster, const PendingWorkload& pending, std::int64_t last_serial)
      : cluster_(cluster),
        pending_(pending),
        candidates_(cluster.waiting.CandidatesOf(*pending.eq_class)),
        last_serial_(last_serial),
        affordable_(AffordableLoss(cluster, pending)),
        trial_(cluster.placer, quota_views_) {
    ApplyHolds(cluster, pending, quota_views_, false);
  }

  std::optional<Defragmentation> Find() {
    const PodSetGroup first = PodSetGroupAt(candidates_, 0);
    std::vector<TopologyDomain> domains(1);
    if (NeedsOneDomain(first)) domains = FindDomainsIfVacant(cluster_.placer, cluster_.vacant, first);
    if (domains.size() > 1)
      std::ranges::stable_sort(domains, std::greater(), [&](const TopologyDomain& domain) { return FreeIn(domain); });
    domains.resize(std::min(domains.size(), kDomainsTried));
    std::optional<Defragmentation> best;
    for (const TopologyDomain& domain : domains) {
      auto found = FindIn(domain);
      if (found && (!best || found->moves.size() < best->moves.size())) best = std::move(found);
    }
    return best;
  }

 private:
  // Fewer moves, then less loss, then fewer GPUs.
  using Cost = std::tuple<size_t, Total, Total>;

  [[nodiscard]] std::int64_t FreeOn(NodeId node) const { return cluster_.placer.index.GroupOf(node).room.gpu_milli; }
  [[nodiscard]] Total FreeIn(const TopologyDomain& domain) const {
    cluster_.placer.index.Refresh();
    Total free = 0;
    for (const NodeId node : domain.nodes) free += FreeOn(node);
    return free;
  }

  // Pods that each had somewhere to go may not all fit together. Then the next round leaves out the one that did not.
  std::optional<Defragmentation> FindIn(const TopologyDomain& domain) {
    std::optional<Defragmentation> found;
    for (int round = 0; round < kRounds && !found; ++round) {
      moving_.clear();
      std::vector<const FlavorAssignment*> chosen;
      for (const PodSetCandidates& pod_set : candidates_.pod_sets) {
        const auto flavors = std::ranges::find_if(pod_set.flavor_assignments, [&](const FlavorAssignment& each) {
          return HasQuotaAndGpus(each, pod_set.count, quota_views_) && ClearNodes(each, pod_set.count, domain);
        });
        if (flavors != pod_set.flavor_assignments.end()) chosen.push_back(&*flavors);
      }
      trial_.RollBackTo(0);
      if (chosen.size() < candidates_.pod_sets.size() || moving_.empty()) break;
      const size_t stuck = stuck_.size();
      found = Conclude(chosen);
      trial_.RollBackTo(0);
      if (stuck == stuck_.size()) break;
    }
    return found;
  }

  std::optional<Defragmentation> Conclude(const std::vector<const FlavorAssignment*>& chosen) {
    if (std::get<1>(CostOf(moving_)) > affordable_) return std::nullopt;
    for (const AssignedPod* pod : moving_) trial_.Evict(*pod->admitted);
    const Trial::Mark mark = trial_.mark();
    if (!AdmitAs(trial_, candidates_, chosen)) return std::nullopt;
    Defragmentation found{.placements = trial_.Finish(mark)};
    for (const Placement& placement : found.placements) trial_.Place(placement);
    std::ranges::stable_sort(moving_, std::greater(), &AssignedPod::milli_gpus);
    std::erase_if(moving_, [&](const AssignedPod* pod) { return PutBackIfSpare(*pod); });
    for (AssignedPod* pod : moving_) {
      const auto destination = PlaceElsewhere(cluster_, trial_, *pod);
      if (!destination) {
        stuck_.insert(pod);
        return std::nullopt;
      }
      found.moves.push_back({pod, *destination});
    }
    return found;
  }

  bool PutBackIfSpare(const AssignedPod& pod) {
    const bool is_spare = !pod.footprint.pod_class && cluster_.placer.fleet.HasRoom(pod.footprint) &&
                          trial_.ledger().HasRoom(pod.debits, 1);
    if (is_spare) trial_.Restore(*pod.admitted);
    return is_spare;
  }

  // Evicts pods in the trial until `count` pods are placed there. On failure the trial is unchanged.
  bool ClearNodes(const FlavorAssignment& flavors, std::int64_t count, const TopologyDomain& domain) {
    const NodeFinder& finder = flavors.finder;
    const Trial::Mark mark = trial_.mark();
    const size_t moving = moving_.size();
    std::set<std::pair<Cost, NodeId>> nodes;
    for (const NodeId node : EmptiestNodes(finder, count, domain)) {
      if (const Pods pods = FewestOn(finder, node); !pods.empty()) nodes.emplace(CostOf(pods), node);
    }
    while (count > 0) {
      if (const auto place = domain.is_anywhere() ? finder.Find() : finder.FindAmong(domain.nodes)) {
        trial_.Place({&flavors, *place, finder.FootprintOf(*place)});
        --count;
        continue;
      }
      if (nodes.empty()) break;
      const NodeId node = nodes.extract(nodes.begin()).value().second;
      const Pods pods = FewestOn(finder, node);
      for (AssignedPod* pod : pods) trial_.Evict(*moving_.emplace_back(pod)->admitted);
      if (!pods.empty()) nodes.emplace(CostOf(pods), node);  // It may have room for another pod.
    }
    if (count == 0) return true;
    trial_.RollBackTo(mark);
    moving_.resize(moving);
    return false;
  }

  std::vector<NodeId> EmptiestNodes(const NodeFinder& finder, std::int64_t count, const TopologyDomain& domain) {
    const Reach& reach = finder.reach();
    const Fleet& fleet = cluster_.placer.fleet;
    std::vector<NodeId> nodes(domain.nodes.begin(), domain.nodes.end());
    for (NodeId id = 0; domain.is_anywhere() && id < fleet.id_count(); ++id) {
      if (fleet.at(id).node) nodes.push_back(id);
    }
    std::erase_if(nodes, [&](NodeId node) { return !cluster_.placer.index.Contains(reach, node); });
    std::ranges::stable_sort(nodes, std::greater(), [&](NodeId node) { return FreeOn(node); });
    std::vector<NodeId> emptiest;
    for (const NodeId node : nodes) {
      const Pods& pods = cluster_.running.On(fleet.at(node).node->name);
      if (std::ranges::any_of(pods, [](const AssignedPod* pod) { return pod->mobility != nullptr; }))
        emptiest.push_back(node);
      if (std::ssize(emptiest) == count + kNodesWeighed) break;
    }
    return emptiest;
  }

  bool MayMove(const AssignedPod& pod) {
    const AdmittedWorkload& admitted = *pod.admitted;
    if (admitted.evicted_in_trial || admitted.serial > last_serial_ || stuck_.contains(&pod) ||
        !MayMakeWayFor(admitted, pending_) || !MayMoveNow(cluster_, pod) || HasSibling(moving_, pod))
      return false;
    if (LossOf(admitted, cluster_.now) <= affordable_) return true;
    if (admitted.about.checkpoint_every)
      cluster_.retry_times.insert(admitted.unsaved_since + *admitted.about.checkpoint_every);
    return false;
  }

  // The pods to move for one pod to fit on the node. Tries each alone, the largest first, and the smallest first.
  Pods FewestOn(const NodeFinder& finder, NodeId node) {
    Pods pods;
    std::ranges::copy_if(cluster_.running.On(cluster_.placer.fleet.at(node).node->name), std::back_inserter(pods),
                         [&](const AssignedPod* pod) { return MayMove(*pod); });
    std::ranges::stable_sort(pods, std::greater(), &AssignedPod::milli_gpus);
    bool fits = false;
    Pods best = TryInOrder(finder, node, pods, fits);
    if (!fits || pods.size() == 1) return best;
    std::ranges::reverse(pods);
    for (size_t i = 0; i <= pods.size(); ++i) {
      Pods other = TryInOrder(finder, node, i < pods.size() ? Pods{pods[i]} : pods, fits);
      if (!other.empty() && (best.empty() || CostOf(other) < CostOf(best))) best = std::move(other);
    }
    return best;
  }

  // Evicts until the pod `fits`. Returns the needed pods, if they all have somewhere to go.
  Pods TryInOrder(const NodeFinder& finder, NodeId node, const Pods& pods, bool& fits) {
    const Trial::Mark mark = trial_.mark();
    VictimList victims;
    fits = false;
    Pods taken;
    for (auto pod = pods.begin(); pod != pods.end() && !fits; ++pod) {
      if (!(*pod)->admitted->BudgetsAllowEviction() || HasSibling(taken, **pod)) continue;
      taken.push_back(*pod);
      trial_.Evict(*victims.emplace_back((*pod)->admitted).admitted);
      fits = finder.FitsOn(node);
    }
    Pods needed;
    for (const Victim& victim : fits ? PutBack(trial_, victims, [&] { return finder.FitsOn(node); }) : VictimList{})
      needed.push_back(victim.admitted->pods.front());
    std::ranges::stable_sort(needed, std::greater(), &AssignedPod::milli_gpus);
    const auto place = needed.empty() ? std::nullopt : finder.FindAmong({&node, 1});
    if (place) trial_.Place({nullptr, *place, finder.FootprintOf(*place)});
    const auto finds_room = [&](const AssignedPod* pod) { return PlaceElsewhere(cluster_, trial_, *pod).has_value(); };
    if (!place || !std::ranges::all_of(needed, finds_room)) needed.clear();
    trial_.RollBackTo(mark);
    return needed;
  }

  [[nodiscard]] Cost CostOf(const Pods& pods) const {
    Total loss = 0;
    Total milli_gpus = 0;
    for (const AssignedPod* pod : pods) {
      loss += LossOf(*pod->admitted, cluster_.now);
      milli_gpus += pod->milli_gpus;
    }
    return {pods.size(), loss, milli_gpus};
  }

  ClusterState& cluster_;
  const PendingWorkload& pending_;
  const FlavorCandidates& candidates_;
  std::int64_t last_serial_;
  Total affordable_;
  QuotaViews quota_views_;
  Trial trial_;
  Pods moving_;
  std::set<const AssignedPod*> stuck_;
};

// The pods on the reserved cards, the largest first. None unless they could all be moved.
Pods FindMovableBlockers(const ClusterState& cluster, const Reservation& reservation) {
  std::map<NodeId, CardSet> reserved;
  for (const Footprint& assignment : reservation.assignments) {
    CardSet& cards = reserved[assignment.node];
    for (const CardFootprint& print : assignment.cards) cards |= CardBit(print.card);
  }
  Pods pods;
  for (const auto& [node, cards] : reserved) {
    const auto is_reserved = [&, wanted = cards](const CardFootprint& print) {
      return (wanted & CardBit(print.card)) != 0;
    };
    for (AssignedPod* pod : cluster.running.On(cluster.placer.fleet.at(node).node->name)) {
      const bool is_in_the_way =
          cards == 0 ? pod->milli_gpus > 0 : std::ranges::any_of(pod->footprint.cards, is_reserved);
      if (pod->leaving != 0 || !is_in_the_way) continue;
      if (!IsMovable(cluster, *pod) || !MayMakeWayFor(*pod->admitted, *reservation.pending) || HasSibling(pods, *pod))
        return {};
      pods.push_back(pod);
    }
  }
  std::ranges::stable_sort(pods, std::greater(), &AssignedPod::milli_gpus);
  return pods;
}

}  // namespace

bool MayMoveFor(ClusterState& cluster, EquivalenceClass& eq_class) {
  if (!cluster.running.has_movable() || !cluster.settings.move_interval || !eq_class.request->may_preempt ||
      !eq_class.request->WantsGpus() || eq_class.next_move_search > cluster.now)
    return false;
  const std::vector<PodSetCandidates>& pod_sets = cluster.waiting.CandidatesOf(eq_class).pod_sets;
  QuotaViews quota_views;
  return std::ranges::all_of(pod_sets, [&](const PodSetCandidates& pod_set) {
    return std::ranges::any_of(pod_set.flavor_assignments, [&](const FlavorAssignment& flavors) {
      if (!cluster.settled.HasRoom(flavors.debits, pod_set.count)) return false;
      ApplyHolds(cluster, eq_class.first(), quota_views);
      return HasQuotaAndGpus(flavors, pod_set.count, quota_views);
    });
  });
}

std::optional<Defragmentation> FindMoves(ClusterState& cluster, const PendingWorkload& pending,
                                         std::int64_t last_serial) {
  return MoveSearch(cluster, pending, last_serial).Find();
}

void ReserveDestinations(ClusterState& cluster) {
  Fleet& fleet = cluster.placer.fleet;
  for (Reservation& reservation : cluster.holds.reservations) {
    if (!reservation.destinations.empty()) reservation.BookNodes(fleet, false);
    reservation.destinations.clear();
    if (!cluster.running.has_movable() || !reservation.pending->about.may_preempt || reservation.assignments.empty())
      continue;
    std::optional<Time>& since = reservation.pending->reserved_since;
    since = since.value_or(cluster.now);
    if (*since + kDrainsFirst > cluster.now) {
      cluster.retry_times.insert(*since + kDrainsFirst);
      continue;
    }
    for (const AssignedPod* pod : FindMovableBlockers(cluster, reservation)) {
      cluster.VacateTerminating(false);
      cluster.holds.BookNominations(fleet, true);
      for (Reservation& each : cluster.holds.reservations) each.BookNodes(fleet, true);
      const NodeFinder& finder = FinderFor(cluster, *pod);
      if (const auto place = finder.Find())
        fleet.Book(reservation.destinations.emplace_back(finder.FootprintOf(*place)), 1);
    }
  }
}

}  // namespace berth::engine

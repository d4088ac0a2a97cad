#include "engine/preemption/victim_selection.h"

#include <algorithm>

#include "engine/admission/admission.h"
#include "engine/preemption/loss.h"

namespace berth::engine {
namespace {

// Candidate nodes are collected in victim order, and compared this many at a time.
constexpr size_t kNodesCompared = 64;

// The cost of clearing a node, by falling weight: the worst victim's queue relation and priority; the work that is
// lost; the lowest fair share among the victims; the GPUs that stop; the number of victims; and how long the oldest has
// run.
struct NodeCost {
  std::pair<int, std::int64_t> worst{-1, 0};
  Total loss = 0;
  NegatedShares shares{};
  Total milli_gpus = 0;
  size_t victims = 0;
  VictimRank last;
  auto operator<=>(const NodeCost&) const = default;
};

class VictimSelector {
 public:
  VictimSelector(ClusterState& cluster, Trial& trial, const VictimSearch& task, std::int64_t& work)
      : cluster_(cluster),
        trial_(trial),
        task_(task),
        finder_(task.flavors.finder),
        rules_(cluster, task.pending, task.demand, task.terms, task.last_serial),
        work_(work),
        start_(trial.mark()) {}
  VictimSelector(const VictimSelector&) = delete;
  VictimSelector& operator=(const VictimSelector&) = delete;
  ~VictimSelector() { trial_.RollBackTo(start_); }

  std::optional<VictimList> Find() {
    if (const MemberId queue = task_.pending.eq_class->sub_queue->queue; queue != kNone)
      work_ += 2 * std::ssize(cluster_.tree.RootOf(queue).queues);  // The search visits every queue.
    FreeQuota();
    const bool by_nodes = !Fits();
    if (by_nodes && (!ShortPairs(task_.demand).empty() || !FreeEnoughNodes())) return std::nullopt;
    const VictimList needed = PutBack(trial_, victims_, [&] { return Fits(); });
    return by_nodes ? needed : CheaperByNodes(needed).value_or(needed);
  }

 private:
  // Victims for quota are taken by their loss for each GPU, so a large one may go where a small one would do.
  std::optional<VictimList> CheaperByNodes(const VictimList& for_quota) {
    if (for_quota.empty()) return std::nullopt;
    const NodeCost cost = CostOf(for_quota);
    if (cost.loss == 0 || cost.milli_gpus <= Total{finder_.demand().cards} * task_.count * kMilli || !FreeEnoughNodes())
      return std::nullopt;
    VictimList other = PutBack(trial_, victims_, [&] { return Fits(); });
    if (other.empty()) return std::nullopt;
    const NodeCost others = CostOf(other);
    return others.worst <= cost.worst && others.loss < cost.loss ? std::optional(std::move(other)) : std::nullopt;
  }

  // The cheapest nodes may not form whole topology slices. Then more are cleared, and needless victims restored later.
  bool FreeEnoughNodes() {
    const bool in_slices = task_.flavors.fabric && !task_.flavors.fabric->topology_request.slices.empty();
    for (std::int64_t assignments = task_.count;; assignments *= 2) {
      trial_.RollBackTo(start_);
      victims_.clear();
      const bool freed_all = FreeNodes(assignments);
      if (!freed_all && assignments == task_.count) return false;
      FreeQuota();
      if (Fits()) return true;
      if (!freed_all || !in_slices) return false;
    }
  }

  bool Fits() {
    if (task_.terms == BorrowingTerms::kWithinNominal && trial_.ledger().BorrowLevel(task_.demand, 1) > 0) return false;
    const Trial::Mark mark = trial_.mark();
    const bool fits = AdmitWith(trial_, task_.flavors, task_.count, task_.domain, PlacementStrategy::kPacked);
    trial_.RollBackTo(mark);
    return fits;
  }

  [[nodiscard]] std::vector<int> ShortPairs(const Debits& demand, bool of_own_quota_too = true) const {
    std::vector<int> pairs;
    for (const Debit& debit : demand) {
      const Account& account = cluster_.tree.account(debit.account);
      const bool over_nominal = of_own_quota_too && task_.terms == BorrowingTerms::kWithinNominal &&
                                trial_.ledger().Used(debit.account) + debit.amount > account.subtree;
      if (over_nominal || trial_.Available(debit.account) < debit.amount) pairs.push_back(account.pair);
    }
    return pairs;
  }

  void Evict(const Victim& victim) {
    trial_.Evict(*victim.admitted);
    victims_.push_back(victim);
  }

  void FreeQuota() {
    Debits demand = task_.demand;
    // A GPU memory request costs at most whole cards, so free that much. Needless victims are restored later.
    if (task_.flavors.gpu_debit != kNone && finder_.demand().priced_by_card() && !Fits()) {
      demand[task_.flavors.gpu_debit].amount =
          ToQuotaUnits(kGpu, Saturate(Total{finder_.demand().cards} * task_.count * kMilli));
    }
    std::vector<int> pairs = ShortPairs(demand);
    if (pairs.empty()) return;
    std::vector<int> of_cohort = ShortPairs(demand, false);
    VictimRules::Candidates candidates(rules_, of_cohort);
    for (const AdmittedWorkload* admitted = nullptr; !pairs.empty() && (admitted = candidates.Next()) != nullptr;
         ++work_) {
      const std::vector<int>& wanted = admitted->queue == task_.pending.eq_class->sub_queue->queue ? pairs : of_cohort;
      const auto preemption_reason =
          rules_.Uses(*admitted, wanted) ? rules_.PreemptionReasonFor(*admitted, wanted) : std::nullopt;
      if (!preemption_reason) continue;
      Evict({admitted, *preemption_reason});
      pairs = ShortPairs(demand);
      of_cohort = ShortPairs(demand, false);
      if (*preemption_reason == PreemptionReason::kInQueue && !pairs.empty()) candidates.LookAgain();
    }
  }

  // The (flavor, resource) pairs whose borrowers may be evicted to free a node: GPUs, and any quota that is short. A
  // queue that borrows only a few CPUs does not lose its GPUs for that.
  [[nodiscard]] std::vector<int> NodePairs() const {
    std::vector<int> pairs = ShortPairs(task_.demand);
    for (int i = 0; i < std::ssize(task_.demand); ++i) {
      if (task_.flavors.gpu_debit == kNone || task_.flavors.gpu_debit == i)
        pairs.push_back(cluster_.tree.account(task_.demand[i].account).pair);
    }
    return pairs;
  }

  // Evicts in the trial until `assignments` pods fit, without placing them. Returns whether all fit.
  bool FreeNodes(std::int64_t assignments) {
    node_pairs_ = NodePairs();
    VictimRules::Candidates candidates(rules_, node_pairs_);
    std::set<NodeId> seen;
    std::set<std::pair<NodeCost, NodeId>> nodes;
    const auto consider = [&](NodeId node) {
      if (const auto cheapest = MayClear(node, candidates) ? CheapestOn(node) : std::nullopt)
        nodes.emplace(cheapest->first, node);
    };
    const TopologyDomain& domain = task_.domain;
    for (const NodeId node : domain.nodes) {
      if (cluster_.placer.index.Contains(finder_.reach(), node)) consider(node);
    }
    while (assignments > 0) {
      if (const auto assignment = domain.is_anywhere() ? finder_.Find() : finder_.FindAmong(domain.nodes)) {
        trial_.Place({&task_.flavors, *assignment, finder_.FootprintOf(*assignment)});
        --assignments;
        continue;
      }
      const Reach& reach = finder_.reach();
      for (const AdmittedWorkload* admitted = nullptr;
           domain.is_anywhere() && !HasSeenEnough(nodes) && (admitted = candidates.Next()) != nullptr; ++work_) {
        for (const AssignedPod* pod : admitted->pods) {
          const NodeId node = pod->footprint.node;
          if (node != kNoNode && cluster_.placer.index.Contains(reach, node) && seen.insert(node).second)
            consider(node);
        }
      }
      if (nodes.empty()) break;
      const NodeId node = nodes.extract(nodes.begin()).value().second;
      const auto cheapest = CheapestOn(node);  // Earlier evictions may have changed the cost.
      if (!cheapest) continue;
      if (!nodes.empty() && nodes.begin()->first < cheapest->first) {
        nodes.emplace(cheapest->first, node);
        continue;
      }
      for (const Victim& victim : cheapest->second) Evict(victim);
      nodes.emplace(cheapest->first, node);  // The node may have room for another pod.
    }
    trial_.RollBackTo(start_);
    for (const Victim& victim : victims_) trial_.Evict(*victim.admitted);
    return assignments == 0;
  }

  // Whether to stop collecting nodes. Candidates come in rank order, so a node is good enough if it needs one victim
  // that is no larger than the pod's request for one card.
  [[nodiscard]] bool HasSeenEnough(const std::set<std::pair<NodeCost, NodeId>>& nodes) const {
    if (nodes.empty()) return false;
    const NodeCost& best = nodes.begin()->first;
    const Share& share = finder_.demand().share;
    return nodes.size() >= kNodesCompared ||
           (best.victims == 1 && best.milli_gpus <= (share.whole() ? kMilli : share.fraction.value));
  }

  // False if pods that cannot be evicted hold too many of the node's cards.
  bool MayClear(NodeId node, const VictimRules::Candidates& candidates) {
    const NodeState& state = cluster_.placer.fleet.at(node);
    if (state.cards.empty() || state.parted != 0 || !finder_.demand().share.whole()) return true;
    CardSet kept = 0;
    for (const AssignedPod* pod : cluster_.running.On(state.node->name)) {
      ++work_;
      if (pod->leaving != 0 || candidates.MayInclude(*pod->admitted)) continue;
      for (const CardFootprint& print : pod->footprint.cards) kept |= CardBit(print.card);
      if (std::ssize(state.cards) - CardCount(kept) < finder_.demand().cards) return false;
    }
    return true;
  }

  // The cheapest victims on the node. Within a priority, tries newest, smallest and largest first.
  std::optional<std::pair<NodeCost, VictimList>> CheapestOn(NodeId node) {
    std::vector<std::pair<VictimRank, const AdmittedWorkload*>> workloads;
    for (const AssignedPod* pod : cluster_.running.On(cluster_.placer.fleet.at(node).node->name)) {
      ++work_;
      if (pod->leaving == 0 && rules_.PreemptionReasonFor(*pod->admitted, node_pairs_))
        workloads.emplace_back(rules_.RankOf(*pod->admitted), pod->admitted);
    }
    std::optional<std::pair<NodeCost, VictimList>> best;
    for (const int by_size : {0, 1, -1}) {
      std::ranges::sort(workloads, {}, [&](const auto& entry) {
        const auto& [rank, admitted] = entry;
        return std::tuple(rank.circle, rank.priority, by_size == 0 ? rank.unsaved_minutes : 0, rank.shares,
                          by_size * admitted->CountMilliGpus(), rank.key);
      });
      bool spared = false;
      auto victims = TryOn(node, workloads, spared);
      if (!victims && !spared) break;  // No other order frees more.
      if (const auto cost = victims ? std::optional(CostOf(*victims)) : std::nullopt;
          cost && (!best || *cost < best->first))
        best = {*cost, std::move(*victims)};
    }
    return best;
  }

  // Evicts in order until the pod fits. Sets `spared` if that made others ineligible, as when a queue stops borrowing.
  std::optional<VictimList> TryOn(NodeId node,
                                  const std::vector<std::pair<VictimRank, const AdmittedWorkload*>>& workloads,
                                  bool& spared) {
    const Trial::Mark mark = trial_.mark();
    std::optional<VictimList> needed;
    VictimList victims;
    for (const auto& [rank, admitted] : workloads) {
      const auto preemption_reason = rules_.PreemptionReasonFor(*admitted, node_pairs_);
      spared |= !preemption_reason && !admitted->evicted_in_trial;
      if (!preemption_reason) continue;
      trial_.Evict(*admitted);
      victims.push_back({admitted, *preemption_reason});
      if (!finder_.FitsOn(node)) continue;
      needed = PutBack(trial_, victims, [&] { return finder_.FitsOn(node); });
      break;
    }
    trial_.RollBackTo(mark);
    return needed && !needed->empty() ? needed : std::nullopt;
  }

  [[nodiscard]] NodeCost CostOf(const VictimList& victims) const {
    const VictimRank first = rules_.RankOf(*victims.front().admitted);
    NodeCost cost{
        .loss = LossOf(victims, cluster_.now), .shares = first.shares, .victims = victims.size(), .last = first};
    for (const Victim& victim : victims) {
      const VictimRank rank = rules_.RankOf(*victim.admitted);
      cost.worst = std::max(cost.worst, {rank.circle, rank.priority});
      cost.shares = std::max(cost.shares, rank.shares);
      cost.milli_gpus += victim.admitted->CountMilliGpus();
      cost.last = std::max(cost.last, rank);
    }
    return cost;
  }

  ClusterState& cluster_;
  Trial& trial_;
  const VictimSearch& task_;
  const NodeFinder& finder_;
  VictimRules rules_;
  std::int64_t& work_;
  Trial::Mark start_;
  VictimList victims_;
  std::vector<int> node_pairs_;
};

}  // namespace

std::optional<VictimList> SelectVictims(ClusterState& cluster, Trial& trial, const VictimSearch& task,
                                        std::int64_t& work) {
  return VictimSelector(cluster, trial, task, work).Find();
}

VictimList PutBack(Trial& trial, const VictimList& victims, const std::function<bool()>& fits) {
  VictimList needed;
  for (auto victim = victims.rbegin(); victim != victims.rend(); ++victim) {
    const Trial::Mark mark = trial.mark();
    trial.Restore(*victim->admitted);
    if (fits()) continue;
    trial.RollBackTo(mark);
    needed.push_back(*victim);
  }
  std::ranges::reverse(needed);
  return needed;
}

}  // namespace berth::engine

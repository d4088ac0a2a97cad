#include "engine/explanation/node_verdicts.h"

#include <algorithm>

#include "engine/admission/admission.h"
#include "engine/explanation/diagnosis.h"
#include "engine/placement/node_rules.h"

namespace berth::engine {
namespace {

std::string WhyNotOn(const NodeFinder& finder, const std::optional<PodAffinityFilter>& others, NodeId node) {
  Fleet& fleet = finder.placer().fleet;
  if (std::string why = WhyShutOut(finder.rules(), *fleet.at(node).node); !why.empty()) return why;
  for (const auto& [resource, amount] : finder.demand().resources) {
    const ResourceId id = fleet.IdOf(resource);
    if (amount > fleet.at(node).Free(id) && !fleet.at(node).devices.IsByClaims(id))
      return "having no room for its " + resource;
  }
  if (finder.UsesClaims(fleet.at(node)) && !finder.ChooseClaims(node)) return "having no devices for its claims";
  if (!finder.HasRoomOn(node)) return "having no room for its GPUs";
  return others ? std::string(others->Obstacle(node)) : "";
}

// Books quota for all of the workload's pods, or for none if they do not all fit.
bool BookQuota(Ledger& ledger, const FlavorCandidates& candidates) {
  std::vector<std::pair<const FlavorAssignment*, std::int64_t>> booked;
  for (const PodSetCandidates& pod_set : candidates.pod_sets) {
    const auto flavors = std::ranges::find_if(pod_set.flavor_assignments, [&](const FlavorAssignment& each) {
      return each.finder.TakesUnknownCards() && ledger.HasRoom(each.debits, pod_set.count);
    });
    if (flavors == pod_set.flavor_assignments.end()) {
      for (const auto& [taken, count] : booked) ledger.Book(taken->debits, -count);
      return false;
    }
    ledger.Book(flavors->debits, pod_set.count);
    booked.emplace_back(&*flavors, pod_set.count);
  }
  return true;
}

}  // namespace

std::map<std::string, std::string> JudgeNodes(ClusterState& cluster, PendingWorkload& pending) {
  const Fleet& fleet = cluster.placer.fleet;
  std::map<std::string, std::string> verdicts;
  for (const NodeState* state : fleet.nodes())
    verdicts[state->node->name] =
        pending.eq_class->route.blocked ? "the reason for which it waits" : "its queue's flavors";
  if (pending.eq_class->route.blocked) return verdicts;
  const std::vector<FlavorAssignment>& flavor_assignments =
      cluster.waiting.CandidatesOf(*pending.eq_class).pod_sets.front().flavor_assignments;
  for (auto flavors = flavor_assignments.rbegin(); flavors != flavor_assignments.rend(); ++flavors) {
    const auto others = flavors->finder.affinity_filter();
    for (auto& [name, verdict] : verdicts) {
      if (!verdict.empty()) verdict = WhyNotOn(flavors->finder, others, fleet.IdOfNode(name));
    }
  }
  return verdicts;
}

int CountRoom(ClusterState& cluster, EquivalenceClass& eq_class, int most) {
  const FlavorCandidates& candidates = cluster.waiting.CandidatesOf(eq_class);
  const QuotaViews quota_views{{&cluster.ledger}, {&cluster.settled}};
  Trial trial(cluster.placer, quota_views);
  int room = 0;
  while (room < most && Admit(trial, candidates)) ++room;
  return room;
}

std::set<std::string> FindWantingNodes(ClusterState& cluster) {
  std::set<std::string> wanting;
  std::set<MemberId> stuck;  // StrictFIFO queues whose head would still wait.
  Ledger ledger = cluster.settled;
  for (PendingWorkload* pending : cluster.waiting.InOrder()) {
    EquivalenceClass& eq_class = *pending->eq_class;
    if (eq_class.sub_queue == nullptr || stuck.contains(eq_class.sub_queue->queue)) continue;
    if (!BookQuota(ledger, cluster.waiting.CandidatesOf(eq_class))) {
      if (cluster.IsStrict(eq_class.sub_queue->queue)) stuck.insert(eq_class.sub_queue->queue);
      continue;
    }
    const auto wait = WhyWaiting(cluster, *pending);
    if (wait && (wait->reason == Reason::kCapacity || wait->reason == Reason::kNeverFits))
      wanting.insert(pending->about.id);
  }
  return wanting;
}

}  // namespace berth::engine

#include "engine/drain.h"

#include <algorithm>

namespace berth::engine {
namespace {

void Interrupt(ClusterState& cluster, Plan& plan, const AdmittedWorkload& admitted, const char* reason,
               const std::string& message, const std::string& failed_gpu = "") {
  for (AssignedPod* pod : admitted.pods) {
    if (pod->leaving != 0) continue;
    plan.evictions.push_back({pod->pod, admitted.about.id, "", reason, message, failed_gpu});
    cluster.MarkLeaving(*pod);
  }
}

void EvictIfFailing(ClusterState& cluster, Plan& plan, const Node& node, const AssignedPod& victim) {
  const AdmittedWorkload& admitted = *victim.admitted;
  std::string leaving = node.departure.empty() ? "" : fmt::format("node {} {}", node.name, node.departure);
  for (const HeldCard& held : victim.allocation.cards) {
    const auto card = std::ranges::find(node.cards, held.uuid, &Card::uuid);
    if (card == node.cards.end()) continue;
    const auto index = card - node.cards.begin();
    if (const std::string& fault = card->FaultIn(held.portion); !fault.empty())
      return Interrupt(cluster, plan, admitted, kGpuFault,
                       fmt::format("GPU {} of {} has failed: {}", index, node.name, fault),
                       NameFailure(*card, held.portion));
    if (card->draining && leaving.empty()) leaving = fmt::format("GPU {} of {} is being drained", index, node.name);
  }
  if (leaving.empty() || admitted.about.foreign) return;
  cluster.faults_due |= !admitted.BudgetsAllowEviction();
  if (admitted.BudgetsAllowEviction()) Interrupt(cluster, plan, admitted, node.lost ? kNodeLost : kNodeDrain, leaving);
}

}  // namespace

void EvictFromFailing(ClusterState& cluster, Plan& plan) {
  cluster.faults_due = false;
  for (const NodeId id : cluster.placer.fleet.nodes_with_issues()) {
    const Node& node = *cluster.placer.fleet.at(id).node;
    const auto keeps_jobs = [](const Card& card) { return card.FaultIn(kAllSlices).empty() && !card.draining; };
    if (node.departure.empty() && std::ranges::all_of(node.cards, keeps_jobs)) continue;
    for (const AssignedPod* victim : cluster.running.On(node.name)) {
      if (victim->leaving == 0) EvictIfFailing(cluster, plan, node, *victim);
    }
  }
}

void DrainQueues(ClusterState& cluster, Plan& plan) {
  cluster.drain_due = false;
  for (AssignedPod* pod : cluster.running.All()) {
    const AdmittedWorkload& admitted = *pod->admitted;
    if (pod->leaving != 0 || admitted.queue == kNone) continue;
    const ClusterQueue& queue = *cluster.tree.member(admitted.queue).queue;
    const std::string local_name = LocalQueueName(admitted.about.queue);
    const LocalQueue* local = cluster.policy.FindLocalQueue(admitted.about.ns, local_name);
    const bool whole = queue.stop == StopPolicy::kHoldAndDrain;
    if (!whole && (local == nullptr || local->stop != StopPolicy::kHoldAndDrain)) continue;
    if (!admitted.BudgetsAllowEviction()) continue;
    const char* kind = whole ? "ClusterQueue" : "LocalQueue";
    plan.evictions.push_back({pod->pod, admitted.about.id, "", fmt::format("{}Stopped", kind),
                              fmt::format("{} {} is being drained", kind, Quoted(whole ? queue.name : local_name))});
    cluster.MarkLeaving(*pod);
  }
}

}  // namespace berth::engine

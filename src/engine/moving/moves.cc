#include "engine/moving/moves.h"

#include <algorithm>

#include "engine/admission/admission.h"

namespace berth::engine {
namespace {

// How long after the pod's grace period its place is still held. The owner may have been deleted or scaled down.
constexpr Duration kReplacementDueWithin = std::chrono::minutes(2);

// Returns whether the hold has done its work.
bool HandOver(ClusterState& cluster, Move& move) {
  PendingWorkload* pending = cluster.waiting.Find(move.replacement);
  if (pending == nullptr || pending->aside || pending->eq_class->sub_queue == nullptr || pending->pods.size() != 1 ||
      cluster.WhyOverCap(*pending->eq_class))
    return false;
  const NodeId node = move.footprint.node;
  cluster.LiftHolds();
  cluster.holds.BookNominations(cluster.placer.fleet, true);
  cluster.BookMove(move, -1);
  const QuotaViews quota_views{{&cluster.settled}};
  Trial trial(cluster.placer, quota_views);
  const auto fits = [&](const FlavorAssignment& flavors) {
    return cluster.settled.HasRoom(flavors.debits, 1) && AdmitOn(trial, flavors, node);
  };
  // The place may be on cards that other moved pods are leaving.
  for (const bool vacate : {false, true}) {
    cluster.VacateTerminating(vacate);
    if (node == kNoNode ||
        std::ranges::none_of(cluster.waiting.CandidatesOf(*pending->eq_class).pod_sets.front().flavor_assignments,
                             fits))
      continue;
    cluster.AddNomination({pending, trial.Finish(), {}, cluster.running.last_serial(), cluster.changes + 1});
    return true;
  }
  cluster.nominees.push_back(move.replacement);
  return true;
}

}  // namespace

bool IsMovable(const ClusterState& cluster, const AssignedPod& pod) {
  const AdmittedWorkload& admitted = *pod.admitted;
  const Workload& about = admitted.about;
  // Nothing cuts a moved pod's grace period short.
  if (!pod.mobility || pod.leaving != 0 || admitted.pods.size() != 1 || about.foreign || about.unmanaged ||
      !cluster.settings.move_interval || about.grace > cluster.settings.reclaim_within / 2 ||
      pod.footprint.node == kNoNode || pod.allocation.over_budget)
    return false;
  const Route route = FindRoute(cluster.policy, about.ns, about.queue);
  if (route.blocked || (route.queue != nullptr ? route.queue->name : "") != pod.allocation.queue) return false;
  return (route.queue != nullptr || !cluster.policy.gpus_need_a_queue || pod.milli_gpus == 0) &&
         (cluster.limits.empty() || !cluster.limits.FindSpent(ConsumerOf(about, pod.allocation.queue)));
}

bool MayMoveNow(ClusterState& cluster, const AssignedPod& pod) {
  if (!IsMovable(cluster, pod) || !pod.admitted->BudgetsAllowEviction()) return false;
  const auto moved = cluster.moved_at.find(JobKeyOf(pod.admitted->about));
  const Time allowed =
      std::max(cluster.MinRunTimeEnds(*pod.admitted),
               moved != cluster.moved_at.end() ? moved->second + *cluster.settings.move_interval : cluster.now);
  if (allowed > cluster.now) cluster.retry_times.insert(allowed);
  return allowed <= cluster.now;
}

bool HasSibling(const std::vector<AssignedPod*>& pods, const AssignedPod& pod) {
  const Workload& about = pod.admitted->about;
  return std::ranges::any_of(pods, [&](const AssignedPod* other) {
    return other->admitted->about.title == about.title && other->admitted->about.ns == about.ns;
  });
}

const NodeFinder& FinderFor(ClusterState& cluster, const AssignedPod& pod) {
  if (pod.mobility->finder) return *pod.mobility->finder;
  Demand demand = pod.mobility->demand;
  for (const Charge& charge : pod.allocation.charges) {
    const auto flavor = cluster.policy.flavors.find(charge.flavor);
    if (flavor == cluster.policy.flavors.end()) continue;
    std::ranges::copy(SelectorOf(flavor->second.node_labels), std::back_inserter(demand.rules.selector));
    std::ranges::copy(flavor->second.tolerations, std::back_inserter(demand.rules.tolerations));
  }
  return pod.mobility->finder.emplace(cluster.placer, demand);
}

std::optional<NodeAssignment> PlaceElsewhere(ClusterState& cluster, Trial& trial, const AssignedPod& pod,
                                             const std::vector<NodeId>* nodes) {
  if (!trial.ledger().HasRoom(pod.debits, 1)) return std::nullopt;  // Its quota has been lowered.
  const auto charge = std::ranges::find(pod.allocation.charges, kGpu, &Charge::resource);
  const NanoGpu budget{charge != pod.allocation.charges.end() ? charge->amount : kSaturated};
  const NodeFinder& finder = FinderFor(cluster, pod);
  auto found = nodes != nullptr ? finder.FindAmong(*nodes, budget) : finder.Find(budget);
  if (found) trial.Place({nullptr, *found, finder.FootprintOf(*found), pod.debits});
  return found;
}

void BeginMove(ClusterState& cluster, const PlannedMove& move, const std::string& beneficiary, const std::string& why,
               Plan& plan) {
  AssignedPod& pod = *move.pod;
  const Workload& about = pod.admitted->about;
  Allocation place =
      FinderFor(cluster, pod).Allocate(*cluster.placer.fleet.at(move.destination.node).node, move.destination);
  place.queue = pod.allocation.queue;
  place.charges = pod.allocation.charges;
  const std::string where = place.node == pod.allocation.node ? "other cards of " + place.node : place.node;
  plan.evictions.push_back({pod.pod, about.id, beneficiary, kMoved, fmt::format("it is moved to {}, {}", where, why)});
  cluster.MarkLeaving(pod);
  std::erase_if(cluster.moved_at,
                [&](const auto& entry) { return entry.second + *cluster.settings.move_interval <= cluster.now; });
  cluster.moved_at[JobKeyOf(about)] = cluster.now;
  const Time expires = pod.ends_by + kReplacementDueWithin;
  cluster.wake = std::min(cluster.wake, expires);
  cluster.BookMove(cluster.holds.moves.emplace_back(JobKeyOf(about), std::move(place), expires), 1);
}

void NoteReplacement(ClusterState& cluster, const Workload& about) {
  std::list<Move>& moves = cluster.holds.moves;
  if (moves.empty() || std::ranges::count(moves, about.id, &Move::replacement) > 0) return;
  const auto move = std::ranges::find_if(moves, [&, job = JobKeyOf(about)](const Move& each) {
    return each.job == job && cluster.waiting.Find(each.replacement) == nullptr;
  });
  if (move != moves.end()) move->replacement = about.id;
}

void FollowMoves(ClusterState& cluster) {
  std::list<Move>& moves = cluster.holds.moves;
  for (Move& move : moves) {
    if (move.footprint.node != kNoNode) continue;
    cluster.BookMove(move, -1);
    cluster.BookMove(move, 1);
  }
  for (auto move = moves.begin(); move != moves.end();) {
    if (!HandOver(cluster, *move) && move->expires > cluster.now) {
      cluster.wake = std::min(cluster.wake, move++->expires);
      continue;
    }
    cluster.BookMove(*move, -1);
    move = moves.erase(move);
    cluster.NoteOpening();
  }
}

}  // namespace berth::engine

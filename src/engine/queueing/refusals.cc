#include "engine/queueing/refusals.h"

#include <algorithm>

#include "engine/preemption/reclaim_deadline.h"
#include "engine/queueing/reservations.h"

namespace berth::engine {
namespace {

constexpr size_t kMaxRefusalsKept = 32;

bool IsAtMost(const RequestSize& a, const RequestSize& b) { return std::ranges::equal(a, b, std::less_equal()); }

}  // namespace

bool MustAllWait(ClusterState& cluster, const SubQueue& sub_queue) {
  constexpr size_t kLong = 8;
  const AdmittedWorkloads& running = cluster.running;
  if (sub_queue.eq_classes.size() < kLong || sub_queue.without_cards > 0 || !running.terminating().empty() ||
      !cluster.holds.nominations.empty() || !cluster.scale_up.offers().empty() ||
      !cluster.placer.fleet.nodes_with_issues().empty())
    return false;
  if (sub_queue.queue != kNone) {
    const PreemptionPolicy& policy = cluster.tree.member(sub_queue.queue).queue->preemption;
    if (policy.within_queue != Victims::kNever || policy.reclaim != Victims::kNever) return false;
  }
  const AdmittedWorkloads::ByVictimKey& by_class =
      sub_queue.queue == kNone ? running.by_pod_priority() : running.In(kNone);
  if (!by_class.empty() && std::get<0>(by_class.begin()->first) < sub_queue.highest_rank) return false;
  cluster.LiftHolds();
  cluster.placer.index.Refresh();
  return std::ranges::all_of(cluster.placer.index.pools(),
                             [](const Pool& pool) { return pool.gpu_milli == 0 && pool.idle == 0; });
}

RefusalMemo::RefusalMemo(ClusterState& cluster) : cluster_(cluster), pass_(++cluster.passes) {
  for (const Reservation& reservation : cluster.holds.reservations)
    backfill_window_ = std::max(backfill_window_, reservation.until - cluster.now);
}

int RefusalMemo::CountReservationsPassed(const PendingWorkload& pending) const {
  const auto safe = cluster_.durations.Safe(pending.about);
  return static_cast<int>(std::ranges::count_if(cluster_.holds.reservations, [&](const Reservation& reservation) {
    return safe && cluster_.now + safe->length <= reservation.until;
  }));
}

// Looks at every node, so it is done only once enough refusals have paid for that.
void RefusalMemo::MeasureNodes() {
  constexpr std::int64_t kNodesPerRefusal = 16;
  Fleet& fleet = cluster_.placer.fleet;
  if (measured_at_ == cluster_.changes || ++noted_ * kNodesPerRefusal < fleet.id_count()) return;
  noted_ = 0;
  measured_at_ = cluster_.changes;
  cluster_.VacateTerminating(false);
  cluster_.holds.BookNominations(fleet, true);
  for (Reservation& reservation : cluster_.holds.reservations) reservation.BookNodes(fleet, true);
  least_free_cpu_ = least_free_memory_ = kSaturated;
  for (NodeId id = 0; id < fleet.id_count(); ++id) {
    if (!fleet.at(id).has_gpus) continue;
    least_free_cpu_ = std::min(least_free_cpu_, fleet.at(id).Free(kCpuId));
    least_free_memory_ = std::min(least_free_memory_, fleet.at(id).Free(kMemoryId));
  }
}

// Whether every node and the queue's own quota have room for the resource, so that less of it would not help.
bool RefusalMemo::IsPlentiful(EquivalenceClass& eq_class, const char* resource, Total least_free) const {
  const auto& [demand, count] = eq_class.request->pod_set_requests.front();
  if (Total{AmountOf(demand.resources, resource)} * count > least_free) return false;
  const auto binds = [&, pods = count](const Debit& debit) {
    const auto lacks_it = [&](const Reservation& each) {
      return each.queue != kNone && !each.later.HasRoom({debit}, pods);
    };
    return cluster_.tree.account(debit.account).resource == resource &&
           (cluster_.settled.BorrowLevel({debit}, pods) > 0 || !cluster_.settled.HasRoom({debit}, pods) ||
            !cluster_.ledger.HasRoom({debit}, pods) || std::ranges::any_of(cluster_.holds.reservations, lacks_it));
  };
  return std::ranges::none_of(
      cluster_.waiting.CandidatesOf(eq_class).pod_sets.front().flavor_assignments,
      [&](const FlavorAssignment& flavors) { return std::ranges::any_of(flavors.debits, binds); });
}

void RefusalMemo::Note(EquivalenceClass& eq_class) {
  if (eq_class.sub_queue->eq_classes.size() == 1 || cluster_.waiting.FamilyOf(eq_class) == nullptr) return;
  // A pause that only this job must keep says nothing of others.
  if (!eq_class.backoffs.empty() || cluster_.reversals.Find(eq_class.first().about.arrival) != nullptr) return;
  RequestFamily& family = *eq_class.family;
  const std::pair now(pass_, cluster_.changes);
  if (std::exchange(family.refused_in, now) != now) family.refusals.clear();
  if (family.refusals.size() == kMaxRefusalsKept) return;
  RequestSize size = eq_class.size;
  MeasureNodes();
  if (measured_at_ == cluster_.changes && cluster_.scale_up.offers().empty() && eq_class.request->WantsGpus()) {
    if (IsPlentiful(eq_class, kCpu, least_free_cpu_)) size[0] = 0;
    if (IsPlentiful(eq_class, kMemory, least_free_memory_)) size[1] = 0;
  }
  const bool may_pass = backfill_window_ > Duration(0) &&
                        (eq_class.request->limited || cluster_.durations.shortest_unlimited() <= backfill_window_);
  const int passed = may_pass ? CountReservationsPassed(eq_class.first()) : 0;
  std::erase_if(family.refusals, [&](const RequestFamily::Refusal& other) {
    return IsAtMost(size, other.size) && passed >= other.reservations_passed;
  });
  has_any_ = true;
  family.refusals.push_back({size, passed, &eq_class});
}

bool RefusalMemo::Covers(EquivalenceClass& eq_class) {
  if (!has_any_ || cluster_.waiting.FamilyOf(eq_class) == nullptr ||
      eq_class.family->refused_in != std::pair(pass_, cluster_.changes))
    return false;
  std::optional<int> passed;
  for (const auto& [size, reservations_passed, refused] : eq_class.family->refusals) {
    if (!IsAtMost(size, eq_class.size)) continue;
    const bool is_limited = refused->request->limited;
    const bool may_pass_more = is_limited || (eq_class.similarity != refused->similarity &&
                                              cluster_.durations.shortest_unlimited() <= backfill_window_);
    if (may_pass_more && backfill_window_ > Duration(0)) {
      if (!passed) passed = CountReservationsPassed(is_limited ? *eq_class.by_limit.begin()->second : eq_class.first());
      if (*passed > reservations_passed) continue;
    }
    eq_class.refused_at = cluster_.changes;
    eq_class.met_budget = refused->met_budget;
    eq_class.met_borrowers_budget = refused->met_borrowers_budget;
    eq_class.min_run_time_ends = refused->min_run_time_ends;
    eq_class.postponement = refused->postponement;
    if (refused->owed_since || eq_class.owed_since) NoteRefusal(cluster_, eq_class, refused->met_borrowers_budget);
    return true;
  }
  return false;
}

}  // namespace berth::engine

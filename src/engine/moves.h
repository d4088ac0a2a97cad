// What one decision does for a workload whose turn it is: starts it, evicts for it, or buys for it. Each move goes into
// the plan.
#pragma once

#include <functional>
#include <set>

#include "engine/plan.h"
#include "engine/preemption/search.h"

namespace berth {

enum class Outcome : std::uint8_t { kRefused, kStarted, kClaimed, kProvisioned };

class Moves {
 public:
  Moves(Cluster& cluster, Plan& plan)
      : cluster_(cluster),
        plan_(plan),
        old_runs_(cluster.running.last_serial()),
        deferrals_(std::exchange(cluster.deferrals, 0)) {}

  // What comes before anyone's turn: faulty cards, nodes and queues to be drained, and workloads whose victims were
  // told to stop.
  void FollowUp();

  Outcome Attempt(Waiter& waiter, bool may_preempt);

 private:
  Outcome StartOrEvict(Waiter& waiter, bool may_preempt);
  bool OvertakeOrders(Waiter& waiter);
  void Drain();
  void EvictFromFailing();
  void EvictIfFailing(const Node& node, const Holding& victim);
  void Interrupt(const Run& run, const char* reason, const std::string& message, const std::string& failed_gpu = "");
  void Overtake(Waiter& waiter);
  void MeetClaims();
  void StartElsewhere(Claim& claim);

  std::optional<Preemption> ReclaimFromUnderReservations(Waiter& waiter);
  bool StartNow(Waiter& waiter, const std::function<bool(Trial&)>& place);
  bool BookLeaversOn(NodeId node, int sign);
  Run& Start(Waiter& waiter, std::vector<Placement> placements);
  void Evict(Waiter& waiter, Preemption preemption);

  Cluster& cluster_;
  Plan& plan_;
  std::int64_t old_runs_;  // What this decision starts, it does not evict.
  int deferrals_;
  std::int64_t wasted_ = 0;
  Books books_;
  std::set<std::int64_t> reversed_;
};

}  // namespace berth

// What is kept for workloads that still wait.
//
// A hold has two halves. Its node assignments are booked on the fleet on top of whoever still sits there, so each card
// is held the moment it comes free. Its quota stands in a ledger of the future, and others must have room in that one
// too. Node assignments are booked only while a decision is being made, so that nobody outside the engine takes them
// for use.
#pragma once

#include <list>
#include <vector>

#include "engine/queueing/pending_queue.h"
#include "engine/trial.h"
#include "model/supply.h"

namespace berth::engine {

// For a workload whose victims are leaving, or whose nodes are coming. It holds against everyone. Its quota is in
// ClusterState::settled.
struct Nomination {
  PendingWorkload* pending = nullptr;
  std::vector<Placement> placements;
  Strings victims;                    // Their titles.
  std::int64_t last_terminating = 0;  // It waits for no pod that was told to stop later.
  std::int64_t tried_at = 0;          // The change at which it last found no room elsewhere.
  // Its node assignments among the market's arrivals. The placements of those pods have no node, and none has a flavor
  // assignment.
  std::vector<Footprint> arrivals;

  [[nodiscard]] bool awaits_nodes() const { return !arrivals.empty(); }
};

// Nodes that are yet to be bought.
struct Growth {
  const NodeGroupOffer* offer = nullptr;
  std::int64_t count = 0;
};

// For a workload that has waited too long. See Binds() in reservations.h for whom it holds against.
struct Reservation {
  PendingWorkload* pending = nullptr;
  MemberId queue = kNone;
  bool borrows = false;
  // None while it is quota that the workload waits for: cards would stand idle for nothing.
  std::vector<Footprint> assignments;
  // Quota as it will be when the workload has started, and the sorted serials of the workloads that have ended by then.
  Ledger later;
  std::vector<std::int64_t> gone;
  Time until;     // It cannot be expected to start before this, so whatever ends by then does not delay it.
  Time stale_at;  // When to plan it anew.
  bool booked = false;
  std::vector<bool> outweighed;  // By number, the sub-queues that it has bound since they were owed no more.
  Growth growth;                 // It holds while the node assignments are booked.

  [[nodiscard]] QuotaView book() { return {&later, &gone}; }
  void BookNodes(Fleet& fleet, bool book) {
    if (std::exchange(booked, book) == book) return;
    for (const Footprint& assignment : assignments) fleet.Book(assignment, book ? 1 : -1);
  }
};

struct Holds {
  std::list<Nomination> nominations;
  std::list<Reservation> reservations;
  Time review_at = kFarFuture;  // When the reservations are next to be looked over.
  bool nominations_booked = false;

  void BookNominations(Fleet& fleet, bool book) {
    if (std::exchange(nominations_booked, book) == book) return;
    for (const Nomination& nomination : nominations) {
      for (const Placement& placement : nomination.placements) fleet.Book(placement.footprint, book ? 1 : -1);
    }
  }
};

}  // namespace berth::engine

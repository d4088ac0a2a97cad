// Holds: nodes, cards and quota set aside for a pending workload, by a nomination, a reservation or a move.
//
// A hold's cards are booked on the fleet even while other pods still use them, so no other workload gets them when they
// come free. Its quota is booked in a ledger of future use, in which other workloads must fit too. The cards are booked
// only during a decision, so code outside the engine never sees them as in use.
#pragma once

#include <list>
#include <vector>

#include "engine/queueing/pending_queue.h"
#include "engine/trial.h"
#include "model/supply.h"

namespace berth::engine {

// A hold for a workload that waits for its victims to terminate or for ordered nodes to join. It blocks all other
// workloads. Its quota is booked in ClusterState::settled.
struct Nomination {
  PendingWorkload* pending = nullptr;
  std::vector<Placement> placements;
  Strings victims;                    // Display names of the preempted workloads.
  std::int64_t last_terminating = 0;  // Serial of the last terminating pod that the workload may wait for.
  std::int64_t tried_at = 0;          // ClusterState::changes when the workload last found no room elsewhere.
  // What its pods take of nodes that are ordered but have not joined (ScaleUpState::arrivals()). Those pods' entries in
  // `placements` have no node, and no entry has a flavor assignment.
  std::vector<Footprint> arrivals;

  [[nodiscard]] bool awaits_nodes() const { return !arrivals.empty(); }
};

// The new place of a pod that is being moved, held until its replacement is submitted. Its quota is booked in
// ClusterState::settled.
struct Move {
  std::string job;  // See JobKeyOf().
  Allocation allocation;
  Time expires;
  std::string replacement;  // The id of a pending workload of the job, once there is one.
  // These two follow from `allocation`. They are empty from a change of nodes or queues until the next decision.
  Footprint footprint;
  Debits debits;
};

// Names a workload's job, whose next pod may have another name.
inline std::string JobKeyOf(const Workload& about) { return about.ns + "/" + about.title; }

// Nodes that are yet to be bought.
struct Growth {
  const NodeGroupOffer* offer = nullptr;
  std::int64_t count = 0;
};

// A hold for a workload that has waited too long. Blocks() in reservations.h says which workloads it blocks.
struct Reservation {
  PendingWorkload* pending = nullptr;
  MemberId queue = kNone;
  bool borrows = false;
  // The nodes and cards reserved. Empty while the workload waits for quota, so that no cards are kept idle for it.
  std::vector<Footprint> assignments;
  std::vector<Footprint> destinations;  // Free places to which the pods in its way could be moved.
  // Quota as it will be when the workload has started, and the sorted serials of the workloads that have ended by then.
  Ledger later;
  std::vector<std::int64_t> gone;
  Time until;     // The workload's earliest expected start. Jobs that end by then do not delay it.
  Time stale_at;  // When to recompute the reservation.
  bool booked = false;
  std::pair<std::int64_t, std::uint64_t> judged_at{-1, 0};  // ClusterState::changes and the checksum of `settled`.
  bool would_borrow = false;                                // As of `judged_at`; see ReserverBorrows().
  std::vector<bool> blocked_sub_queues;  // By SubQueue::number: blocked by this reservation at some time.
  Growth growth;                         // Nodes yet to be bought for it. Reserved only while `booked`.

  [[nodiscard]] QuotaView quota_view() { return {&later, &gone}; }
  void BookNodes(Fleet& fleet, bool book) {
    if (std::exchange(booked, book) == book) return;
    for (const Footprint& assignment : assignments) fleet.Book(assignment, book ? 1 : -1);
    for (const Footprint& destination : destinations) fleet.Book(destination, book ? 1 : -1);
  }
};

struct Holds {
  std::list<Nomination> nominations;
  std::list<Reservation> reservations;
  std::list<Move> moves;        // Booked together with the nominations.
  Time review_at = kFarFuture;  // When ReviewReservations() is next due.
  bool nominations_booked = false;
  bool is_overtaking = false;  // Some nominations are unbooked for a search, so fair shares are not the real ones.

  void BookNominations(Fleet& fleet, bool book) {
    if (std::exchange(nominations_booked, book) == book) return;
    for (const Move& move : moves) fleet.Book(move.footprint, book ? 1 : -1);
    for (const Nomination& nomination : nominations) {
      for (const Placement& placement : nomination.placements) fleet.Book(placement.footprint, book ? 1 : -1);
    }
  }
};

}  // namespace berth::engine

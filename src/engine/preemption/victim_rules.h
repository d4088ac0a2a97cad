// Which running workloads a pending one may preempt under its queue's policy, and in which order.
#pragma once

#include <array>
#include <optional>
#include <queue>
#include <string>
#include <vector>

#include "engine/cluster_state.h"

namespace berth::engine {

enum class PreemptionReason : std::uint8_t {
  kPriorityClass,
  kInQueue,
  kReclaim,
  kReclaimWhileBorrowing,
  kFairSharing,
  kGuest
};
// Whether the victim is a borrower or a guest, which has no right to its place.
inline bool TakesBack(PreemptionReason reason) {
  return reason == PreemptionReason::kReclaim || reason == PreemptionReason::kGuest;
}
// Kueue's name for the reason.
std::string_view NameOf(PreemptionReason preemption_reason);
std::string DescribeEviction(const QuotaTree& tree, const PendingWorkload& beneficiary, const std::string& title,
                             PreemptionReason preemption_reason);

// The rule under which a pending workload may preempt in other queues of its cohort.
enum class BorrowingTerms : std::uint8_t {
  kMayBorrow,      // Victims borrow quota that the preemptor's subtree owns, or borrowWithinCohort allows them.
  kFinalShare,     // Fair sharing: the preemptor's share is at most the victim's share after the eviction.
  kInitialShare,   // Fair sharing: the preemptor's share is below the victim's share before the eviction.
  kNoEvening,      // Fair sharing: victims borrow quota that the preemptor's subtree owns, whatever the shares.
  kWithinNominal,  // Any borrower may be a victim, if the preemptor ends up within its nominal quota.
};

// Negated fair shares along a queue's cohort path, from below the root. The last is the queue's own, at any depth.
using NegatedShares = std::array<double, 4>;

// Eviction order, lowest first: workloads without a queue, then other queues', then the preemptor's queue's; then the
// lower priority; then the one that has less unsaved time; then the higher fair share, level by
// level; then VictimKey. Under fair sharing, the preemptor's queue ranks like any other.
struct VictimRank {
  int circle = 0;
  // Under fair sharing, how far it is above its own queue's lowest, so that no team gains by raising all of its own.
  std::int64_t priority = 0;
  std::int64_t unsaved_minutes = 0;
  NegatedShares shares{};
  VictimKey key;
  auto operator<=>(const VictimRank&) const = default;
};

// Judges victims for one pending workload. Reads ClusterState::settled on each call, so it sees a trial's evictions.
class VictimRules {
 public:
  // `demand` is the total quota that the pods need, and must outlive this object. Workloads with a serial above
  // `last_serial` are never victims.
  VictimRules(ClusterState& cluster, const PendingWorkload& pending, const Debits& demand, BorrowingTerms terms,
              std::int64_t last_serial);

  // Why `admitted` may be evicted, or nothing. `pairs` are the (flavor, resource) pairs that the pending workload
  // lacks. A victim in another queue must use one of them that its queue borrows.
  [[nodiscard]] std::optional<PreemptionReason> PreemptionReasonFor(const AdmittedWorkload& admitted,
                                                                    const std::vector<int>& pairs) const;
  [[nodiscard]] VictimRank RankOf(const AdmittedWorkload& admitted) const;
  [[nodiscard]] bool Uses(const AdmittedWorkload& admitted, const std::vector<int>& pairs) const;

  // Iterates by rank over the workloads that may pass PreemptionReasonFor(). Stops at the first one with a serial above
  // `last_serial`, which the next decision may evict.
  class Candidates {
   public:
    // `pairs` must outlive this object, and may shrink during the iteration.
    Candidates(const VictimRules& rules, const std::vector<int>& pairs);
    const AdmittedWorkload* Next();
    // Call when the preemptor's fair share has fallen, which may make more queues eligible.
    void LookAgain();
    // A cheap check: false only for a workload that Next() could never have returned.
    [[nodiscard]] bool MayInclude(const AdmittedWorkload& admitted) const;

   private:
    struct Source {
      VictimRank rank;
      AdmittedWorkloads::ByVictimKey::const_iterator next;
      AdmittedWorkloads::ByVictimKey::const_iterator end;
      bool operator<(const Source& other) const { return rank > other.rank; }
    };
    void Add(AdmittedWorkloads::ByVictimKey::const_iterator next, AdmittedWorkloads::ByVictimKey::const_iterator end);

    const VictimRules& rules_;
    const std::vector<int>& pairs_;
    std::vector<bool> open_queues_;  // Indexed by MemberId.
    std::priority_queue<Source> sources_;
  };

 private:
  // Whether `admitted` may be a victim. If not, no later workload in its queue's victim order is one either.
  [[nodiscard]] bool IsWorthALook(const AdmittedWorkload& admitted, const std::vector<int>& pairs) const;
  [[nodiscard]] bool BorrowsUpTo(AccountId account, size_t fork) const;
  [[nodiscard]] std::optional<PreemptionReason> PreemptionReasonInCohort(const AdmittedWorkload& admitted,
                                                                         const std::vector<int>& pairs) const;
  // The highest priority that the queue would have to give up, if it alone made room.
  [[nodiscard]] std::int64_t BasePriorityOf(MemberId queue) const;
  [[nodiscard]] bool OwnsDemand(size_t fork) const;
  // The fair share, with `demand_` added, of the cohort or queue at index `fork` of the pending workload's queue path.
  [[nodiscard]] double OwnShare(size_t fork) const;

  ClusterState& cluster_;
  const PendingWorkload& pending_;
  MemberId queue_;
  BorrowingTerms terms_;
  std::int64_t last_serial_;
  PreemptionPolicy policy_;
  int borrow_level_ = 0;
  const Debits& demand_;
  bool fair_ = false;
  mutable std::map<MemberId, std::int64_t> base_priorities_;
};

}  // namespace berth::engine

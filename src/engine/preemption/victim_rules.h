// Whom a waiting workload may evict, by its queue's policy, and in which order.
#pragma once

#include <array>
#include <optional>
#include <queue>
#include <string>
#include <vector>

#include "engine/cluster_state.h"

namespace berth::engine {

enum class PreemptionReason : std::uint8_t { kPriorityClass, kInQueue, kReclaim, kReclaimWhileBorrowing, kFairSharing };
// Kueue's names.
std::string_view NameOf(PreemptionReason preemption_reason);
std::string DescribeEviction(const QuotaTree& tree, const PendingWorkload& beneficiary, const std::string& title,
                             PreemptionReason preemption_reason);

// On which terms it takes from other queues of its cohort.
enum class BorrowingTerms : std::uint8_t {
  kMayBorrow,      // From those that borrow what its side of the tree owns, or that pass borrowWithinCohort.
  kFinalShare,     // Under fair sharing: if its share stays at or under the victim's share afterwards,
  kInitialShare,   // or under the victim's share before.
  kWithinNominal,  // From any borrower, provided that it ends up within its own quota.
};

// Along a queue's path, from below the root. The last is the queue's own, however deep that is.
using NegatedShares = std::array<double, 4>;

// Lower goes first: workloads without a queue, then other queues', then its own; the higher share, level by level; then
// VictimKey. Under fair sharing, its own queue goes by its share like the others.
struct VictimRank {
  int circle = 0;
  NegatedShares shares{};
  VictimKey key;
  auto operator<=>(const VictimRank&) const = default;
};

// It reads ClusterState::settled as it stands at each call, so it follows a trial's evictions.
class VictimRules {
 public:
  // `demand` is what the pods would be charged together, and must outlive it. Runs with a serial above `last_serial`
  // are spared.
  VictimRules(ClusterState& cluster, const PendingWorkload& pending, const Debits& demand, BorrowingTerms terms,
              std::int64_t last_serial);

  // `pairs` are those that the pending workload is short of. Another queue must be borrowing one of them, which the
  // workload uses.
  [[nodiscard]] std::optional<PreemptionReason> PreemptionReasonFor(const AdmittedWorkload& admitted,
                                                                    const std::vector<int>& pairs) const;
  [[nodiscard]] VictimRank RankOf(const AdmittedWorkload& admitted) const;
  [[nodiscard]] bool Uses(const AdmittedWorkload& admitted, const std::vector<int>& pairs) const;

  // The workloads that may pass PreemptionReasonFor(), by rank. They end at one that is spared, which the next decision
  // may take.
  class Candidates {
   public:
    // `pairs` must outlive it, and may shrink meanwhile.
    Candidates(const VictimRules& rules, const std::vector<int>& pairs);
    const AdmittedWorkload* Next();
    // For when its own share has fallen, which may open other queues to it.
    void LookAgain();
    // Quick, and false only for a workload that Next() could never have given.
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
    std::vector<bool> open_queues_;  // By member.
    std::priority_queue<Source> sources_;
  };

 private:
  // False for all workloads that follow it in its queue, too.
  [[nodiscard]] bool IsWorthALook(const AdmittedWorkload& admitted, const std::vector<int>& pairs) const;
  [[nodiscard]] bool BorrowsUpTo(AccountId account, size_t fork) const;
  [[nodiscard]] std::optional<PreemptionReason> PreemptionReasonInCohort(const AdmittedWorkload& admitted,
                                                                         const std::vector<int>& pairs) const;
  [[nodiscard]] bool OwnsDemand(size_t fork) const;
  // Of its side of the fork, with the demand.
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
};

}  // namespace berth::engine

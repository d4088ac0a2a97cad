// The quota in use, by account: the sum of the debits of live allocations.
#pragma once

#include <vector>

#include "engine/quota/tree.h"
#include "model/workload.h"

namespace berth::engine {

struct Debit {
  AccountId account = kNone;  // Always a ClusterQueue's account, not a cohort's.
  std::int64_t amount = 0;
};
using Debits = std::vector<Debit>;

// Leaves out charges for a (flavor, resource) pair that the queue no longer lists.
Debits DebitsOf(const QuotaTree& tree, const Allocation& allocation);

class Ledger {
 public:
  Ledger() = default;
  // Starts with no quota in use. The tree must outlive the ledger.
  explicit Ledger(const QuotaTree& tree)
      : tree_(&tree), used_(tree.accounts().size()), shares_(tree.members().size()) {}

  void Book(const Debits& debits, std::int64_t times);

  // A cohort's use is only what its members use beyond the quota that they do not lend.
  [[nodiscard]] Total Used(AccountId account) const { return used_[account]; }
  // Negative where quota was lowered under running pods.
  [[nodiscard]] Total Available(AccountId account) const;
  [[nodiscard]] bool Borrows(AccountId account) const { return used_[account] > tree_->account(account).subtree; }
  [[nodiscard]] bool HasRoom(const Debits& debits, std::int64_t times) const;
  // The height of the lowest subtree whose own quota has room for the debits: 0 if the queue need not borrow.
  [[nodiscard]] int BorrowLevel(const Debits& debits, std::int64_t times) const;
  // The member's fair share: the largest fraction that it borrows of any cohort resource, divided by its weight.
  [[nodiscard]] double Share(MemberId member) const;
  // The same whenever the same quota is in use, so that results can be cached across trials.
  [[nodiscard]] std::uint64_t checksum() const { return checksum_; }

 private:
  [[nodiscard]] double WorkOutShare(MemberId member) const;
  // How much the parent cohort's use changes when the account uses `amount` more.
  [[nodiscard]] Total PassedUp(AccountId account, Total amount) const;

  const QuotaTree* tree_ = nullptr;
  std::vector<Total> used_;
  std::uint64_t checksum_ = 1;
  mutable std::vector<std::pair<std::uint64_t, double>> shares_;  // By member, each with its checksum.
};

}  // namespace berth::engine

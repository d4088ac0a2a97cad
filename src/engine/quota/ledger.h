// The quota in use, by account: the sum of the debits of live allocations.
#pragma once

#include <vector>

#include "engine/quota/tree.h"
#include "model/workload.h"

namespace berth::engine {

struct Debit {
  AccountId account = kNone;  // Of a ClusterQueue.
  std::int64_t amount = 0;
};
using Debits = std::vector<Debit>;

// Charges for a pair that the queue no longer lists are left out.
Debits DebitsOf(const QuotaTree& tree, const Allocation& allocation);

class Ledger {
 public:
  Ledger() = default;
  // With nothing in use. The tree must outlive it.
  explicit Ledger(const QuotaTree& tree) : tree_(&tree), used_(tree.accounts().size()) {}

  void Book(const Debits& debits, std::int64_t times);

  // For a cohort, only what its members use beyond what they keep for themselves.
  [[nodiscard]] Total Used(AccountId account) const { return used_[account]; }
  // Negative where quota was lowered under running pods.
  [[nodiscard]] Total Available(AccountId account) const;
  [[nodiscard]] bool Borrows(AccountId account) const { return used_[account] > tree_->account(account).subtree; }
  [[nodiscard]] bool HasRoom(const Debits& debits, std::int64_t times) const;
  // The height of the lowest subtree whose own quota would hold these too: 0 if the queue need not borrow.
  [[nodiscard]] int BorrowLevel(const Debits& debits, std::int64_t times) const;
  // The largest part of any resource of its cohort that the member borrows, over its weight.
  [[nodiscard]] double Share(MemberId member) const;

 private:
  // What the account's cohort sees of `amount` more.
  [[nodiscard]] Total PassedUp(AccountId account, Total amount) const;

  const QuotaTree* tree_ = nullptr;
  std::vector<Total> used_;
};

}  // namespace berth::engine

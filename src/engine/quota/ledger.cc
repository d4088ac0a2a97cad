#include "engine/quota/ledger.h"

#include <algorithm>

#include "engine/lookup.h"

namespace berth::engine {

Debits DebitsOf(const QuotaTree& tree, const Allocation& allocation) {
  Debits debits;
  const MemberId queue = tree.FindQueue(allocation.queue);
  for (const Charge& charge : allocation.charges) {
    const AccountId account = tree.FindAccount(queue, charge.flavor, charge.resource);
    if (account != kNone) debits.push_back({account, charge.amount});
  }
  return debits;
}

Total Ledger::PassedUp(AccountId account, Total amount) const {
  const Total over = used_[account] - tree_->account(account).kept;
  return std::max<Total>(over + amount, 0) - std::max<Total>(over, 0);
}

void Ledger::Book(const Debits& debits, std::int64_t times) {
  for (const Debit& debit : debits) {
    Total amount = Total{debit.amount} * times;
    checksum_ += (Mix(1, debit.account) | 1) * static_cast<std::uint64_t>(amount);
    for (AccountId id = debit.account; id != kNone && amount != 0; id = tree_->account(id).parent)
      used_[id] += std::exchange(amount, PassedUp(id, amount));
  }
}

Total Ledger::Available(AccountId account) const {
  const Account& limits = tree_->account(account);
  const Total used = used_[account];
  if (limits.parent == kNone) return limits.subtree - used;
  const Total cap = limits.subtree - std::max(limits.kept, used) + limits.borrowing_limit;
  return std::max<Total>(limits.kept - used, 0) + std::min(Available(limits.parent), cap);
}

bool Ledger::HasRoom(const Debits& debits, std::int64_t times) const {
  return std::ranges::all_of(debits, [&](const Debit& debit) {
    return debit.amount == 0 || Total{debit.amount} * times <= Available(debit.account);
  });
}

int Ledger::BorrowLevel(const Debits& debits, std::int64_t times) const {
  int level = 0;
  for (const Debit& debit : debits) {
    AccountId id = debit.account;
    for (Total amount = Total{debit.amount} * times;
         tree_->account(id).parent != kNone && used_[id] + amount > tree_->account(id).subtree;
         id = tree_->account(id).parent) {
      amount = PassedUp(id, amount);
    }
    level = std::max(level, tree_->member(tree_->account(id).member).height);
  }
  return level;
}

double Ledger::Share(MemberId member) const {
  auto& [checksum, share] = shares_[member];
  if (std::exchange(checksum, checksum_) != checksum_) share = WorkOutShare(member);
  return share;
}

double Ledger::WorkOutShare(MemberId member) const {
  const Member& sharer = tree_->member(member);
  // A member of weight 0 ranks after all others, and among other such members by what it borrows.
  const double weight = sharer.weight_milli == 0 ? 0x1p-120 : static_cast<double>(sharer.weight_milli);
  double largest = 0;
  for (const Holdings& holdings : sharer.resources) {
    Total borrowed = 0;
    for (const AccountId id : holdings.accounts) borrowed += std::max<Total>(used_[id] - tree_->account(id).subtree, 0);
    if (borrowed == 0 || holdings.lendable <= 0) continue;

    // One division, so that shares that are equal compare equal.
    largest = std::max(
        largest, static_cast<double>(Saturate(borrowed)) / (static_cast<double>(Saturate(holdings.lendable)) * weight));
  }
  return largest * kMilli;
}

}  // namespace berth::engine

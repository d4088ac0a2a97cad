// The ClusterQueues and cohorts of one Policy as a forest, with Kueue's quota arithmetic worked out. Each member has
// an account for every (flavor, resource) pair that it, or a member below it, lists. Amounts are in quota units.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "model/queue.h"

namespace berth::engine {

using MemberId = int;
using AccountId = int;
inline constexpr int kNone = -1;

struct Account {
  MemberId member = kNone;
  AccountId parent = kNone;
  int pair = 0;  // The same for all accounts of one flavor and resource.
  std::string flavor;
  std::string resource;

  Total nominal = 0;
  Total borrowing_limit = kSaturated;
  Total lending_limit = kSaturated;
  Total subtree = 0;  // Nominal quota plus what the member's children lend.
  Total kept = 0;     // The part of `subtree` that the member does not lend.
  Total ceiling = 0;  // The most that the member could use if nobody else used any.
};

// A member's accounts of one resource, over all flavors.
struct Holdings {
  std::vector<AccountId> accounts;
  Total lendable = 0;  // The parent cohort's total of the resource.
};

struct Member {
  std::string name;
  const ClusterQueue* queue = nullptr;  // Null for a cohort.
  std::vector<MemberId> path;           // Ids from the root cohort down to this member.
  int height = 0;                       // 0 for a queue.
  std::int64_t weight_milli = kMilli;
  std::vector<Holdings> resources;

  // Set only on a root: whether its tree uses fair sharing, and the tree's ClusterQueues.
  bool fair = false;
  std::vector<MemberId> queues;

  [[nodiscard]] MemberId root() const { return path.front(); }
};

class QuotaTree {
 public:
  QuotaTree() = default;
  // The policy must outlive the tree unchanged. A queue that is stopped or inactive lends nothing.
  explicit QuotaTree(const Policy& policy);

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  [[nodiscard]] const std::vector<Account>& accounts() const { return accounts_; }
  [[nodiscard]] const Member& member(MemberId id) const { return members_[id]; }
  [[nodiscard]] const Account& account(AccountId id) const { return accounts_[id]; }
  [[nodiscard]] const Member& RootOf(MemberId id) const { return members_[members_[id].root()]; }

  // Both return kNone if there is no such queue or account.
  [[nodiscard]] MemberId FindQueue(const std::string& name) const;
  [[nodiscard]] AccountId FindAccount(MemberId member, const std::string& flavor, const std::string& resource) const;

  // The first index at which the paths of two queues of one tree differ.
  [[nodiscard]] size_t Fork(MemberId a, MemberId b) const;

 private:
  MemberId AddMember(const Policy& policy, const std::string& name, const Membership& membership);
  MemberId AddCohort(const Policy& policy, const std::string& name);
  void AddQuotas(MemberId member, const std::vector<ResourceGroup>& groups, bool lends);
  AccountId Open(MemberId member, const std::string& flavor, const std::string& resource);
  void WorkOutLimits();
  void GatherHoldings();

  std::vector<Member> members_;
  std::vector<Account> accounts_;  // A parent comes before its children.
  std::map<std::string, MemberId> queue_ids_;
  std::map<std::string, MemberId> cohort_ids_;
  std::map<std::tuple<MemberId, std::string, std::string>, AccountId, std::less<>> account_ids_;
  std::map<std::pair<std::string, std::string>, int> pairs_;
};

}  // namespace berth::engine

#include "engine/quota/tree.h"

#include <algorithm>

namespace berth::engine {
namespace {

Total LimitOf(const Resources& limits, const std::string& resource) {
  const auto found = limits.find(resource);
  return found == limits.end() ? kSaturated : ToQuotaUnits(resource, found->second);
}

}  // namespace

QuotaTree::QuotaTree(const Policy& policy) {
  for (const auto& [name, queue] : policy.cluster_queues) {
    const bool joins = policy.WhyBroken(queue.membership.parent).empty();
    const MemberId id = queue_ids_[name] = AddMember(policy, name, joins ? queue.membership : Membership{});
    members_[id].queue = &queue;
    members_[members_[id].root()].queues.push_back(id);
    AddQuotas(id, queue.groups, queue.stop == StopPolicy::kNone && policy.WhyInactive(queue).empty());
  }
  // A cohort without queues of its own still lends its quota.
  for (const auto& [name, cohort] : policy.cohorts) {
    if (policy.WhyBroken(name).empty()) AddCohort(policy, name);
  }
  WorkOutLimits();
  GatherHoldings();
}

MemberId QuotaTree::AddMember(const Policy& policy, const std::string& name, const Membership& membership) {
  Member member{.name = name, .weight_milli = membership.weight_milli.value_or(kMilli)};
  if (!membership.parent.empty()) {
    const MemberId parent = AddCohort(policy, membership.parent);
    member.path = members_[parent].path;
  }
  const auto id = static_cast<MemberId>(members_.size());
  member.path.push_back(id);
  members_.push_back(member);
  int height = 0;
  for (auto above = member.path.rbegin(); above != member.path.rend(); ++above, ++height)
    members_[*above].height = std::max(members_[*above].height, height);
  members_[member.root()].fair |= membership.weight_milli.has_value();
  return id;
}

MemberId QuotaTree::AddCohort(const Policy& policy, const std::string& name) {
  if (const auto known = cohort_ids_.find(name); known != cohort_ids_.end()) return known->second;
  const auto stated = policy.cohorts.find(name);
  const Cohort cohort = stated == policy.cohorts.end() ? Cohort{} : stated->second;
  const MemberId id = cohort_ids_[name] = AddMember(policy, name, cohort.membership);
  AddQuotas(id, cohort.groups, true);
  return id;
}

void QuotaTree::AddQuotas(MemberId member, const std::vector<ResourceGroup>& groups, bool lends) {
  for (const ResourceGroup& group : groups) {
    for (const FlavorQuota& quota : group.flavors) {
      for (const std::string& resource : group.covered) {
        const AccountId id = Open(member, quota.flavor, resource);
        Account& account = accounts_[id];
        account.nominal = ToQuotaUnits(resource, AmountOf(quota.nominal, resource));
        account.borrowing_limit = LimitOf(quota.borrowing_limit, resource);
        account.lending_limit = lends ? LimitOf(quota.lending_limit, resource) : 0;
      }
    }
  }
}

AccountId QuotaTree::Open(MemberId member, const std::string& flavor, const std::string& resource) {
  AccountId parent = kNone;
  for (const MemberId step : members_[member].path) {
    const auto [entry, is_new] = account_ids_.try_emplace({step, flavor, resource}, accounts_.size());
    const int pair = pairs_.try_emplace({flavor, resource}, pairs_.size()).first->second;
    if (is_new) accounts_.push_back({step, parent, pair, flavor, resource});
    parent = entry->second;
  }
  return parent;
}

void QuotaTree::WorkOutLimits() {
  for (auto account = accounts_.rbegin(); account != accounts_.rend(); ++account) {
    account->subtree += account->nominal;
    account->kept = std::max<Total>(account->subtree - account->lending_limit, 0);
    if (account->parent != kNone) accounts_[account->parent].subtree += account->subtree - account->kept;
  }
  for (Account& account : accounts_) {
    account.ceiling = account.parent == kNone ? account.subtree
                                              : std::min(account.kept + accounts_[account.parent].ceiling,
                                                         account.subtree + account.borrowing_limit);
  }
}

void QuotaTree::GatherHoldings() {
  std::map<std::pair<MemberId, std::string>, Total> ceilings;
  std::map<std::pair<MemberId, std::string>, Holdings> holdings;
  for (AccountId id = 0; id < std::ssize(accounts_); ++id) {
    const Account& account = accounts_[id];
    ceilings[{account.member, account.resource}] += account.ceiling;
    holdings[{account.member, account.resource}].accounts.push_back(id);
  }
  for (auto& [key, held] : holdings) {
    const AccountId parent = accounts_[held.accounts.front()].parent;
    if (parent != kNone) held.lendable = ceilings.at({accounts_[parent].member, key.second});
    members_[key.first].resources.push_back(std::move(held));
  }
}

MemberId QuotaTree::FindQueue(const std::string& name) const {
  const auto found = queue_ids_.find(name);
  return found == queue_ids_.end() ? kNone : found->second;
}

AccountId QuotaTree::FindAccount(MemberId member, const std::string& flavor, const std::string& resource) const {
  const auto found = account_ids_.find(std::tie(member, flavor, resource));
  return found == account_ids_.end() ? kNone : found->second;
}

size_t QuotaTree::Fork(MemberId a, MemberId b) const {
  return std::ranges::mismatch(members_[a].path, members_[b].path).in1 - members_[a].path.begin();
}

}  // namespace berth::engine

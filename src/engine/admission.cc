#include "engine/admission.h"

#include <algorithm>

#include "engine/placement/seat.h"

namespace berth {
namespace {

// Bounds the search through the flavors of many resource groups, whose combinations multiply.
constexpr int kMostFlavorTries = 4096;

// What quota is charged for one pod. The cost of a share of memory is known only with its card, and counts as 0.
std::int64_t LeastCharge(const Demand& demand, const std::string& resource) {
  if (resource != kGpu) return AmountOf(demand.resources, resource);
  return demand.share.memory.value > 0 ? 0 : Saturate(Total{demand.cards} * demand.share.ChargeOn({}).value);
}

class BatchAdmission {
 public:
  BatchAdmission(Trial& trial, const Policy& policy, const ClusterQueue* queue, const Batch& batch, Refusals* refusals)
      : trial_(trial), policy_(policy), queue_(queue), batch_(batch), refusals_(refusals) {}

  bool Run() {
    if (queue_ != nullptr) {
      if (!CoversEveryGpu()) return false;
      for (const ResourceGroup& group : queue_->groups) {
        if (Uses(batch_.demand, group)) groups_.push_back(&group);
      }
    }
    return ChooseFlavors(batch_.demand.rules);
  }

 private:
  // Other resources that a queue leaves out are unlimited.
  bool CoversEveryGpu() {
    Strings asked = KeysOf(batch_.demand.resources);
    if (batch_.demand.cards > 0) asked.emplace_back(kGpu);
    const auto uncovered = std::ranges::find_if(asked, [&](const std::string& resource) {
      const auto covers = [&](const ResourceGroup& group) { return Contains(group.covered, resource); };
      return IsGpuResource(resource) && std::ranges::none_of(queue_->groups, covers);
    });
    if (uncovered != asked.end() && refusals_ != nullptr) refusals_->quota.push_back({"", *uncovered});
    return uncovered == asked.end();
  }

  // Takes a flavor for the next group, in list order, and goes on to the next flavor if the pods find no seats.
  bool ChooseFlavors(const NodeRules& rules) {
    if (chosen_.size() == groups_.size()) return SeatAll(rules);
    const ResourceGroup& group = *groups_[chosen_.size()];
    for (const FlavorQuota& quota : group.flavors) {
      if (++tries_ > kMostFlavorTries) return false;
      const Flavor& flavor = policy_.flavors.at(quota.flavor);
      NodeRules narrowed = rules;
      std::ranges::copy(SelectorOf(flavor.node_labels), std::back_inserter(narrowed.selector));
      std::ranges::copy(flavor.tolerations, std::back_inserter(narrowed.tolerations));
      if (!ToleratesFlavor(narrowed, flavor, quota.flavor) || !HasRoom(group, quota)) continue;
      chosen_.push_back(&quota);
      if (ChooseFlavors(narrowed)) return true;
      chosen_.pop_back();
    }
    return false;
  }

  bool ToleratesFlavor(const NodeRules& rules, const Flavor& flavor, const std::string& name) {
    const auto taint = std::ranges::find_if(
        flavor.node_taints, [&](const Taint& each) { return each.forbids() && !Tolerates(rules.tolerations, each); });
    if (taint != flavor.node_taints.end() && refusals_ != nullptr) {
      refusals_->taints.push_back(
          fmt::format("it does not tolerate the taint {} of flavor {}", Describe(*taint), Quoted(name)));
    }
    return taint == flavor.node_taints.end();
  }

  [[nodiscard]] QuotaShortage Balance(const FlavorQuota& quota, const std::string& resource, Total needed) const {
    return {quota.flavor, resource, Saturate(needed), ToQuotaUnits(resource, AmountOf(quota.nominal, resource)),
            trial_.ledger().Used(queue_->name, quota.flavor, resource)};
  }

  bool HasRoom(const ResourceGroup& group, const FlavorQuota& quota) {
    return std::ranges::all_of(group.covered, [&](const std::string& resource) {
      const auto balance = Balance(quota, resource, Total{LeastCharge(batch_.demand, resource)} * batch_.count);
      const bool fits = balance.needed == 0 || balance.needed <= balance.nominal - balance.used;
      if (!fits && refusals_ != nullptr) refusals_->quota.push_back(balance);
      return fits;
    });
  }

  [[nodiscard]] const FlavorQuota* GpuQuota() const {
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (Contains(groups_[i]->covered, kGpu)) return chosen_[i];
    }
    return nullptr;
  }

  bool SeatAll(const NodeRules& rules) {
    const size_t checkpoint = trial_.placed();
    const SeatFinder finder(trial_.fleet(), batch_.demand);
    const std::vector<Candidate>& candidates = trial_.fleet().Allowed(rules);
    const FlavorQuota* gpu_quota = GpuQuota();
    const QuotaShortage gpus =
        gpu_quota != nullptr ? Balance(*gpu_quota, kGpu, 0) : QuotaShortage{.nominal = kSaturated};
    NanoGpu budget{gpus.nominal - gpus.used};
    for (std::int64_t left = batch_.count; left > 0; --left) {
      const auto seat = finder.Find(candidates, {budget.value / left});
      if (!seat) {
        if (refusals_ != nullptr) NoteRefusal(finder, candidates, rules, gpus);
        trial_.RollBackTo(checkpoint);
        return false;
      }
      Allocation allocation = finder.Allocate(*seat);
      const NanoGpu charge = finder.ChargeFor(*seat);
      if (queue_ != nullptr) allocation.queue = queue_->name;
      for (size_t i = 0; i < groups_.size(); ++i) {
        AddCharges(batch_.demand, charge, *groups_[i], chosen_[i]->flavor, allocation.charges);
      }
      budget.value -= charge.value;
      trial_.Place(std::move(allocation));
    }
    return true;
  }

  void NoteRefusal(const SeatFinder& finder, const std::vector<Candidate>& candidates, const NodeRules& rules,
                   QuotaShortage gpus) {
    // If there is a seat at a higher price, it is the quota that is short, by the price of the cheapest.
    std::int64_t cheapest = kSaturated;
    while (batch_.demand.share.memory.value > 0) {
      const auto dearer = finder.Find(candidates, {cheapest - 1});
      if (!dearer) break;
      cheapest = finder.ChargeFor(*dearer).value;
    }
    if (cheapest < kSaturated) {
      gpus.needed = Saturate(Total{cheapest} * batch_.count);
      refusals_->quota.push_back(gpus);
      return;
    }
    SeatShortage shortage{.batch = batch_, .seated = static_cast<std::int64_t>(trial_.placed())};
    shortage.batch.demand.rules = rules;
    for (const FlavorQuota* quota : chosen_) shortage.flavors.push_back(quota->flavor);
    refusals_->seats.push_back(std::move(shortage));
  }

  Trial& trial_;
  const Policy& policy_;
  const ClusterQueue* queue_;
  const Batch& batch_;
  Refusals* refusals_;
  std::vector<const ResourceGroup*> groups_;
  std::vector<const FlavorQuota*> chosen_;  // For the first groups.
  int tries_ = 0;
};

}  // namespace

bool Uses(const Demand& demand, const ResourceGroup& group) {
  return std::ranges::any_of(group.covered, [&](const std::string& resource) {
    return resource == kGpu ? demand.cards > 0 : demand.resources.contains(resource);
  });
}

void AddCharges(const Demand& demand, NanoGpu gpus, const ResourceGroup& group, const std::string& flavor,
                std::vector<Charge>& charges) {
  for (const std::string& resource : group.covered) {
    const std::int64_t amount = resource == kGpu ? gpus.value : AmountOf(demand.resources, resource);
    if (amount > 0) charges.push_back({flavor, resource, amount});
  }
}

bool Admit(Trial& trial, const Policy& policy, const ClusterQueue* queue, const std::vector<Batch>& batches,
           Refusals* refusals) {
  const size_t checkpoint = trial.placed();
  for (const Batch& batch : batches) {
    if (refusals != nullptr) *refusals = {};  // Flavors that an earlier batch passed over were not in the way.
    if (BatchAdmission(trial, policy, queue, batch, refusals).Run()) continue;
    trial.RollBackTo(checkpoint);
    return false;
  }
  return true;
}

}  // namespace berth

#include "server/usage.h"

#include <algorithm>

#include "manifest/nodes.h"
#include "manifest/object.h"

namespace berth {

Usage::Usage(const Engine& engine) : engine_(engine), waiting_(engine.CountWaiting()) {
  for (const auto& [pod, allocation] : engine.allocations()) {
    AddTo(by_node_[allocation.node], allocation.resources);
    ++running_[allocation.queue];
  }
}

Value Usage::OfNode(const std::string& name) const {
  const auto found = by_node_.find(name);
  Resources used = found == by_node_.end() ? Resources{} : found->second;
  if (const NodeState* state = engine_.fleet().Find(name)) {
    used[kGpu] += kMilli * std::ranges::count_if(state->cards, [](const CardState& card) { return card.holders > 0; });
  }
  return WriteQuantities(used);
}

Value Usage::OfQueue(const std::string& name) const {
  const ClusterQueue& queue = engine_.policy().cluster_queues.at(name);
  Value object;
  Value& status = object.At("status") =
      Value::Map({{"pendingWorkloads", waiting_.contains(name) ? waiting_.at(name) : 0},
                  {"runningPods", running_.contains(name) ? running_.at(name) : 0}});
  for (const ResourceGroup& group : queue.groups) {
    for (const FlavorQuota& quota : group.flavors) {
      Value flavor = Value::Map({{"name", quota.flavor}});
      for (const std::string& resource : group.covered) {
        flavor.At("resources")
            .Append(Value::Map(
                {{"name", resource},
                 {"total", FormatQuantity(resource, FromQuotaUnits(resource, engine_.ledger().Used(name, quota.flavor,
                                                                                                   resource)))},
                 {"nominalQuota", FormatQuantity(resource, AmountOf(quota.nominal, resource))}}));
      }
      status.At("flavorsUsage").Append(std::move(flavor));
    }
  }
  const std::string why = engine_.policy().WhyInactive(queue);
  SetCondition(object, "Active", why.empty() && !queue.stopped,
               !why.empty()    ? "Invalid"
               : queue.stopped ? "Stopped"
                               : "Ready",
               why);
  return object["status"];
}

}  // namespace berth

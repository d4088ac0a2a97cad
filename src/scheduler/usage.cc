#include "scheduler/usage.h"

#include "api/object.h"
#include "manifest/core/nodes.h"

namespace berth::scheduler {

Usage::Usage(const engine::Engine& engine) : engine_(engine), waiting_(engine.CountWaiting()) {
  for (const auto& [pod, allocation] : engine.Allocations()) {
    Resources resources = allocation->resources;
    // A pod that started before its node had an agent has both a GPU count and cards; count only the cards.
    if (!allocation->cards.empty())
      std::erase_if(resources, [](const auto& entry) { return entry.first == kGpu || IsPartResource(entry.first); });
    if (allocation->resources.empty() && !allocation->claims.empty()) continue;  // It stands in for a claim.
    AddTo(by_node_[allocation->node], resources);
    ++running_[allocation->queue];
  }
}

Value Usage::OfNode(const std::string& name) const {
  const auto found = by_node_.find(name);
  Resources used = found == by_node_.end() ? Resources{} : found->second;
  if (const engine::NodeState* state = engine_.fleet().Find(name)) {
    used.try_emplace(kGpu);
    for (const engine::DeviceState::Counted& each : state->devices.counted) used[each.resource] += Saturate(each.taken);
    for (size_t index = 0; index < state->cards.size(); ++index) {
      const Card& card = state->node->cards[index];
      if (card.plain() && state->cards[index].holders > 0) used[kGpu] += kMilli;
      for (size_t part = 0; part < card.parts.size(); ++part)
        used[card.parts[part].portion.resource] += kMilli * state->sharing[index].holders[part];
    }
  }
  return manifest::WriteQuantities(used);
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
        const std::int64_t used = FromQuotaUnits(resource, engine_.Used(name, quota.flavor, resource));
        const std::int64_t nominal = AmountOf(quota.nominal, resource);
        const bool borrows = used > nominal && !queue.membership.parent.empty();
        flavor.At("resources")
            .Append(Value::Map({{"name", resource},
                                {"total", FormatQuantity(resource, used)},
                                {"borrowed", FormatQuantity(resource, borrows ? used - nominal : 0)},
                                {"nominalQuota", FormatQuantity(resource, nominal)}}));
      }
      status.At("flavorsUsage").Append(std::move(flavor));
    }
  }
  if (!queue.membership.parent.empty()) status.At("cohort") = queue.membership.parent;
  if (const auto share = engine_.FairShare(name)) status.At("fairSharing").At("weightedShare") = *share;
  const std::string why = engine_.policy().WhyInactive(queue);
  const bool stopped = queue.stop != StopPolicy::kNone;
  SetCondition(object, "Active", why.empty() && !stopped,
               !why.empty() ? "Invalid"
               : stopped    ? "Stopped"
                            : "Ready",
               why);
  return object["status"];
}

}  // namespace berth::scheduler

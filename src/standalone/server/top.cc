#include "monitoring/use_views.h"
#include "scheduler/answers.h"
#include "standalone/server/access.h"

namespace berth::standalone {
namespace {

// The pods on each GPU, by GPU UUID. Everyone may see who holds a GPU, though not what they run.
std::map<std::string, Value> HoldersOfCards(const RequestContext& context, const engine::Engine& engine) {
  std::map<std::string, Value> holders;
  for (const auto& [id, allocation] : engine.Allocations()) {
    const auto pod = allocation->cards.empty() ? std::nullopt : context.store.Get(scheduler::PodKey(id));
    if (!pod) continue;
    const ObjectKey key = KeyOf(*pod);
    Value holder = Value::Map({{"namespace", key.ns},
                               {"pod", key.name},
                               {"owner", OwnerOf(*pod).value_or(key).Title()},
                               {"user", SubmitterOf(*pod)},
                               {"stopping", IsLeaving(*pod)}});
    for (const HeldCard& card : allocation->cards) {
      holder.At("mig") = card.portion.profile;
      holders[card.uuid].Append(holder);
    }
  }
  return holders;
}

auto& FreshMonitor(const RequestContext& context) {
  context.cluster.monitor().Look(context.now);
  return context.cluster.monitor();
}

Value MarkSimulated(const RequestContext& context, Value reply) {
  reply.At("simulated") = context.cluster.simulated();
  return reply;
}

}  // namespace

Result<Value> LocalBackend::Answer(const UseRequest& request) {
  return MarkSimulated(context_, monitoring::ViewUse(FreshMonitor(context_), request, context_.now));
}

Result<Value> LocalBackend::Answer(const JobUseRequest& request) {
  return MarkSimulated(context_, monitoring::ViewJobUse(FreshMonitor(context_), request, context_.now));
}

Result<Value> LocalBackend::Answer(const UsageRequest& request) {
  const std::string user = context_.caller.is_admin ? "" : AccountOf(context_.caller.user.uid).name;
  return MarkSimulated(context_, BERTH_TRY(monitoring::ViewUsage(FreshMonitor(context_), request, user, context_.now)));
}

Result<Value> LocalBackend::Answer(const MetricsRequest& /*request*/) {
  return Value::Map({{"text", context_.cluster.Metrics()}});
}

Result<Value> LocalBackend::Answer(const TopRequest& /*request*/) {
  const engine::Engine& engine = context_.cluster.scheduler().engine();
  Value reply = scheduler::DescribeUse(engine, HoldersOfCards(context_, engine), engine.HeldCards());
  reply.At("cardsHidden") = context_.cluster.host().hides_cards;
  return MarkSimulated(context_, std::move(reply));
}

}  // namespace berth::standalone

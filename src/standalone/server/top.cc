#include "monitoring/use_views.h"
#include "scheduler/answers.h"
#include "standalone/server/access.h"

namespace berth::standalone {
namespace {

// By UUID. Everyone may see who holds a card, though not what they run.
std::map<std::string, Value> HoldersOfCards(const Call& call, const engine::Engine& engine) {
  std::map<std::string, Value> holders;
  for (const auto& [id, allocation] : engine.Allocations()) {
    const auto pod = allocation->cards.empty() ? std::nullopt : call.store.Get(scheduler::PodKey(id));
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

}  // namespace

Result<Value> DescribeUsage(const Call& call) {
  call.cluster.monitor().Look(call.now);
  const std::string user = call.caller.is_admin ? "" : AccountOf(call.caller.user.uid).name;
  Value reply = BERTH_TRY(
      monitoring::AnswerOnUse(call.cluster.monitor(), call.request, call.request["namespace"].text(), user, call.now));
  reply.At("simulated") = call.cluster.simulated();
  return reply;
}

Result<Value> Top(const Call& call) {
  const engine::Engine& engine = call.cluster.scheduler().engine();
  Value reply = scheduler::DescribeUse(engine, HoldersOfCards(call, engine), engine.HeldCards());
  reply.At("simulated") = call.cluster.simulated();
  reply.At("cardsHidden") = call.cluster.host().hides_cards;
  return reply;
}

}  // namespace berth::standalone

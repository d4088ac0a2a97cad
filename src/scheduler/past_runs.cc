#include "scheduler/past_runs.h"

#include <algorithm>

#include "api/allocation.h"
#include "api/submitter.h"
#include "base/log.h"

namespace berth::scheduler {
namespace {

std::int64_t ThousandthsOf(const HeldCard& held, const engine::NodeState* state) {
  MigGeometry geometry;
  if (state != nullptr) {
    const std::vector<Card>& cards = state->node->cards;
    if (const auto card = std::ranges::find(cards, held.uuid, &Card::uuid); card != cards.end())
      geometry = card->geometry;
  }
  const Portion& part = held.portion;
  const double device = part.profile.empty() ? 1 : PartOfCard(part.profile, geometry);
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(kMilli * device) / part.replicas, 1, kMilli);
}

}  // namespace

history::PastRun PastRunOf(const Value& pod, const Scheduler& scheduler, Time now) {
  const Value& status = pod["status"];
  history::PastRun run{.id = RunIdOf(pod),
                       .owner = OwnerOf(pod) ? OwnerUidOf(pod) : UidOf(pod),
                       .user = SubmittingUserOf(pod).uid,
                       .of = WorkloadOfPod(workloads::PodInfo(pod), scheduler.catalog(), now),
                       .started = ParseTime(status["startTime"].text()).value_or(now)};
  run.ended = std::max(ParseTime(status["endTime"].text()).value_or(now), run.started);
  run.demand = std::exchange(run.of.pod_sets, {}).front().demand;
  if (NodeRules& rules = run.demand.rules; rules.affinity.size() == 1)
    std::ranges::copy(rules.affinity.front().labels, std::back_inserter(rules.selector));
  run.milli_gpus =
      Saturate(Total{run.demand.cards} * (run.demand.share.whole() ? kMilli : run.demand.share.fraction.value) +
               MilliGpusIn(run.demand.resources));
  const Allocation held = ReadAllocation(pod).value_or(Allocation{});
  for (const Charge& charge : held.charges) {
    if (charge.resource == kGpu) run.milli_gpus = FromQuotaUnits(kGpu, charge.amount);
  }
  // A trace has only GPU fractions, so a shared slot or a MIG instance is recorded as its fraction of the card.
  if (!held.cards.empty() && held.cards.front().portion.is_part() && run.demand.share.whole()) {
    run.demand.cards = std::ssize(held.cards);
    run.demand.share.fraction = {ThousandthsOf(held.cards.front(), scheduler.fleet().Find(held.node))};
    run.milli_gpus = run.demand.cards * run.demand.share.fraction.value;
  }
  if (EndedOnItsOwn(pod)) run.ending = history::PastRun::Ending::kEndedOnItsOwn;
  if (status["reason"].text() == kPreempted) run.ending = history::PastRun::Ending::kEvicted;
  return run;
}

void RecallHistory(history::History& history, Scheduler& scheduler) {
  constexpr std::int64_t kMaxRecalled = 20'000;
  std::map<std::int64_t, std::string> names;
  const Status read = history.ForEach(kMaxRecalled, [&](history::PastRun run) {
    const auto [name, is_new] = names.try_emplace(run.user);
    if (is_new) name->second = AccountOf(static_cast<uid_t>(run.user)).name;
    run.of.user = name->second;
    scheduler.Recall({std::move(run.of), run.started, run.ended, run.milli_gpus, AmountOf(run.demand.resources, kCpu),
                      run.ending == history::PastRun::Ending::kEndedOnItsOwn});
  });
  if (!read) LogWarning("start times and past use go without some of the history: " + read.error().message);
}

}  // namespace berth::scheduler

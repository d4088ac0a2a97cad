#include "control/local/card_loop.h"

#include <algorithm>

#include "base/log.h"
#include "control/local/pod_edits.h"
#include "control/pod_terms.h"
#include "manifest/allocation.h"

namespace berth {
namespace {

constexpr Seconds kInspectionPeriod(1);  // While a job waits for a GPU, or holds one. An idle server does not look.
constexpr Duration kWorkingPeriod(200);
constexpr Duration kReadingPeriod(500);

}  // namespace

CardLoop::CardLoop(Store& store, Scheduler& scheduler, const Options& options)
    : store_(store), scheduler_(scheduler), options_(options) {
  if (!options.values) return;
  const Source source = options.values->last_good();
  scheduler.SetValues(source);
  values_ = draft_ = source.text;
}

void CardLoop::Observe(const Change& change) {
  if (options_.keeper == nullptr) return;
  if (change.key.kind == "Node" || change.key.kind == "ConfigMap") machine_ = {};
  if (change.key.kind != "Pod") return;
  if (change.object && IsRunning(*change.object) && !AnnotationOf(*change.object, kGpusAnnotation).empty()) {
    holders_.insert(change.key);
  } else if (holders_.erase(change.key) > 0 && options_.keeper->is_busy()) {
    next_inspection_ = {};
  }
}

void CardLoop::FollowValues(Time now) {
  if (!options_.values || now < next_reading_) return;
  next_reading_ = now + kReadingPeriod;
  const auto source = options_.values->read();
  const std::string complaint = source ? "" : source.error().message;
  if (std::exchange(complaint_, complaint) != complaint && !source) LogWarning(complaint + "; the old values stay");
  if (!source || std::exchange(draft_, source->text) != source->text || std::exchange(values_, draft_) == draft_)
    return;
  scheduler_.SetValues(*source);
  machine_ = {};
  const std::string& fault = scheduler_.nodes().gpu_config().fault;
  if (fault.empty()) options_.values->keep(*source);
  fault.empty() ? LogInfo("took the new values of " + source->name)
                : LogWarning("the new values are refused, and the old ones stay: " + fault);
}

bool CardLoop::IsDue(Time now, bool changed) const {
  if (options_.keeper == nullptr) return false;
  const bool waits = scheduler_.engine().WaitsForGpus();
  return machine_.is_null() || (changed && waits) ||
         (now >= next_inspection_ && (waits || !holders_.empty() || options_.keeper->is_busy()));
}

Time CardLoop::next_wake() const {
  return std::min(options_.values ? next_reading_ : kFarFuture,
                  IsDue(kFarFuture, false) ? next_inspection_ : kFarFuture);
}

std::vector<Tenant> CardLoop::Tenants() const {
  std::vector<Tenant> tenants;
  for (const auto& [id, allocation] : scheduler_.engine().Allocations()) {
    if (!allocation->cards.empty()) tenants.push_back({id, allocation->cards});
  }
  return tenants;
}

void CardLoop::Inspect(Time now) {
  if (options_.keeper == nullptr) return;
  Keeper& keeper = *options_.keeper;
  const std::vector<Tenant> tenants = Tenants();
  keeper.Look(scheduler_.nodes().gpu_config(), scheduler_.nodes().OwnLabelsOf(keeper.host_name()), tenants);
  keeper.Converge(tenants);
  ActOnOveruse();
  next_inspection_ = now + (keeper.is_working() ? kWorkingPeriod : kInspectionPeriod);

  Value machine = keeper.Describe();
  if (machine == machine_) return;
  std::vector<ObjectKey> stored;  // Under another name, if the host was renamed.
  store_.ForEach("GpuNode", "", [&](const Value& object) { stored.push_back(KeyOf(object)); });
  for (const ObjectKey& key : stored) {
    if (key != KeyOf(machine)) store_.Remove(key);
  }
  store_.Put(machine_ = std::move(machine));
}

void CardLoop::ActOnOveruse() {
  const auto before = std::exchange(warnings_, {});
  for (const auto& [id, message, evict] : options_.keeper->overuses()) {
    auto pod = store_.Get(PodKey(id));
    if (!pod || IsLeaving(*pod)) continue;
    warnings_[KeyOf(*pod)] = warnings_[OwnerOf(*pod).value_or(KeyOf(*pod))] = message;
    if (evict || !before.contains(KeyOf(*pod))) LogWarning(fmt::format("pod {}: {}", id, message));
    if (evict) StopPod(store_, std::move(*pod), kGpuMemoryExceeded, message);
  }
}

void CardLoop::Prepare(const Plan& plan, Time now) {
  const auto needs_work = [&](const auto& start) { return !options_.keeper->GrantOf(start.second.cards); };
  const auto is_mps = [](const auto& start) {
    return !start.second.cards.empty() && start.second.cards.front().portion.mps;
  };
  if (options_.keeper == nullptr ||
      (std::ranges::none_of(plan.starts, needs_work) && std::ranges::none_of(plan.starts, is_mps)))
    return;
  Inspect(now);
  for (const auto& [id, allocation] : plan.starts) EvictIfHopeless(PodKey(id));
}

void CardLoop::EvictIfHopeless(const ObjectKey& key) {
  auto pod = store_.Get(key);
  if (!pod) return;
  const auto ready = options_.keeper->IsReady(ReadAllocation(*pod).value_or(Allocation{}).cards, false);
  if (!ready) EvictPod(store_, std::move(*pod), kGpuFault, ready.error().message);
}

bool CardLoop::IsReadyFor(const Value& pod, bool has_image) {
  if (options_.keeper == nullptr || !holders_.contains(KeyOf(pod))) return true;
  const std::vector<HeldCard> cards = ReadAllocation(pod).value_or(Allocation{}).cards;
  // What becomes of a pod without a spec is for its launch to say.
  return options_.keeper->GrantOf(cards) && options_.keeper->IsReady(cards, has_image).value_or(true);
}

std::optional<bool> CardLoop::HasFaultUnder(const Value& pod, Time now) {
  if (!holders_.contains(KeyOf(pod))) return false;
  Inspect(now);
  if (!options_.keeper->has_looked()) return std::nullopt;
  const Node& node = options_.keeper->node();
  return std::ranges::any_of(ReadAllocation(pod).value_or(Allocation{}).cards, [&](const HeldCard& held) {
    const auto index = IndexOfCard(node, held);
    return index && !node.cards[*index].FaultIn(held.portion).empty();
  });
}

}  // namespace berth

#include "standalone/device_loop.h"

#include <algorithm>

#include "api/allocation.h"
#include "base/log.h"
#include "scheduler/scheduling_info.h"
#include "standalone/pod_edits.h"

namespace berth::standalone {
namespace {

constexpr Seconds kInspectionPeriod(1);  // Applies while a job waits for or holds a GPU. An idle server does not poll.
constexpr Duration kWorkingPeriod(200);
constexpr Duration kReadingPeriod(500);

}  // namespace

DeviceLoop::DeviceLoop(store::Store& store, scheduler::Scheduler& scheduler, const Options& options)
    : store_(store), scheduler_(scheduler), options_(options) {
  if (!options.values) return;
  const Source source = options.values->last_good();
  scheduler.SetValues(source);
  values_ = last_text_ = source.text;
}

void DeviceLoop::Observe(const store::Change& change) {
  if (options_.device_manager == nullptr) return;
  if (change.key.kind == "Node" || change.key.kind == "ConfigMap") machine_ = {};
  if (change.key.kind != "Pod") return;
  if (change.object && IsRunning(*change.object) && !AnnotationOf(*change.object, kGpusAnnotation).empty()) {
    holders_.insert(change.key);
  } else if (holders_.erase(change.key) > 0 && options_.device_manager->is_busy()) {
    next_inspection_ = {};
  }
}

void DeviceLoop::FollowValues(Time now) {
  if (!options_.values || now < next_reading_) return;
  next_reading_ = now + kReadingPeriod;
  const auto source = options_.values->read();
  const std::string complaint = source ? "" : source.error().message;
  if (std::exchange(last_error_, complaint) != complaint && !source) LogWarning(complaint + "; the old values stay");
  if (!source || std::exchange(last_text_, source->text) != source->text ||
      std::exchange(values_, last_text_) == last_text_)
    return;
  scheduler_.SetValues(*source);
  machine_ = {};
  const std::string& fault = scheduler_.nodes().gpu_config().fault;
  if (fault.empty()) options_.values->keep(*source);
  if (fault.empty()) {
    LogInfo("took the new values of " + source->name);
  } else {
    LogWarning("the new values are refused, and the old ones stay: " + fault);
  }
}

bool DeviceLoop::IsDue(Time now, bool changed) const {
  if (options_.device_manager == nullptr) return false;
  const bool waits = scheduler_.engine().WaitsForGpus();
  return machine_.is_null() || (changed && waits) ||
         (now >= next_inspection_ && (waits || !holders_.empty() || options_.device_manager->is_busy()));
}

Time DeviceLoop::next_wake() const {
  return std::min(options_.values ? next_reading_ : kFarFuture,
                  IsDue(kFarFuture, false) ? next_inspection_ : kFarFuture);
}

std::vector<devices::GpuHolder> DeviceLoop::GpuHolders() const {
  std::vector<devices::GpuHolder> gpu_holders;
  for (const auto& [id, allocation] : scheduler_.engine().Allocations()) {
    if (!allocation->cards.empty()) gpu_holders.push_back({id, allocation->cards});
  }
  return gpu_holders;
}

void DeviceLoop::Inspect(Time now) {
  if (options_.device_manager == nullptr) return;
  devices::DeviceManager& device_manager = *options_.device_manager;
  const std::vector<devices::GpuHolder> gpu_holders = GpuHolders();
  device_manager.Look(scheduler_.nodes().gpu_config(), scheduler_.nodes().OwnLabelsOf(device_manager.host_name()),
                      gpu_holders);
  device_manager.Converge(gpu_holders);
  ActOnOveruse();
  next_inspection_ = now + (device_manager.is_working() ? kWorkingPeriod : kInspectionPeriod);

  Value machine = device_manager.Describe();
  if (machine == machine_) return;
  std::vector<ObjectKey> stored;  // May include an old name, if the host was renamed.
  store_.ForEach("GpuNode", "", [&](const Value& object) { stored.push_back(KeyOf(object)); });
  for (const ObjectKey& key : stored) {
    if (key != KeyOf(machine)) store_.Remove(key);
  }
  store_.Put(machine_ = std::move(machine));
}

void DeviceLoop::ActOnOveruse() {
  const auto before = std::exchange(warnings_, {});
  for (const auto& [id, message, evict] : options_.device_manager->overuses()) {
    auto pod = store_.Get(scheduler::PodKey(id));
    if (!pod || IsLeaving(*pod)) continue;
    warnings_[KeyOf(*pod)] = warnings_[OwnerOf(*pod).value_or(KeyOf(*pod))] = message;
    if (evict || !before.contains(KeyOf(*pod))) LogWarning(fmt::format("pod {}: {}", id, message));
    if (evict) StopPod(store_, std::move(*pod), kGpuMemoryExceeded, message);
  }
}

void DeviceLoop::Prepare(const engine::Plan& plan, Time now) {
  const auto needs_work = [&](const auto& start) { return !options_.device_manager->GrantOf(start.second.cards); };
  const auto is_mps = [](const auto& start) {
    return !start.second.cards.empty() && start.second.cards.front().portion.mps;
  };
  if (options_.device_manager == nullptr ||
      (std::ranges::none_of(plan.starts, needs_work) && std::ranges::none_of(plan.starts, is_mps)))
    return;
  Inspect(now);
  for (const auto& [id, allocation] : plan.starts) EvictIfUnpreparable(scheduler::PodKey(id));
}

void DeviceLoop::EvictIfUnpreparable(const ObjectKey& key) {
  auto pod = store_.Get(key);
  if (!pod || options_.device_manager == nullptr) return;
  const auto ready = options_.device_manager->IsReady(ReadAllocation(*pod).value_or(Allocation{}).cards, false);
  if (!ready) EvictPod(store_, std::move(*pod), kGpuFault, ready.error().message);
}

bool DeviceLoop::IsReadyFor(const Value& pod, bool has_image) {
  if (options_.device_manager == nullptr || !holders_.contains(KeyOf(pod))) return true;
  const std::vector<HeldCard> cards = ReadAllocation(pod).value_or(Allocation{}).cards;
  // An error, such as a CDI spec that cannot be written, is left for the pod's launch to report.
  return options_.device_manager->GrantOf(cards) && options_.device_manager->IsReady(cards, has_image).value_or(true);
}

std::optional<bool> DeviceLoop::HasFaultUnder(const Value& pod, Time now) {
  if (!holders_.contains(KeyOf(pod))) return false;
  Inspect(now);
  if (!options_.device_manager->has_looked()) return std::nullopt;
  const Node& node = options_.device_manager->node();
  return std::ranges::any_of(ReadAllocation(pod).value_or(Allocation{}).cards, [&](const HeldCard& held) {
    const auto index = devices::IndexOfCard(node, held);
    return index && !node.cards[*index].FaultIn(held.portion).empty();
  });
}

}  // namespace berth::standalone

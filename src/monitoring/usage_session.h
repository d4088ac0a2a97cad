// One run of a pod that holds GPUs: whose it is, what it has, and what it was last seen doing with that.
#pragma once

#include "alarms/subjects.h"
#include "history/usage_store.h"
#include "model/telemetry.h"
#include "scheduler/scheduler.h"

namespace berth::monitoring {

// What a pod has of one card.
struct HeldPart {
  std::string uuid;  // Empty where berth only counts cards, until a reading names the pod.
  int index = -1;
  double gpus = 1;
  double memory = NAN;
  bool is_instance = false;
  bool is_slot = false;  // Where berth only counts: its device has other replicas.
  alarms::Stream* stream = nullptr;
  PodReading use;
  double watts = NAN;  // Both are the whole card's.
  double celsius = NAN;

  // In GPUs, and no more than it holds.
  [[nodiscard]] double used() const {
    return is_instance ? gpus * use.compute / 100 : std::min(use.compute / 100, gpus);
  }
};

struct UsageSession {
  history::UsageLabels usage_labels;
  ObjectKey pod;
  std::string uid;
  ObjectKey owner;  // The top one, or the pod itself.
  std::string node;
  std::string local_queue;
  ObjectKey profile;
  std::int64_t priority = 0;
  std::vector<HeldPart> parts;
  bool is_counted = false;
  bool has_begun = false;   // It is past starting.
  bool is_running = false;  // That, and not leaving.
  bool is_simulated = false;

  history::UsageInterval interval;  // The open one. Its end is as far as it has been booked.
  Time noted;                       // How far it has been stored, which may be further.

  // NaN unless it is known for all its cards.
  [[nodiscard]] double used() const;
};

// Null if it is gone.
const Node* NodeNamed(const engine::Fleet& fleet, const std::string& name);
// Empty without the node, or the label.
std::string LabelIn(const Node* node, const char* key);

// Nothing unless the pod has, or had, a node and GPUs there. Its user is left for the caller.
std::optional<UsageSession> SessionOf(const Value& pod, scheduler::Scheduler& scheduler, Time now);
// Requires a pod that has finished.
Time EndOf(const Value& pod, Time now);
// Dollars for one card and hour: by the node's label, its group, or its cloud's list. NaN if none says.
double PriceOf(const scheduler::Scheduler& scheduler, const Node& node);

}  // namespace berth::monitoring

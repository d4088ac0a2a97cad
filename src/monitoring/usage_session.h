// One run of a pod that holds GPUs: its owner, the GPUs it holds, and their latest readings.
#pragma once

#include "alarms/subjects.h"
#include "history/usage_store.h"
#include "model/telemetry.h"
#include "scheduler/scheduler.h"

namespace berth::monitoring {

// A pod's share of one card.
struct HeldPart {
  // The card's UUID. If berth knows only the pod's GPU count, it is empty until a reading names the pod.
  std::string uuid;
  int index = -1;
  double gpus = 1;
  double memory = NAN;
  bool is_instance = false;
  bool is_slot = false;  // One of several replicas of a shared device. Set only if berth knows just a GPU count.
  alarms::Stream* stream = nullptr;
  PodReading use;
  double watts = NAN;  // This and `celsius` are for the whole card.
  double celsius = NAN;

  // Compute in use, in GPUs, capped at what the pod holds.
  [[nodiscard]] double used() const {
    return is_instance ? gpus * use.compute / 100 : std::min(use.compute / 100, gpus);
  }
};

struct UsageSession {
  history::UsageLabels usage_labels;
  ObjectKey pod;
  std::string uid;
  ObjectKey owner;  // The top-level owner, or the pod itself.
  std::string node;
  std::string local_queue;
  ObjectKey profile;
  std::int64_t priority = 0;
  std::vector<HeldPart> parts;
  bool is_counted = false;
  bool has_begun = false;   // The pod's phase is Running.
  bool is_running = false;  // The pod is Running and not terminating.
  bool is_simulated = false;
  bool is_disrupted = false;  // See WasDisrupted().
  Time started;
  std::optional<Duration> checkpoint_every;  // As in Workload, but zero for any service.

  history::UsageInterval interval;  // The open interval. Its end is how far usage has been accounted for.
  Time noted;                       // How far usage has been stored, which may be past interval.end.

  // Compute in use, in GPUs. NaN unless it is known for all the pod's cards.
  [[nodiscard]] double used() const;
};

// Null if the node is gone.
const Node* NodeNamed(const engine::Fleet& fleet, const std::string& name);
// The label's value; empty if `node` is null or lacks the label.
std::string LabelIn(const Node* node, const char* key);

// The pod's session; nothing unless it has, or had, GPUs on a node. The caller fills in the user.
std::optional<UsageSession> SessionOf(const Value& pod, scheduler::Scheduler& scheduler, Time now);
// Whether the pod is being stopped, or was, by an eviction or a fault.
bool WasDisrupted(const Value& pod);
// When the pod ended. Requires a pod that has finished.
Time EndOf(const Value& pod, Time now);

}  // namespace berth::monitoring

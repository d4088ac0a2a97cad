// Does for one server what the agent does on Kubernetes: follows the values file, keeps the real cards as it asks,
// stores them as a GpuNode, and acts on pods that overuse their share.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "devices/device_manager.h"
#include "scheduler/scheduler.h"
#include "store/store.h"

namespace berth::standalone {

class DeviceLoop {
 public:
  struct ValuesFile {
    std::function<Result<Source>()> read;
    std::function<void(const Source&)> keep;  // For each edit that has no mistake.
    std::function<Source()> last_good;
  };
  struct Options {
    devices::DeviceManager* device_manager = nullptr;  // Null on a simulated server.
    std::optional<ValuesFile> values;
  };

  // All must outlive it.
  DeviceLoop(store::Store& store, scheduler::Scheduler& scheduler, const Options& options);

  void Observe(const store::Change& change);
  // Gives the scheduler an edit of the values, once the file has stopped changing.
  void FollowValues(Time now);
  // Whether to call Inspect() before deciding. `changed` says whether any object has.
  [[nodiscard]] bool IsDue(Time now, bool changed) const;
  // Looks at the real cards, changes them as far as their holders allow, and stores what it finds.
  void Inspect(Time now);
  // Starts to make the cards ready for pods that were just bound, and sends those back for which it cannot.
  void Prepare(const engine::Plan& plan, Time now);
  // Sends back a pod that has not started, if its cards cannot be made ready.
  void EvictIfHopeless(const ObjectKey& key);
  // Whether a bound pod can be started now. `has_image` if it needs the CDI spec.
  bool IsReadyFor(const Value& pod, bool has_image);
  // For a pod that has failed: looks whether a card of its own has. Nothing while a reset keeps that from being seen.
  std::optional<bool> HasFaultUnder(const Value& pod, Time now);

  [[nodiscard]] Time next_wake() const;
  [[nodiscard]] std::vector<devices::GpuHolder> GpuHolders() const;
  // By pod and by owner.
  [[nodiscard]] const std::map<ObjectKey, std::string>& warnings() const { return warnings_; }

 private:
  void ActOnOveruse();

  store::Store& store_;
  scheduler::Scheduler& scheduler_;
  const Options& options_;
  Value machine_;  // As last stored; null if it must be looked at anew.
  std::map<ObjectKey, std::string> warnings_;
  std::set<ObjectKey> holders_;  // Running pods that have cards.
  std::string values_;           // As the scheduler has them,
  std::string draft_;            // and as last read.
  std::string complaint_;
  Time next_inspection_{};
  Time next_reading_{};
};

}  // namespace berth::standalone

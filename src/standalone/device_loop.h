// The standalone counterpart of the Kubernetes node agent: watches the Helm values file, configures the real GPUs to
// match, stores them as a GpuNode, and warns or stops pods that exceed their GPU share.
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
    std::function<void(const Source&)> keep;  // Saves each valid version of the file.
    std::function<Source()> last_good;
  };
  struct Options {
    devices::DeviceManager* device_manager = nullptr;  // Null on a simulated server.
    std::optional<ValuesFile> values;
  };

  // The arguments must outlive the loop.
  DeviceLoop(store::Store& store, scheduler::Scheduler& scheduler, const Options& options);

  void Observe(const store::Change& change);
  // Passes an edited values file to the scheduler, once the file has stopped changing.
  void FollowValues(Time now);
  // Whether Inspect() should run before scheduling. `changed` says whether any object has changed.
  [[nodiscard]] bool IsDue(Time now, bool changed) const;
  // Reads the real GPUs, reconfigures them as far as the pods using them allow, and stores the result.
  void Inspect(Time now);
  // Starts preparing the GPUs of newly bound pods, and evicts the pods whose GPUs cannot be prepared.
  void Prepare(const engine::Plan& plan, Time now);
  // Evicts a pod that has not started, if its GPUs cannot be prepared.
  void EvictIfUnpreparable(const ObjectKey& key);
  // Whether a bound pod can be started now. `has_image` if it needs the CDI spec.
  bool IsReadyFor(const Value& pod, bool has_image);
  // Whether a GPU of this failed pod has a fault. Returns nullopt while a GPU reset prevents the check.
  std::optional<bool> HasFaultUnder(const Value& pod, Time now);

  [[nodiscard]] Time next_wake() const;
  [[nodiscard]] std::vector<devices::GpuHolder> GpuHolders() const;
  // Warnings about exceeded GPU shares, keyed by both the pod and its owner.
  [[nodiscard]] const std::map<ObjectKey, std::string>& warnings() const { return warnings_; }

 private:
  void ActOnOveruse();

  store::Store& store_;
  scheduler::Scheduler& scheduler_;
  const Options& options_;
  Value machine_;  // The GpuNode as last stored; null if the GPUs must be inspected again.
  std::map<ObjectKey, std::string> warnings_;
  std::set<ObjectKey> holders_;  // Running pods that have cards.
  std::string values_;           // The values file's text as last given to the scheduler.
  std::string last_text_;        // The values file's text as last read.
  std::string last_error_;
  Time next_inspection_{};
  Time next_reading_{};
};

}  // namespace berth::standalone

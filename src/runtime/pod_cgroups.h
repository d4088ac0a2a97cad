// The cgroups that a launch runs in: one that hides other pods' cards, and one that bounds its memory and CPU. An
// `exec` joins the latter of its pod.
#pragma once

#include "runtime/device_cgroup.h"
#include "runtime/launch.h"

namespace berth::runtime {

class PodCgroups {
 public:
  Status SetUp(const Launch& launch);
  // Moves the calling process into them.
  [[nodiscard]] Status Enter() const;
  // Whether the kernel has killed one of its processes for lack of memory.
  [[nodiscard]] bool HasOomKill() const;
  // Why the pod must end for lack of memory, or "".
  [[nodiscard]] std::string WhyOutOfMemory() const;
  // Keeps the kernel's choice of a victim in step with the pod's use, and returns how soon to look again. Requires
  // that the pod has its own cgroup.
  Duration WatchMemory();
  // The most that WatchMemory() has seen in use.
  [[nodiscard]] std::int64_t peak_memory() const { return peak_memory_; }
  // Removes those that SetUp() made.
  void Remove() const;
  // Removes those of a pod whose supervisor has gone.
  static void RemoveLeftOver(const std::string& id);

 private:
  std::string id_;
  std::int64_t memory_limit_ = 0;
  std::int64_t peak_memory_ = 0;
  std::optional<DeviceCgroup> devices_;
  std::optional<ResourceCgroup> resources_;
  bool owns_resources_ = false;
  bool is_over_share_ = false;
};

}  // namespace berth::runtime

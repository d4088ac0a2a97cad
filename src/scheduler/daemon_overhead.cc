#include "scheduler/daemon_overhead.h"

#include <algorithm>

#include "engine/placement/node_rules.h"
#include "manifest/core/pod.h"

namespace berth::scheduler {

bool DaemonOverhead::Set(const ObjectKey& key, const Value* object) {
  if (object == nullptr) return daemons_.erase(key) > 0;
  Findings ignored;
  const manifest::PodSpec pod = manifest::ReadPod(Field(*object, ignored)["spec"]["template"]);
  std::pair daemon(pod.rules, manifest::RequestsOf(pod));
  daemon.second[kPods] = kMilli;
  return std::exchange(daemons_[key], daemon) != daemon;
}

void DaemonOverhead::SubtractFrom(Node& node) const {
  for (const auto& [key, daemon] : daemons_) {
    if (!engine::Allows(daemon.first, node)) continue;
    for (const auto& [resource, amount] : daemon.second) {
      if (const auto offered = node.allocatable.find(resource);
          offered != node.allocatable.end() && !IsGpuResource(resource))
        offered->second = std::max<std::int64_t>(offered->second - amount, 0);
    }
  }
}

}  // namespace berth::scheduler

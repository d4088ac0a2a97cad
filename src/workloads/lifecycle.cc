#include "workloads/lifecycle.h"

namespace berth::workloads {

bool IsTakenByQueue(const manifest::Catalog& catalog, const manifest::PodSpec& pod, const std::string& ns) {
  const manifest::ResolvedPod resolved = catalog.Resolve(pod, ns);
  return !resolved.queue.empty() ||
         (resolved.demand.WantsGpus() && catalog.policy().FindLocalQueue(ns, "default") != nullptr);
}

std::optional<Wait> WhySuspended(Suspension suspension, const manifest::Catalog& catalog, const manifest::PodSpec& pod,
                                 const std::string& ns) {
  if (suspension == Suspension::kNone) return std::nullopt;
  if (!IsTakenByQueue(catalog, pod, ns)) return Wait{Reason::kHeld, "it is suspended; set spec.suspend to false"};
  if (suspension == Suspension::kUntilQueued) return std::nullopt;
  return Wait{Reason::kHeld, fmt::format("it is suspended and held; remove its annotation {}", kHoldAnnotation)};
}

manifest::Disruption SplitGangCause(std::int64_t placed, std::int64_t size, Duration timeout) {
  return {"GangIncomplete", fmt::format("only {} of its gang's {} had a node after {}", placed, Count(size, "pod"),
                                        FormatDuration(timeout))};
}

}  // namespace berth::workloads

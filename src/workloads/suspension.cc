#include "workloads/suspension.h"

#include <algorithm>

#include "workloads/sets.h"

namespace berth::workloads {

void LeaveFailuresToBerth(Value& job) {
  Annotate(job, kIgnoredFailuresAnnotation, "0");
  job.At("spec").At("backoffLimit") = kMaxInt32;
  IgnoreDisruptions(job);
}

void IgnoreDisruptions(Value& job) {
  job.At("spec").Erase("podFailurePolicy");
  const Value conditions = Value::List({Value::Map({{"type", kDisrupted}})});
  job.At("spec")
      .At("podFailurePolicy")
      .At("rules")
      .Append(Value::Map({{"action", "Ignore"}, {"onPodConditions", conditions}}));
}

bool IsExternallyManaged(const Value& job) {
  const std::string owner = OwnerOf(job).value_or(ObjectKey{}).kind;
  const std::string& manager = SuspensionIn(job)["managedBy"].text();
  bool has_parent = IsSetKind(owner);
  bool has_usual_manager = manager.empty() || manager == "kubernetes.io/job-controller";
  for (const Integration* integration : Integrations()) {
    has_parent |= Contains(integration->parents, owner);
    has_usual_manager |= manager == integration->controller;
  }
  const Integration* own = FindIntegration(job["kind"].text());
  return has_parent || !has_usual_manager || (own != nullptr && !own->AllowsSuspension(job));
}

std::int64_t CountUnjudgedFailures(const Value& job) {
  const auto ignored_failures = ParseInt(AnnotationOf(job, kIgnoredFailuresAnnotation));
  const Value& status = job["status"];
  return ignored_failures ? status["failed"].AsInt() + std::ssize(status["uncountedTerminatedPods"]["failed"].items()) -
                                std::clamp<std::int64_t>(*ignored_failures, 0, kMaxInt32)
                          : 0;
}

std::int64_t CountEvictions(const Value& owner) {
  return std::clamp<std::int64_t>(ParseInt(AnnotationOf(owner, kEvictionsAnnotation)).value_or(0), 0, kMaxInt32 - 1);
}

}  // namespace berth::workloads

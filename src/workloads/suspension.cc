#include "workloads/suspension.h"

#include <algorithm>

#include "workloads/sets.h"

namespace berth::workloads {

void LeaveFailuresToBerth(Value& job) {
  Annotate(job, kIgnoredFailuresAnnotation, "0");
  job.At("spec").At("backoffLimit") = kMaxInt32;
  const Value conditions = Value::List({Value::Map({{"type", kDisrupted}})});
  job.At("spec")
      .At("podFailurePolicy")
      .At("rules")
      .Append(Value::Map({{"action", "Ignore"}, {"onPodConditions", conditions}}));
}

bool IsExternallyManaged(const Value& job) {
  static const Strings kUsual{"", "kubernetes.io/job-controller", "jobset.sigs.k8s.io/jobset-controller",
                              "kubeflow.org/training-operator", "kubeflow.org/mpi-operator"};
  const std::string owner = OwnerOf(job).value_or(ObjectKey{}).kind;
  return IsSetKind(owner) || owner == "TrainJob" ||
         !Contains(kUsual, job["spec"]["managedBy"].text() + job["spec"]["runPolicy"]["managedBy"].text());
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

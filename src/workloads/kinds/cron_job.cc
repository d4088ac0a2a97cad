// CronJob. Its `suspend` only stops further Jobs, so berth suspends the Jobs themselves.
#include "workloads/parents.h"

namespace berth::workloads::kinds::cron_job {
namespace {

class CronJob final : public ParentIntegration {
 public:
  CronJob()
      : ParentIntegration({.kind = "CronJob",
                           .api_versions = "batch/v1",
                           .aliases = "cronjobs cj",
                           .child_kind = "Job",
                           .makes_children_on_demand = true}) {}

  [[nodiscard]] std::vector<Value> MakeChildren(const Field& parent, const FindObject& /*find*/) const override {
    const Field spec = parent["spec"].Required();
    spec.Expect(
        "schedule timeZone startingDeadlineSeconds concurrencyPolicy suspend jobTemplate successfulJobsHistoryLimit "
        "failedJobsHistoryLimit");
    const Value& source = spec["jobTemplate"].Required().value();
    Value job = MakeChild(parent, "batch/v1", "Job", source["spec"]);
    for (const char* key : kInheritedAnnotations) {
      if (const Field own = parent["metadata"]["annotations"][key])
        job.At("metadata").At("annotations").At(key) = own.value();
    }
    for (const char* part : {"labels", "annotations"}) MergeMap(job.At("metadata"), part, source["metadata"][part]);
    if (spec["suspend"].Flag()) job.At("spec").At("parallelism") = 0;
    return {std::move(job)};
  }
};

}  // namespace

const Integration& Get() {
  static const CronJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::cron_job

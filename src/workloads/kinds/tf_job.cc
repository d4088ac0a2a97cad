// Kubeflow's TFJob.
#include "workloads/kubeflow_job.h"

namespace berth::workloads::kinds::tf_job {
namespace {

class TfJob final : public KubeflowJob {
 public:
  TfJob()
      : KubeflowJob({.kind = "TFJob", .api_versions = "kubeflow.org/v1", .aliases = "tfjobs"}, "tfReplicaSpecs",
                    "Chief Master Worker PS Evaluator", "successPolicy enableDynamicWorker") {}
};

}  // namespace

const Integration& Get() {
  static const TfJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::tf_job

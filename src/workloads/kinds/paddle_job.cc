// Kubeflow's PaddleJob.
#include "workloads/kubeflow_job.h"

namespace berth::workloads::kinds::paddle_job {
namespace {

class PaddleJob final : public KubeflowJob {
 public:
  PaddleJob()
      : KubeflowJob({.kind = "PaddleJob", .api_versions = "kubeflow.org/v1", .aliases = "paddlejobs"},
                    "paddleReplicaSpecs", "Master Worker", "elasticPolicy") {}
};

}  // namespace

const Integration& Get() {
  static const PaddleJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::paddle_job

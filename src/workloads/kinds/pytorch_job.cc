// Kubeflow's PyTorchJob.
#include "workloads/kubeflow_job.h"

namespace berth::workloads::kinds::pytorch_job {
namespace {

class PyTorchJob final : public KubeflowJob {
 public:
  PyTorchJob()
      : KubeflowJob({.kind = "PyTorchJob", .api_versions = "kubeflow.org/v1", .aliases = "pytorchjobs"},
                    "pytorchReplicaSpecs", "Master Worker", "elasticPolicy nprocPerNode") {}
};

}  // namespace

const Integration& Get() {
  static const PyTorchJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::pytorch_job

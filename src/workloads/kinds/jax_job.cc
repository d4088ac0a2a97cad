// Kubeflow's JAXJob.
#include "workloads/kubeflow_job.h"

namespace berth::workloads::kinds::jax_job {
namespace {

class JaxJob final : public KubeflowJob {
 public:
  JaxJob()
      : KubeflowJob({.kind = "JAXJob", .api_versions = "kubeflow.org/v1", .aliases = "jaxjobs"}, "jaxReplicaSpecs",
                    "Worker", "") {}
};

}  // namespace

const Integration& Get() {
  static const JaxJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::jax_job

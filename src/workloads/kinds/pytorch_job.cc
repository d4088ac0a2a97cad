// Kubeflow's PyTorchJob. In an elastic job, only the first minReplicas workers are in the gang.
#include <algorithm>

#include "manifest/core/pod.h"
#include "workloads/kubeflow_job.h"

namespace berth::workloads::kinds::pytorch_job {
namespace {

class PyTorchJob final : public KubeflowJob {
 public:
  PyTorchJob()
      : KubeflowJob({.kind = "PyTorchJob",
                     .api_versions = "kubeflow.org/v1",
                     .aliases = "pytorchjobs",
                     .controller = "kubeflow.org/training-operator"},
                    "pytorchReplicaSpecs") {}

  [[nodiscard]] SetSpec Read(const Field& set) const override {
    set["spec"].Expect("pytorchReplicaSpecs runPolicy elasticPolicy nprocPerNode");
    SetSpec result = ReadRoles(set, "Master Worker");
    if (RolesIn(set) && result.roles.empty()) RolesIn(set).Error("there is no role; add a Master or a Worker");
    const Field least = set["spec"]["elasticPolicy"]["minReplicas"];
    result.least = least.Integer(1, manifest::kMaxReplicas).value_or(0);
    const auto is_too_few = [&](const ReplicaRole& role) { return !role.launches && role.pods < result.least; };
    if (std::ranges::any_of(result.roles, is_too_few)) least.Error("this is more than the workers' replicas; lower it");
    return result;
  }
};

}  // namespace

const Integration& Get() {
  static const PyTorchJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::pytorch_job

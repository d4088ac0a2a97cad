// Kubeflow's MPIJob. Its launcher is the pod of a Job.
#include "workloads/kubeflow_job.h"

namespace berth::workloads::kinds::mpi_job {
namespace {

class MpiJob final : public KubeflowJob {
 public:
  MpiJob()
      : KubeflowJob({.kind = "MPIJob",
                     .api_versions = "kubeflow.org/v2beta1 kubeflow.org/v1",
                     .aliases = "mpijobs",
                     .controller = "kubeflow.org/mpi-operator"},
                    "mpiReplicaSpecs", "Launcher Worker",
                    "slotsPerWorker runLauncherAsWorker sshAuthMountPath launcherCreationPolicy mpiImplementation "
                    "mainContainer cleanPodPolicy") {}

  [[nodiscard]] SetSpec Read(const Field& set) const override {
    SetSpec result = KubeflowJob::Read(set);
    if (const Field roles = RolesIn(set); roles && !roles["Launcher"])
      roles.Error("there is no Launcher, so nothing would run mpirun; add one");
    const bool launcher_follows =
        set["spec"]["launcherCreationPolicy"].Choice("AtStartup WaitForWorkersReady") != "AtStartup";
    for (ReplicaRole& role : result.roles) {
      if (role.launches && launcher_follows) role.made_at_once = 0;
    }
    return result;
  }

  [[nodiscard]] bool OwnsIndirectly(const Value& object) const override {
    return LabelOf(object, "training.kubeflow.org/operator-name") == "mpi-operator";
  }
};

}  // namespace

const Integration& Get() {
  static const MpiJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::mpi_job

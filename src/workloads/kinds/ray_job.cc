// KubeRay's RayJob. It makes a RayCluster, and a small Job that submits the work to it.
#include "workloads/parents.h"

namespace berth::workloads::kinds::ray_job {
namespace {

class RayJob final : public ParentIntegration {
 public:
  RayJob()
      : ParentIntegration({.kind = "RayJob",
                           .api_versions = "ray.io/v1 ray.io/v1alpha1",
                           .aliases = "rayjobs",
                           .suspension = {"spec"},
                           .controller = "ray.io/kuberay-operator",
                           .child_kind = "RayCluster"}) {}

  // KubeRay fails any other RayJob that is suspended.
  [[nodiscard]] bool AllowsSuspension(const Value& object) const override {
    return object["spec"]["shutdownAfterJobFinishes"].IsTrue() && object["spec"]["clusterSelector"].items().empty();
  }

  [[nodiscard]] std::vector<Value> MakeChildren(const Field& parent, const FindObject& /*find*/) const override {
    const Field spec = parent["spec"].Required();
    spec.Expect(
        "activeDeadlineSeconds backoffLimit rayClusterSpec submitterPodTemplate metadata clusterSelector "
        "submitterConfig managedBy deletionStrategy deletionPolicy entrypoint runtimeEnvYAML jobId submissionMode "
        "entrypointResources entrypointNumCpus entrypointNumGpus ttlSecondsAfterFinished preRunningDeadlineSeconds "
        "shutdownAfterJobFinishes suspend");
    if (spec["clusterSelector"].filled()) return {};
    if (!spec["shutdownAfterJobFinishes"].Flag()) {
      spec.Warn(
          "it keeps its GPUs after it ends, and cannot be suspended, so a preemption may fail it; set "
          "shutdownAfterJobFinishes: true");
    }
    Value cluster = MakeChild(parent, "ray.io/v1", "RayCluster", spec["rayClusterSpec"].Required().value());
    MergeMap(cluster.At("metadata"), "annotations", parent.value()["metadata"]["annotations"]);
    cluster.At("spec").At("suspend") = spec["suspend"].Flag();
    return {std::move(cluster)};
  }
};

}  // namespace

const Integration& Get() {
  static const RayJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::ray_job

// KubeRay's RayService. It makes a RayCluster, and during an upgrade a second. berth suspends those, as Kueue does.
#include "workloads/parents.h"

namespace berth::workloads::kinds::ray_service {
namespace {

class RayService final : public ParentIntegration {
 public:
  RayService()
      : ParentIntegration({.kind = "RayService",
                           .api_versions = "ray.io/v1 ray.io/v1alpha1",
                           .aliases = "rayservices",
                           .is_service = true,
                           .child_kind = "RayCluster"}) {}

  [[nodiscard]] std::vector<Value> MakeChildren(const Field& parent, const FindObject& /*find*/) const override {
    const Field spec = parent["spec"].Required();
    spec.Expect(
        "rayClusterDeletionDelaySeconds serviceUnhealthySecondThreshold deploymentUnhealthySecondThreshold "
        "serveService upgradeStrategy managedBy serveConfigV2 rayClusterConfig excludeHeadPodFromServeSvc suspend");
    if (spec["suspend"].Flag()) return {};
    Value cluster = MakeChild(parent, "ray.io/v1", "RayCluster", spec["rayClusterConfig"].Required().value());
    MergeMap(cluster.At("metadata"), "annotations", parent.value()["metadata"]["annotations"]);
    return {std::move(cluster)};
  }
};

}  // namespace

const Integration& Get() {
  static const RayService kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::ray_service

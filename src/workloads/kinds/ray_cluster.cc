// KubeRay's RayCluster: a head and groups of workers. With the autoscaler, the gang has each group's minReplicas.
#include <algorithm>

#include "manifest/core/pod.h"
#include "workloads/integration.h"

namespace berth::workloads::kinds::ray_cluster {
namespace {

constexpr const char* kRayGroupLabel = "ray.io/group";
constexpr const char* kHeadGroup = "headgroup";

ReplicaRole ReadWorkerGroup(const Field& group, bool is_autoscaled) {
  group.Expect(
      "groupName replicas minReplicas maxReplicas numOfHosts suspend template rayStartParams scaleStrategy "
      "idleTimeoutSeconds priority resources labels");
  const std::int64_t least = group["minReplicas"].Integer(0, manifest::kMaxReplicas).value_or(0);
  const std::int64_t most = group["maxReplicas"].Integer(0, kMaxInt32).value_or(kMaxInt32);
  if (least > most) group["minReplicas"].Error("this is more than maxReplicas; lower it");
  const std::int64_t asked = group["replicas"].Integer(0, manifest::kMaxReplicas).value_or(0);
  ReplicaRole role{.name = group["groupName"].Required().Text(),
                   .copies = group["suspend"].Flag() ? 0 : std::max(least, std::min(asked, most)),
                   .pods = group["numOfHosts"].Integer(0, manifest::kMaxReplicas).value_or(1)};
  if (is_autoscaled) role.required = std::min(least, role.copies) * role.pods;
  return role;
}

class RayCluster final : public Integration {
 public:
  RayCluster()
      : Integration({.kind = "RayCluster",
                     .api_versions = "ray.io/v1 ray.io/v1alpha1",
                     .aliases = "rayclusters",
                     .name_label = "ray.io/cluster",
                     .suspension = {"spec"},
                     .suspended_condition = "RayClusterSuspended",
                     .controller = "ray.io/kuberay-operator",
                     .parents = {"RayJob"},
                     .is_service = true,
                     .spares_stop_alone = true}) {}

  [[nodiscard]] SetSpec Read(const Field& set) const override {
    const Field spec = set["spec"];
    spec.Expect(
        "headGroupSpec workerGroupSpecs rayVersion suspend managedBy enableInTreeAutoscaling autoscalerOptions "
        "headServiceAnnotations gcsFaultToleranceOptions upgradeStrategy authOptions historyServerOptions "
        "networkPolicy tlsOptions");
    spec["headGroupSpec"].Required().Expect(
        "template rayStartParams headService serviceType enableIngress ingressOptions resources labels replicas");
    SetSpec result{.roles = {{.name = kHeadGroup, .launches = true}}, .suspended = spec["suspend"].Flag()};
    for (const Field& group : LimitRoles(spec["workerGroupSpecs"].Items())) {
      ReplicaRole role = ReadWorkerGroup(group, spec["enableInTreeAutoscaling"].Flag());
      if (std::ranges::count(result.roles, role.name, &ReplicaRole::name) > 0)
        group["groupName"].Error(fmt::format("two groups are named {}; rename one", Quoted(role.name)));
      result.roles.push_back(std::move(role));
    }
    return result;
  }

  [[nodiscard]] std::vector<Field> Templates(const Field& set) const override {
    std::vector<Field> templates{set["spec"]["headGroupSpec"]["template"]};
    for (const Field& group : LimitRoles(set["spec"]["workerGroupSpecs"].Items()))
      templates.push_back(group["template"]);
    return templates;
  }

  [[nodiscard]] std::string RoleNameOf(const Value& pod) const override { return LabelOf(pod, kRayGroupLabel); }

  // KubeRay ends a worker's name with random letters; a number is used here instead.
  std::string LabelPod(Value& pod, const PodPosition& position) const override {
    const ReplicaRole& role = position.role;
    SetLabel(pod, kRayGroupLabel, role.name);
    SetLabel(pod, "ray.io/node-type", role.launches ? "head" : "worker");
    return role.launches ? "head" : fmt::format("{}-worker-{}", role.name, position.copy * role.pods + position.index);
  }
};

}  // namespace

const Integration& Get() {
  static const RayCluster kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::ray_cluster

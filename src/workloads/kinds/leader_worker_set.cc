// LeaderWorkerSet: a number of groups, each with a leader and its workers.
#include <algorithm>

#include "manifest/core/pod.h"
#include "workloads/exclusive_topology.h"
#include "workloads/integration.h"

namespace berth::workloads::kinds::leader_worker_set {
namespace {

constexpr const char* kWorkerIndexLabel = "leaderworkerset.sigs.k8s.io/worker-index";

SetSpec ReadLeaderWorkerSet(const Field& set) {
  const Field spec = set["spec"];
  const Field group = spec["leaderWorkerTemplate"].Required();
  spec.Expect("replicas leaderWorkerTemplate rolloutStrategy startupPolicy networkConfig");
  group.Expect(
      "leaderTemplate workerTemplate size restartPolicy subGroupPolicy volumeClaimTemplates "
      "persistentVolumeClaimRetentionPolicy");
  const Field annotations = set["metadata"]["annotations"];
  const std::string level = annotations["leaderworkerset.sigs.k8s.io/exclusive-topology"].Text();
  const bool workers_follow =
      spec["startupPolicy"].Choice("LeaderCreated LeaderReady") == "LeaderReady" || !level.empty();
  const Field sub_groups = group["subGroupPolicy"];
  return {.roles = {{.name = "leader", .launches = true, .exclusive_level = level},
                    {.name = "worker",
                     .pods = group["size"].Integer(1, manifest::kMaxReplicas).value_or(1) - 1,
                     .made_at_once = workers_follow ? 0 : kSaturated,
                     .exclusive_level = level}},
          .groups = spec["replicas"].Integer(0, manifest::kMaxReplicas).value_or(1),
          .roles_alike = !group["leaderTemplate"],
          .sub_groups = {sub_groups["subGroupSize"].Integer(1, manifest::kMaxReplicas).value_or(0),
                         annotations["leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology"].Text(),
                         sub_groups["subGroupPolicyType"].Choice("LeaderWorker LeaderExcluded") == "LeaderExcluded"}};
}

class LeaderWorkerSet final : public Integration {
 public:
  LeaderWorkerSet()
      : Integration({.kind = "LeaderWorkerSet",
                     .api_versions = "leaderworkerset.x-k8s.io/v1",
                     .aliases = "leaderworkersets lws",
                     .name_label = "leaderworkerset.sigs.k8s.io/name",
                     .group_label = "leaderworkerset.sigs.k8s.io/group-index",
                     .is_service = true,
                     .changes_pods_in_place = true}) {}

  [[nodiscard]] SetSpec Read(const Field& set) const override { return ReadLeaderWorkerSet(set); }

  [[nodiscard]] std::vector<Field> Templates(const Field& set) const override {
    const Field group = set["spec"]["leaderWorkerTemplate"];
    return {group[group["leaderTemplate"] ? "leaderTemplate" : "workerTemplate"], group["workerTemplate"]};
  }

  [[nodiscard]] std::string RoleNameOf(const Value& pod) const override {
    const std::string& index = LabelOf(pod, kWorkerIndexLabel);
    if (index.empty()) return "";
    return index == "0" ? "leader" : "worker";
  }

  std::string LabelPod(Value& pod, const PodPosition& position) const override {
    const std::int64_t index = position.role.launches ? 0 : position.index + 1;
    SetLabel(pod, group_label, std::to_string(position.group));
    SetLabel(pod, kWorkerIndexLabel, std::to_string(index));
    return index == 0 ? std::to_string(position.group) : fmt::format("{}-{}", position.group, index);
  }

  [[nodiscard]] std::optional<std::int64_t> RankOf(const Value& pod) const override {
    const std::string& index = LabelOf(pod, kWorkerIndexLabel);
    return index.empty() ? std::nullopt : std::optional(ParseIndex(index));
  }

  [[nodiscard]] bool OwnsIndirectly(const Value& /*object*/) const override { return true; }

  void AddDefaults(Value& pod, const SetSpec& spec, const ReplicaRole& role) const override {
    const std::string group = LabelOf(pod, name_label) + "/" + LabelOf(pod, group_label);
    if (!role.exclusive_level.empty())
      GiveOwnDomain(pod, "group", group, role.exclusive_level, "leaderworkerset.sigs.k8s.io/group-key");
    const auto& [size, level, without_leader] = spec.sub_groups;
    if (size == 0 || level.empty() || (role.launches && without_leader)) return;
    // If the workers alone make whole subgroups, the leader is an extra pod of the first.
    const std::int64_t workers = spec.roles.back().pods;
    const bool leader_is_extra = workers % size == 0 && (workers + 1) % size != 0;
    const std::int64_t index = std::max<std::int64_t>(RankOf(pod).value_or(0) - (leader_is_extra ? 1 : 0), 0);
    GiveOwnDomain(pod, "subgroup", fmt::format("{}/{}", group, index / size), level,
                  "leaderworkerset.sigs.k8s.io/subgroup-key");
  }
};

}  // namespace

const Integration& Get() {
  static const LeaderWorkerSet kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::leader_worker_set

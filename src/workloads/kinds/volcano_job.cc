// Volcano's Job: each role is a task. It cannot be suspended, so its pods are evicted, and Volcano makes them anew.
#include <algorithm>

#include "manifest/core/pod.h"
#include "workloads/integration.h"

namespace berth::workloads::kinds::volcano_job {
namespace {

constexpr const char* kTaskLabel = "volcano.sh/task-spec";
constexpr const char* kTaskIndexLabel = "volcano.sh/task-index";

// The tasks' own minimums count only if the job's covers them all. The rest of it goes to the first tasks.
void RequireInAll(std::vector<ReplicaRole>& roles, std::int64_t least) {
  std::int64_t of_tasks = 0;
  for (const ReplicaRole& role : roles) of_tasks += role.CountRequired();
  std::int64_t left = least >= of_tasks ? least - of_tasks : least;
  for (ReplicaRole& role : roles) {
    const std::int64_t own = least >= of_tasks ? role.CountRequired() : 0;
    role.required = std::min(own + left, role.pods);
    left -= *role.required - own;
  }
}

class VolcanoJob final : public Integration {
 public:
  VolcanoJob()
      : Integration({.kind = kVolcanoJob,
                     .api_versions = "batch.volcano.sh/v1alpha1",
                     .aliases = "jobs vcjob vcjobs volcanojobs",
                     .name_label = "volcano.sh/job-name"}) {}

  [[nodiscard]] SetSpec Read(const Field& set) const override {
    const Field spec = set["spec"];
    spec.Expect(
        "schedulerName minAvailable volumes tasks policies plugins runningEstimate queue maxRetry "
        "ttlSecondsAfterFinished priorityClassName minSuccess networkTopology");
    if (spec["queue"].Text() != "default" && LabelOf(set.value(), kQueueLabel).empty())
      spec["queue"].WarnUnhonoured(fmt::format("name a LocalQueue in the label {}", kQueueLabel));
    spec["networkTopology"].WarnUnhonoured("give the pods the annotation kueue.x-k8s.io/podset-required-topology");
    SetSpec result{.priority_class = spec["priorityClassName"].Text()};
    for (const Field& task : LimitRoles(spec["tasks"].Required().Items())) {
      task.Expect("name replicas minAvailable template policies topologyPolicy maxRetry dependsOn partitionPolicy");
      for (const char* field : {"topologyPolicy", "partitionPolicy"})
        task[field].WarnUnhonoured("use berth.dev/gpu-link, or Kueue's topology annotations");
      ReplicaRole role{task["name"].Text(fmt::format("default{}", result.roles.size())), 1,
                       task["replicas"].Integer(0, manifest::kMaxReplicas).value_or(1)};
      role.required = task["minAvailable"].Integer(0, role.pods);
      if (task["dependsOn"]["name"].filled()) role.made_at_once = 0;
      result.roles.push_back(std::move(role));
    }
    if (const std::int64_t least = spec["minAvailable"].Integer(0, result.CountPods()).value_or(0); least > 0)
      RequireInAll(result.roles, least);
    return result;
  }

  [[nodiscard]] std::vector<Field> Templates(const Field& set) const override {
    std::vector<Field> templates;
    for (const Field& task : LimitRoles(set["spec"]["tasks"].Items())) templates.push_back(task["template"]);
    return templates;
  }

  [[nodiscard]] std::string RoleNameOf(const Value& pod) const override { return LabelOf(pod, kTaskLabel); }

  std::string LabelPod(Value& pod, const PodPosition& position) const override {
    SetLabel(pod, kTaskLabel, position.role.name);
    SetLabel(pod, kTaskIndexLabel, std::to_string(position.index));
    return fmt::format("{}-{}", position.role.name, position.index);
  }

  [[nodiscard]] std::optional<std::int64_t> RankOf(const Value& pod) const override {
    const std::string& index = LabelOf(pod, kTaskIndexLabel);
    return index.empty() ? std::nullopt : std::optional(ParseIndex(index));
  }

  void AddDefaults(Value& pod, const SetSpec& spec, const ReplicaRole& /*role*/) const override {
    if (!spec.priority_class.empty() && pod["spec"]["priorityClassName"].is_null())
      pod.At("spec").At("priorityClassName") = spec.priority_class;
  }
};

}  // namespace

const Integration& Get() {
  static const VolcanoJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::volcano_job

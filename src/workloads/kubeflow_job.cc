#include "workloads/kubeflow_job.h"

#include "manifest/core/pod.h"

namespace berth::workloads {
namespace {

constexpr const char* kReplicaTypeLabel = "training.kubeflow.org/replica-type";
constexpr const char* kReplicaIndexLabel = "training.kubeflow.org/replica-index";

}  // namespace

KubeflowJob::KubeflowJob(KindTraits traits, const char* roles_field)
    : Integration(std::move(traits)), roles_field_(roles_field) {
  name_label = "training.kubeflow.org/job-name";
  suspension = {"spec", "runPolicy"};
}

SetSpec KubeflowJob::ReadRoles(const Field& set, std::string_view names) const {
  const Field policy = set["spec"]["runPolicy"];
  policy["schedulingPolicy"].WarnUnhonoured(
      fmt::format("all pods start together, in the queue of the label {}", kQueueLabel));
  SetSpec result{.suspended = policy["suspend"].Flag()};
  const Field roles = RolesIn(set).Required();
  roles.Expect(names);
  for (const Field& entry : LimitRoles(roles.Members())) {
    entry.Expect("replicas template restartPolicy");
    ReplicaRole& role = result.roles.emplace_back(
        ReplicaRole{Lower(entry.name()), 1, entry["replicas"].Integer(0, manifest::kMaxReplicas).value_or(1)});
    role.launches = role.name != "worker";
    if (role.launches && role.pods != 1)
      entry["replicas"].Error(
          fmt::format("the {} can never start, since there must be exactly one; set this to 1", role.name));
  }
  return result;
}

std::vector<Field> KubeflowJob::Templates(const Field& set) const {
  std::vector<Field> templates;
  for (const Field& role : LimitRoles(RolesIn(set).Members())) templates.push_back(role["template"]);
  return templates;
}

std::string KubeflowJob::RoleNameOf(const Value& pod) const {
  const std::string& type = LabelOf(pod, kReplicaTypeLabel);
  return type.empty() ? LabelOf(pod, "training.kubeflow.org/job-role") : type;
}

std::string KubeflowJob::LabelPod(Value& pod, const PodPosition& position) const {
  const std::string& role = position.role.name;
  SetLabel(pod, kReplicaTypeLabel, role);
  SetLabel(pod, kReplicaIndexLabel, std::to_string(position.index));
  return role == "launcher" ? role : fmt::format("{}-{}", role, position.index);
}

std::optional<std::int64_t> KubeflowJob::RankOf(const Value& pod) const {
  if (LabelOf(pod, kReplicaTypeLabel) == "master") return -1;
  const std::string& index = LabelOf(pod, kReplicaIndexLabel);
  return index.empty() ? std::nullopt : std::optional(ParseIndex(index));
}

}  // namespace berth::workloads

#include "workloads/kubeflow_job.h"

#include "manifest/core/pod.h"

namespace berth::workloads {
namespace {

constexpr const char* kReplicaTypeLabel = "training.kubeflow.org/replica-type";
constexpr const char* kReplicaIndexLabel = "training.kubeflow.org/replica-index";

}  // namespace

KubeflowJob::KubeflowJob(KindTraits traits, const char* roles_field, const char* role_names, const char* other_fields)
    : Integration(std::move(traits)),
      roles_field_(roles_field),
      role_names_(role_names),
      fields_(fmt::format("{} runPolicy {}", roles_field, other_fields)) {
  if (controller.empty()) controller = "kubeflow.org/training-operator";
  name_label = "training.kubeflow.org/job-name";
  suspension = {"spec", "runPolicy"};
}

SetSpec KubeflowJob::Read(const Field& set) const {
  set["spec"].Expect(Trim(fields_));
  const Field least = set["spec"]["elasticPolicy"]["minReplicas"];
  const Field policy = set["spec"]["runPolicy"];
  policy["schedulingPolicy"].WarnUnhonoured(
      fmt::format("all pods start together, in the queue of the label {}", kQueueLabel));
  SetSpec result{.suspended = policy["suspend"].Flag()};
  const Field roles = RolesIn(set).Required();
  roles.Expect(role_names_);
  for (const Field& entry : LimitRoles(roles.Members())) {
    entry.Expect("replicas template restartPolicy");
    ReplicaRole& role = result.roles.emplace_back(
        ReplicaRole{Lower(entry.name()), 1, entry["replicas"].Integer(0, manifest::kMaxReplicas).value_or(1)});
    role.launches = Contains({"master", "chief", "launcher"}, role.name);
    if (role.name == "worker") role.required = least.Integer(1, manifest::kMaxReplicas);
    if (role.required > role.pods) least.Error("this is more than the workers' replicas; lower it");
    // PaddlePaddle's masters are parameter servers.
    if (role.launches && role.pods != 1 && kind != "PaddleJob")
      entry["replicas"].Error(
          fmt::format("the {} can never start, since there must be exactly one; set this to 1", role.name));
  }
  if (RolesIn(set) && result.roles.empty())
    roles.Error(fmt::format("there is no role; add a {}", Join(Words(role_names_), " or a ")));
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
  if (LabelOf(pod, kReplicaTypeLabel) == "master")
    return ParseIndex(LabelOf(pod, kReplicaIndexLabel)) - manifest::kMaxReplicas;
  const std::string& index = LabelOf(pod, kReplicaIndexLabel);
  return index.empty() ? std::nullopt : std::optional(ParseIndex(index));
}

}  // namespace berth::workloads

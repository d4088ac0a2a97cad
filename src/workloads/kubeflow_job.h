// What Kubeflow's training jobs have in common: a map of roles, a runPolicy, and the labels on their pods.
#pragma once

#include "workloads/integration.h"

namespace berth::workloads {

class KubeflowJob : public Integration {
 public:
  // `traits` needs only the kind, versions and aliases. `roles_field` names the spec's map of roles. `role_names` and
  // `other_fields` list those roles and the spec's further fields, separated by spaces.
  KubeflowJob(KindTraits traits, const char* roles_field, const char* role_names, const char* other_fields);

  [[nodiscard]] SetSpec Read(const Field& set) const override;
  [[nodiscard]] std::vector<Field> Templates(const Field& set) const override;
  [[nodiscard]] std::string RoleNameOf(const Value& pod) const override;
  std::string LabelPod(Value& pod, const PodPosition& position) const override;
  [[nodiscard]] std::optional<std::int64_t> RankOf(const Value& pod) const override;

 protected:
  [[nodiscard]] Field RolesIn(const Field& set) const { return set["spec"][roles_field_]; }

 private:
  const char* roles_field_;
  const char* role_names_;
  std::string fields_;
};

}  // namespace berth::workloads

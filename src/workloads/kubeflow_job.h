// What Kubeflow's training jobs have in common: a map of roles, a runPolicy, and the labels on their pods.
#pragma once

#include "workloads/integration.h"

namespace berth::workloads {

class KubeflowJob : public Integration {
 public:
  // `traits` needs only the kind, versions, aliases and controller. `roles_field` names the spec's map of roles.
  KubeflowJob(KindTraits traits, const char* roles_field);

  [[nodiscard]] std::vector<Field> Templates(const Field& set) const override;
  [[nodiscard]] std::string RoleNameOf(const Value& pod) const override;
  std::string LabelPod(Value& pod, const PodPosition& position) const override;
  [[nodiscard]] std::optional<std::int64_t> RankOf(const Value& pod) const override;

 protected:
  [[nodiscard]] Field RolesIn(const Field& set) const { return set["spec"][roles_field_]; }
  // `names` lists the kind's roles, separated by spaces. Every role except Worker must have exactly one pod.
  [[nodiscard]] SetSpec ReadRoles(const Field& set, std::string_view names) const;

 private:
  const char* roles_field_;
};

}  // namespace berth::workloads

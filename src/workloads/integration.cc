#include "workloads/integration.h"

#include <algorithm>

#include "manifest/core/pod.h"

namespace berth::workloads {

namespace kinds {
#define BERTH_KIND(name)    \
  namespace name {          \
  const Integration& Get(); \
  }
#include "workload_kinds.inc"
#undef BERTH_KIND
}  // namespace kinds

std::span<const Integration* const> Integrations() {
  static const std::array kAll{
#define BERTH_KIND(name) &kinds::name::Get(),
#include "workload_kinds.inc"
#undef BERTH_KIND
  };
  return kAll;
}

const Integration* FindIntegration(std::string_view kind) {
  for (const Integration* integration : Integrations()) {
    if (integration->kind == kind) return integration;
  }
  return nullptr;
}

bool IsSetKind(std::string_view kind) {
  const Integration* integration = FindIntegration(kind);
  return integration != nullptr && integration->child_kind.empty();
}

bool IsParentKind(std::string_view kind) { return FindIntegration(kind) != nullptr && !IsSetKind(kind); }

std::vector<Field> LimitRoles(std::vector<Field> roles) {
  constexpr size_t kMaxRoles = 100;
  if (roles.size() <= kMaxRoles) return roles;
  roles[kMaxRoles].Error(fmt::format("there are over {} roles, which is the limit; use replicas", kMaxRoles));
  roles.erase(roles.begin() + kMaxRoles, roles.end());
  return roles;
}

std::int64_t ParseIndex(const std::string& text) {
  return std::clamp<std::int64_t>(ParseInt(text).value_or(0), 0, manifest::kMaxReplicas);
}

}  // namespace berth::workloads

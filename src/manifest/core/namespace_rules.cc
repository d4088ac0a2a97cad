#include "manifest/core/namespace_rules.h"

#include <algorithm>

#include "api/field.h"

namespace berth::manifest {
namespace {

void SetIfAbsent(Value& map, std::string_view key, Value value) {
  if (map[key].is_null()) map.At(key) = std::move(value);
}

// An image's own user may be root, or a name, and the kubelet would refuse either.
void RestrictPod(Value& spec) {
  constexpr int kUsualUser = 1000;
  Value& security = spec.At("securityContext");
  SetIfAbsent(security, "runAsNonRoot", true);
  for (const char* id : {"runAsUser", "fsGroup"}) SetIfAbsent(security, id, kUsualUser);
  SetIfAbsent(security, "seccompProfile", Value::Map({{"type", "RuntimeDefault"}}));
}

void RestrictContainer(Value& container) {
  SetIfAbsent(container.At("securityContext"), "allowPrivilegeEscalation", false);
  SetIfAbsent(container.At("securityContext").At("capabilities"), "drop", Value::List({"ALL"}));
}

// The amount for a container that names none. A helper that runs beside the others gets little.
std::int64_t MakeUpAmount(const std::string& resource, std::int64_t quota, bool is_main) {
  const std::int64_t usual = resource == kCpu ? kMilli : Mebibytes(4096).value;
  const std::int64_t unit = resource == kCpu ? 1 : Mebibytes(1).value;
  return std::max(std::min(is_main ? usual : usual / 32, quota / 4) / unit * unit, unit);
}

}  // namespace

void NamespaceRules::Set(const ObjectKey& key, const Value* object) {
  if (key.kind == "Namespace") {
    is_restricted_.erase(key.name);
    // OpenShift restricts pods by itself, and refuses a user id that it has not given out.
    if (object != nullptr && LabelOf(*object, "pod-security.kubernetes.io/enforce") == "restricted" &&
        AnnotationOf(*object, "openshift.io/sa.scc.uid-range").empty())
      is_restricted_[key.name] = true;
    return;
  }
  specs_[key.ns].erase(key);
  if (object != nullptr) specs_[key.ns][key] = (*object)["spec"];
  if (specs_[key.ns].empty()) specs_.erase(key.ns);
}

std::map<std::string, std::int64_t> NamespaceRules::FindDemanded(const std::string& ns) const {
  std::map<std::string, std::int64_t> demanded;
  const auto specs = specs_.find(ns);
  if (specs == specs_.end()) return demanded;
  Findings ignored;
  for (const std::string resource : {kCpu, kMemory}) {
    for (const auto& [key, spec] : specs->second) {
      for (const std::string& name : {resource, "requests." + resource, "limits." + resource}) {
        if (spec["hard"][name].is_null()) continue;
        const std::int64_t hard = Field(spec["hard"][name], ignored).Amount(resource);
        std::int64_t& least = demanded.try_emplace(name == resource ? "requests." + name : name, hard).first->second;
        least = std::min(least, hard);
      }
    }
    for (const auto& [key, spec] : specs->second) {
      for (const Value& range : spec["limits"].items()) {
        if (!range["default"][resource].is_null()) demanded.erase("limits." + resource);
        if (!range["defaultRequest"][resource].is_null()) demanded.erase("requests." + resource);
      }
    }
  }
  return demanded;
}

Strings NamespaceRules::Fit(const std::string& ns, Value& pod) const {
  const std::map<std::string, std::int64_t> demanded = FindDemanded(ns);
  Strings made_up;
  if (is_restricted_.contains(ns)) RestrictPod(pod.At("spec"));
  for (const std::string list : {"initContainers", "containers"}) {
    if (!pod["spec"][list].is_list()) continue;
    for (Value& container : pod.At("spec").At(list).items()) {
      if (is_restricted_.contains(ns)) RestrictContainer(container);
      for (const auto& [name, quota] : demanded) {
        const Strings parts = Split(name, '.');
        const std::string& resource = parts[1];
        if (!container["resources"][parts[0]][resource].is_null() ||
            !container["resources"]["limits"][resource].is_null())
          continue;
        Value amount = container["resources"]["requests"][resource];
        if (amount.is_null()) {
          amount = FormatQuantity(resource, MakeUpAmount(resource, quota, list == "containers"));
          made_up.push_back(
              fmt::format("the namespace's ResourceQuota demands {}, so it gets {}", name, amount.text()));
        }
        container.At("resources").At(parts[0]).At(resource) = std::move(amount);
      }
    }
  }
  return made_up;
}

}  // namespace berth::manifest

#include "workloads/exclusive_topology.h"

#include <algorithm>

namespace berth::workloads {

void GiveOwnDomain(Value& pod, std::string_view sort, const std::string& unit, const std::string& level,
                   std::string_view replaced_label) {
  const std::string label = fmt::format("berth.dev/exclusive-{}", sort);
  const std::string value = fmt::format("{:016x}", StableHash(KeyOf(pod).ns + "/" + unit));
  SetLabel(pod, label, value);
  const auto requirement = [&](const char* op) {
    return Value::Map({{"key", label}, {"operator", op}, {"values", Value::List({value})}});
  };
  const auto add = [&](const char* affinity, std::vector<Value> requirements) {
    Value& terms = pod.At("spec").At("affinity").At(affinity).At("requiredDuringSchedulingIgnoredDuringExecution");
    std::erase_if(terms.items(), [&](const Value& term) {
      return std::ranges::any_of(term["labelSelector"]["matchExpressions"].items(),
                                 [&](const Value& each) { return each["key"].text() == replaced_label; });
    });
    terms.Append(
        Value::Map({{"labelSelector", Value::Map({{"matchExpressions", Value::List(std::move(requirements))}})},
                    {"namespaceSelector", Value::Map()},
                    {"topologyKey", level}}));
  };
  add("podAffinity", {requirement("In")});
  add("podAntiAffinity", {Value::Map({{"key", label}, {"operator", "Exists"}}), requirement("NotIn")});
}

}  // namespace berth::workloads

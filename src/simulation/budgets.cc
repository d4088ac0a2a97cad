#include "simulation/budgets.h"

#include <algorithm>

#include "manifest/core/selectors.h"
#include "scheduler/scheduling_info.h"

namespace berth::simulation {
namespace {

// A number of pods, or a percentage of `all`, rounded up.
std::int64_t PodsIn(const Value& amount, std::int64_t all) {
  const std::string& text = amount.text();
  if (!text.ends_with('%')) return std::clamp<std::int64_t>(amount.AsInt(), 0, kMaxInt32);
  return (std::clamp<std::int64_t>(ParseInt(text.substr(0, text.size() - 1)).value_or(0), 0, 100) * all + 99) / 100;
}

// A pod that was written by hand has no conditions.
bool IsHealthy(const Value& pod) {
  return !pod["spec"]["nodeName"].text().empty() && !IsBeingDeleted(pod) &&
         (pod["status"]["conditions"].is_null() || FindCondition(pod, "Ready") != nullptr);
}

}  // namespace

void ApplyDisruptionBudgets(const std::vector<Manifest>& settings, const std::vector<ExpandedPod>& pods,
                            engine::Engine& engine) {
  std::map<std::string, std::vector<std::pair<const Value*, Labels>>> by_namespace;
  std::map<std::string, Strings> guards;
  for (const auto& [file, budget] : settings) {
    const Value& spec = budget["spec"];
    if (budget["kind"].text() != "PodDisruptionBudget" || spec["selector"].is_null()) continue;
    for (size_t i = by_namespace.empty() ? 0 : pods.size(); i < pods.size(); ++i) {
      const Value& pod = pods[i].pod;
      if (!HasFinished(pod)) by_namespace[KeyOf(pod).ns].emplace_back(&pod, pod["metadata"]["labels"].AsStringMap());
    }
    Findings ignored;
    const Selector selector = manifest::ReadLabelSelector(Field(spec, ignored)["selector"]);
    const std::string id = scheduler::PodId(KeyOf(budget));
    std::int64_t expected = 0;
    std::int64_t healthy = 0;
    for (const auto& [pod, labels] : by_namespace[KeyOf(budget).ns]) {
      if (!Matches(selector, labels)) continue;
      ++expected;
      healthy += IsHealthy(*pod) ? 1 : 0;
      if (IsHealthy(*pod)) guards[scheduler::PodId(KeyOf(*pod))].push_back(id);
    }
    const std::int64_t desired = spec["maxUnavailable"].is_null() ? PodsIn(spec["minAvailable"], expected)
                                                                  : expected - PodsIn(spec["maxUnavailable"], expected);
    engine.SetAllowedDisruptions(id, budget["status"]["disruptionsAllowed"].AsInt(healthy - desired));
  }
  for (const auto& [pod, budgets] : guards) engine.SetDisruptionBudgets(pod, budgets);
}

}  // namespace berth::simulation

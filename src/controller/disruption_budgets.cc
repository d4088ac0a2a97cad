#include "controller/disruption_budgets.h"

#include "manifest/core/selectors.h"
#include "scheduler/pod_constraints_cache.h"

namespace berth::controller {

void DisruptionBudgets::Observe(const ObjectKey& key, const Value* object) {
  Entry& entry = budgets_[key.ns][key.name];
  Findings ignored;
  std::optional<Selector> selector;
  if (object != nullptr && !(*object)["spec"]["selector"].is_null())
    selector = manifest::ReadLabelSelector(Field(*object, ignored)["spec"]["selector"]);
  if (std::exchange(entry.selector, selector) != selector) {
    for (const auto& [id, record] : pod_cache_.pods()) {
      if (id.starts_with(key.ns) && id[key.ns.size()] == '/') due_pods_.insert(id);
    }
  }
  if (object == nullptr) return static_cast<void>(budgets_[key.ns].erase(key.name));
  const Value& status = (*object)["status"];
  const bool is_judged = status["observedGeneration"] == (*object)["metadata"]["generation"];
  entry.allowed = is_judged ? status["disruptionsAllowed"].AsInt() : 0;
  entry.desired_healthy = status["desiredHealthy"].AsInt();
  due_budgets_.emplace(key.ns, key.name);
}

void DisruptionBudgets::NotePod(const std::string& id) {
  if (!budgets_.empty() && budgets_.contains(scheduler::PodKey(id).ns)) due_pods_.insert(id);
}

void DisruptionBudgets::Shield(const std::string& id, bool shielded) {
  if (shielded) {
    shielded_.insert(id);
  } else {
    shielded_.erase(id);
  }
  due_pods_.insert(id);
}

bool DisruptionBudgets::Flush() {
  if (due_pods_.empty() && due_budgets_.empty()) return false;
  engine::Engine& engine = scheduler_.mutable_engine();
  for (const std::string& id : std::exchange(due_pods_, {})) {
    const std::string ns = scheduler::PodKey(id).ns;
    const PodRecord* record = pod_cache_.Find(id);
    const bool healthy = record != nullptr && record->stays() && record->ready;
    const Labels labels = healthy ? scheduler::UnpackLabels(record->labels) : Labels{};
    Strings guards;
    if (shielded_.contains(id)) guards.emplace_back("shield");
    for (auto& [name, entry] : budgets_[ns]) {
      const bool counts = healthy && entry.selector && Matches(*entry.selector, labels);
      if (counts) guards.push_back(fmt::format("{}/{}", ns, name));
      if (counts ? entry.healthy.insert(id).second : entry.healthy.erase(id) > 0) due_budgets_.emplace(ns, name);
    }
    engine.SetDisruptionBudgets(id, guards);
  }
  for (const auto& [ns, name] : std::exchange(due_budgets_, {})) {
    const auto found = budgets_[ns].find(name);
    if (found == budgets_[ns].end()) continue;
    // The budget's status lags behind berth's own evictions, but this count of healthy pods does not.
    const Entry& entry = found->second;
    engine.SetAllowedDisruptions(fmt::format("{}/{}", ns, name),
                                 std::min(entry.allowed, std::ssize(entry.healthy) - entry.desired_healthy));
  }
  return true;
}

}  // namespace berth::controller

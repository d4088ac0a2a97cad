#include "controller/agents.h"

#include "base/event_loop.h"

namespace berth::controller {

void Agents::Observe(const ObjectKey& key, const Value* object) {
  const std::string& node = key.name;
  const auto before = reports_.extract(node);
  const auto report = object != nullptr ? ReadAgentReport(*object) : std::nullopt;
  expecting_.erase(node);
  overused_.erase(node);
  // The scheduler ignores a GpuNode until its agent has reported.
  scheduler_.Observe(key, report ? object : nullptr);
  if (!report || !before || before.mapped().generation != report->generation ||
      report->generation >= (*object)["metadata"]["generation"].AsInt()) {
    behind_since_.erase(node);
    scheduler_.SetSilent(node, false);
  }
  if (!report) return;
  if (report->generation < (*object)["metadata"]["generation"].AsInt()) behind_since_.try_emplace(node, Uptime());
  if (!(*object)["spec"]["arrivals"].items().empty()) expecting_.insert(node);
  if (!report->overuses.empty()) overused_.insert(node);
  reports_[node] = *report;
}

void Agents::Step() {
  for (const auto& [node, since] : behind_since_) {
    if (Uptime() >= since + kAgentPatience) scheduler_.SetSilent(node, true);
  }
}

const AgentReport* Agents::ReportOf(const std::string& node) const {
  return reports_.contains(node) ? &reports_.at(node) : nullptr;
}

}  // namespace berth::controller

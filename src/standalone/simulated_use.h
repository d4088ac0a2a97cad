// Simulated cards report what labels tell them to; see manifest/core/usage_annotations.h. Untold, they are idle.
#pragma once

#include "monitoring/backend.h"

namespace berth::standalone {

class SimulatedUse {
 public:
  // Takes any object, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* object);
  void Sample(const monitoring::HeldJobs& jobs, const engine::Fleet& fleet, Time now,
              monitoring::Readings& readings) const;

 private:
  [[nodiscard]] double PercentOf(const char* label, const monitoring::UsageSession& tenure, const Node& node) const;

  std::map<ObjectKey, StringMap> labels_;  // Only of those that have one of the two.
};

}  // namespace berth::standalone

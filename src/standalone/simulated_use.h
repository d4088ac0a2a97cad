// Simulated GPUs report the usage set by labels (see manifest/core/usage_annotations.h), and are otherwise idle.
#pragma once

#include "monitoring/backend.h"

namespace berth::standalone {

class SimulatedUse {
 public:
  // Records the simulated-usage labels of any object. `object` is null once it is deleted.
  void Observe(const ObjectKey& key, const Value* object);
  void Sample(const monitoring::HeldJobs& jobs, const engine::Fleet& fleet, Time now,
              monitoring::Readings& readings) const;

 private:
  [[nodiscard]] double PercentOf(const char* label, const monitoring::UsageSession& session, const Node& node) const;

  std::map<ObjectKey, StringMap> labels_;  // The simulated compute and memory labels of objects that have either.
};

}  // namespace berth::standalone

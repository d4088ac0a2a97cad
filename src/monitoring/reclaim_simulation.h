// Finds the idle jobs whose cards would let a pending job start, by simulating on a separate engine.
#pragma once

#include "monitoring/backend.h"

namespace berth::monitoring {

class ReclaimSimulation {
 public:
  // Jobs earlier in `idle` are reclaimed first.
  ReclaimSimulation(MonitorBackend& backend, std::vector<const HeldJob*> idle, Time now);

  // Whether the pending workload would start if all idle jobs were stopped.
  bool MayHelp(const Workload& pending);
  // A minimal set of idle jobs, among those that `may_take` allows, whose cards let the pending workload start. Later
  // calls see it as running on those cards.
  std::vector<const HeldJob*> MakeRoom(Workload pending, const std::function<bool(const HeldJob&)>& may_take);

 private:
  void Assign(const std::string& pod);
  void Assign(const HeldJob& job);
  void Unassign(const HeldJob& job);

  engine::Engine engine_;
  std::map<std::string, Allocation> placed_;
  std::vector<const HeldJob*> idle_;  // Between calls, these jobs hold no cards in `engine_`.
};

}  // namespace berth::monitoring

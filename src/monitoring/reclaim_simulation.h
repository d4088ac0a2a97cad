// Finds the idle jobs whose cards would let a waiting one start, by trying it on an engine of its own.
#pragma once

#include "monitoring/backend.h"

namespace berth::monitoring {

class ReclaimSimulation {
 public:
  // Those of `idle` that come first are the first to be taken.
  ReclaimSimulation(MonitorBackend& backend, std::vector<const HeldJob*> idle, Time now);

  // Whether it would start if all were gone.
  bool MayHelp(const Workload& waiter);
  // The jobs that it needs gone, none too many, among those that it `may_take`. From then on it has their place.
  std::vector<const HeldJob*> MakeRoom(Workload waiter, const std::function<bool(const HeldJob&)>& may_take);

 private:
  void NodeAssignment(const std::string& pod);
  void NodeAssignment(const HeldJob& job);
  void Unassign(const HeldJob& job);

  engine::Engine engine_;
  std::map<std::string, Allocation> placed_;
  std::vector<const HeldJob*> idle_;  // Between calls, none is seated.
};

}  // namespace berth::monitoring

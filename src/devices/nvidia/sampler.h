// Reads what the cards are doing, and whose doing it is. Where the driver cannot tell the pods on a busy card apart, as
// under MPS, their compute is not known. On a MIG card only Hopper and later measure it, and only for a whole instance.
#pragma once

#include <functional>

#include "devices/nvidia/machine.h"
#include "model/telemetry.h"
#include "model/workload.h"

namespace berth::devices {

struct CardUser {
  std::string pod;
  std::vector<HeldCard> held;  // On this card.
};

class Sampler {
 public:
  // The machine must outlive it. `holder_of` gives the pod of a process, or "".
  Sampler(Machine& machine, std::function<std::string(pid_t)> holder_of)
      : machine_(machine), holder_of_(std::move(holder_of)) {}

  // `period` is how far back the use of processes is looked at.
  CardReading Read(int index, const std::vector<MigCard::Instance>& instances, const std::vector<CardUser>& users,
                   Duration period);

 private:
  struct ProcessUse {
    double memory = 0;
    double compute = 0;
    bool has_process = false;
  };
  struct Counters {
    std::shared_ptr<nvml::GpmSampleHandle> sample;
    Duration taken{};
    double compute = NAN;
  };
  using UseByPod = std::map<std::string, ProcessUse>;  // By pod, and under "" for all others.

  void ReadGauges(nvml::Device device, CardReading& card) const;
  // False if the driver does not say.
  bool AddCompute(nvml::Device device, Duration period, UseByPod& uses) const;
  double ComputeOf(nvml::Device device, const MigCard::Instance& instance);
  void ReadInstances(int index, const std::vector<MigCard::Instance>& instances,
                     const std::vector<CardProcess>& processes, CardReading& card);

  Machine& machine_;
  std::function<std::string(pid_t)> holder_of_;
  std::map<std::string, Counters> counters_;  // By an instance's UUID.
};

}  // namespace berth::devices

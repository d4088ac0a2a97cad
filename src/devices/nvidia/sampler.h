// Reads GPU utilization and attributes it to pods. A pod's compute is unknown where the driver cannot tell the pods on
// a busy card apart, as under MPS. Under MIG, only Hopper and later measure compute, and only per instance.
#pragma once

#include <functional>

#include "devices/nvidia/machine.h"
#include "model/telemetry.h"
#include "model/workload.h"

namespace berth::devices {

struct CardUser {
  std::string pod;
  std::vector<HeldCard> held;  // What the pod holds of this card.
};

class Sampler {
 public:
  // `machine` must outlive this object. `holder_of` gives the pod of a process, or "".
  Sampler(Machine& machine, std::function<std::string(pid_t)> holder_of)
      : machine_(machine), holder_of_(std::move(holder_of)) {}

  // Samples one card. `period` is how far back per-process utilization is read.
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
  using UseByPod = std::map<std::string, ProcessUse>;  // By pod; processes of no known pod are under "".

  void ReadGauges(nvml::Device device, CardReading& card) const;
  // Adds each process's utilization to its pod in `uses`. False if the driver does not report it.
  bool AddCompute(nvml::Device device, Duration period, UseByPod& uses) const;
  double ComputeOf(nvml::Device device, const MigCard::Instance& instance);
  void ReadInstances(int index, const std::vector<MigCard::Instance>& instances,
                     const std::vector<CardProcess>& processes, CardReading& card);

  Machine& machine_;
  std::function<std::string(pid_t)> holder_of_;
  std::map<std::string, Counters> counters_;  // By an instance's UUID.
};

}  // namespace berth::devices

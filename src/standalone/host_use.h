// The memory and CPU that running pods really use, from their cgroups.
#pragma once

#include <map>
#include <optional>

#include "runtime/resource_cgroup.h"

namespace berth::standalone {

class HostUse {
 public:
  struct Reading {
    std::int64_t memory = 0;
    double cpus = 0;  // The mean since the last reading, or else since the pod's start.
  };

  // Takes the pods' run ids and start times. Leaves out those that have no cgroup, and forgets all others.
  std::map<std::string, Reading> Read(const std::map<std::string, Time>& pods, Time now);

 private:
  struct Sample {
    Time time;
    Duration cpu_time{};
    double cpus = 0;
  };

  std::map<std::string, Sample> samples_;
};

}  // namespace berth::standalone

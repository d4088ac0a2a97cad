// Describes a workload's state in words. Each function takes the object with its status, as a server returns it.
#pragma once

#include <string>

#include "base/clock.h"
#include "document/value.h"

namespace berth::report {

// One word: Waiting, Running, Terminating, Succeeded, Complete, Failed or Idle; and for a notebook also Starting,
// Stopping or Stopped.
std::string StateOf(const Value& workload);

struct Cause {
  std::string reason;
  std::string message;
};
// Why the workload is waiting or has failed. Both fields are empty otherwise.
Cause CauseOf(const Value& workload);

// The workload's state as a sentence: "Waiting for capacity (Capacity): it needs 8 GPUs on one node; ..."
std::string Explain(const Value& workload, Time now);

// A sentence on the workload's evictions, "It was evicted: ...", or "" if there were none.
std::string DescribeEvictions(const Value& workload);

std::string SubmitterName(const Value& workload);
// The time since an RFC 3339 timestamp, or "".
std::string AgeOf(const Value& timestamp, Time now);

}  // namespace berth::report

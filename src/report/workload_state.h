// How a workload stands, in words. Each takes the object as a server hands it out.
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
// Why it waits or failed. Both are empty if it does neither.
Cause CauseOf(const Value& workload);

// "Waiting for capacity (Capacity): it needs 8 GPUs on one node; ..."
std::string Explain(const Value& workload, Time now);

// "It was evicted: ...", or "".
std::string DescribeEvictions(const Value& workload);

std::string SubmitterName(const Value& workload);
// The time since an RFC 3339 timestamp, or "".
std::string AgeOf(const Value& timestamp, Time now);

}  // namespace berth::report

// A workload that is evicted starts anew. What each attempt is told so that it can resume, and the record of them.
#pragma once

#include <set>

#include "base/clock.h"
#include "base/result.h"
#include "document/value.h"

namespace berth::manifest {

inline constexpr const char* kAttemptVariable = "BERTH_ATTEMPT";  // From 1.
inline constexpr const char* kCheckpointDirVariable = "BERTH_CHECKPOINT_DIR";
inline constexpr const char* kCheckpointUrlVariable = "BERTH_CHECKPOINT_URL";

// What kCheckpointAnnotation says. One of the first three is set.
struct CheckpointPlace {
  std::string url;
  std::string folder;
  std::string claim;
  std::string path_in_claim;
};
// "s3://bucket/run", "/data/run", "claim" or "claim/run".
Result<CheckpointPlace> ParseCheckpoint(std::string_view text);

// Gives a pod or a template on Kubernetes the variables, and the volume of `checkpoint` if that names a claim.
void PrepareForAttempts(Value& pod, const std::string& checkpoint);

struct Attempt {
  std::int64_t number = 0;
  std::optional<Time> start;
  std::string nodes;  // See ListNodes().
};
// Adds one that has ended to a list, which keeps the last twenty.
void RecordAttempt(Value& list, const Attempt& attempt, Time end, const std::string& why);
// "a, b, c and 5 more"
std::string ListNodes(const std::set<std::string>& nodes);

// kGpuFault, kNodeDrain or kNodeLost, if the message of an eviction ends with it in brackets; otherwise null.
const char* InterruptionReasonIn(std::string_view message);

}  // namespace berth::manifest

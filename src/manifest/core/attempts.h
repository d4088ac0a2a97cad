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

// Why an attempt ends through no fault of its own.
struct Disruption {
  std::string reason;  // kGpuFault, kIdle, or one of Kueue's, such as "InCohortReclamation".
  std::string message;

  // Whether a card or a node is the cause, and not berth's policy.
  [[nodiscard]] bool is_interruption() const;
  // Whether the workload goes behind the others of its priority. An idle one would otherwise get its cards right back.
  [[nodiscard]] bool loses_its_place() const;
  // "MESSAGE (REASON)", which is how it is stored.
  [[nodiscard]] std::string Describe() const { return fmt::format("{} ({})", message, reason); }
};
// The reason in such a stored text, if it is that of an interruption; otherwise null.
const char* InterruptionReasonIn(std::string_view message);

}  // namespace berth::manifest

// An evicted workload restarts as a new attempt. The variables that let an attempt resume, and the attempt history.
#pragma once

#include <set>

#include "api/field.h"
#include "base/clock.h"
#include "base/result.h"
#include "document/value.h"

namespace berth::manifest {

inline constexpr const char* kAttemptVariable = "BERTH_ATTEMPT";  // The attempt number, counted from 1.
inline constexpr const char* kCheckpointDirVariable = "BERTH_CHECKPOINT_DIR";
inline constexpr const char* kCheckpointUrlVariable = "BERTH_CHECKPOINT_URL";

// The parsed value of kCheckpointAnnotation. Exactly one of `url`, `folder` and `claim` is set.
struct CheckpointPlace {
  std::string url;
  std::string folder;
  std::string claim;
  std::string path_in_claim;
};
// "s3://bucket/run", "/data/run", "claim" or "claim/run".
Result<CheckpointPlace> ParseCheckpoint(std::string_view text);

// The value of kCheckpointEveryAnnotation: a duration, or zero for "stop".
std::optional<Duration> ReadCheckpointPeriod(const Field& field);

// Adds the attempt and checkpoint variables to a Kubernetes pod or template, and mounts `checkpoint` if it is a PVC.
// With `per_index`, each index of a sweep gets a folder of its own in that place.
void PrepareForAttempts(Value& pod, const std::string& checkpoint, bool per_index = false);

struct Attempt {
  std::int64_t number = 0;
  std::optional<Time> start;
  std::string nodes;  // See ListNodes().
};
// Appends a finished attempt to `list`, which keeps the last twenty.
void RecordAttempt(Value& list, const Attempt& attempt, Time end, const std::string& why);
// "a, b, c and 5 more"
std::string ListNodes(const std::set<std::string>& nodes);

// Why an attempt ends through no fault of its own.
struct Disruption {
  std::string reason;  // kGpuFault, kIdle, or one of Kueue's, such as "InCohortReclamation".
  std::string message;
  bool for_others = false;  // With kIdle: another job waits for the GPUs.

  // Whether a card or a node is the cause, and not berth's policy.
  [[nodiscard]] bool is_interruption() const;
  // Whether the workload is requeued behind others of its priority. Otherwise an idle one would get its GPUs back.
  [[nodiscard]] bool loses_its_place() const;
  // "MESSAGE (REASON)", which is how it is stored.
  [[nodiscard]] std::string Describe() const { return fmt::format("{} ({})", message, reason); }
};
// Extracts the reason from Disruption::Describe()'s text if a GPU or node was the cause; otherwise returns null.
const char* InterruptionReasonIn(std::string_view message);

}  // namespace berth::manifest

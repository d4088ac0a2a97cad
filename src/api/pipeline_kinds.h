// A PipelineRun holds a compiled pipeline and its parameters. It owns a PipelineStep for each container that it has
// come to, and a step owns a Job for each try. docs/pipelines.md lists their fields.
#pragma once

#include <algorithm>

#include "api/object.h"

namespace berth::inline api {

inline constexpr const char* kRunKind = "PipelineRun";
inline constexpr const char* kStepKind = "PipelineStep";
// On steps, and on their Jobs and pods.
inline constexpr const char* kRunLabel = "berth.dev/pipeline-run";
inline constexpr const char* kStepLabel = "berth.dev/pipeline-step";
inline constexpr const char* kStepContainer = "main";

inline bool IsPipelineKind(std::string_view kind) { return kind == kRunKind || kind == kStepKind; }

// How often it has been told to go on from its failed steps.
inline std::int64_t RetriesOf(const Value& run) {
  return std::max(run["spec"]["retries"].AsInt(), run["status"]["retries"].AsInt());
}

// Whether it has ended, and has not been told to go on since.
inline bool IsOver(const Value& run) { return HasFinished(run) && run["status"]["retries"].AsInt() == RetriesOf(run); }

inline Status CheckMayRetry(const Value& run) {
  if (IsOver(run) && !HasSucceeded(run)) return {};
  return Fail("{} {}; only a run that has failed can be retried", KeyOf(run).Title(),
              IsOver(run) ? "has succeeded" : "is still running");
}

// Whether a step is to run again: it failed, or came after a failure, and its run has been retried since.
inline bool IsOutdated(const Value& step, std::int64_t retries) {
  return step["spec"]["retries"].AsInt() < retries && HasFinished(step) &&
         (!HasSucceeded(step) || step["spec"]["afterFailure"].IsTrue());
}

// On Kubernetes: where steps mount the claim with the artifacts, and its name.
inline constexpr const char* kArtifactsPath = "/artifacts";
inline std::string ArtifactClaimOf(const Value& run) {
  return run["spec"]["volume"].is_null() ? "berth-artifacts" : run["spec"]["volume"].text();
}

}  // namespace berth::inline api

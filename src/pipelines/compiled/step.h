// From a task that is due to the spec of its PipelineStep, and from the files that it wrote to its outputs.
#pragma once

#include "base/clock.h"
#include "pipelines/compiled/inputs.h"

namespace berth::pipelines {

// Of all the output files of one step, which end up in its status.
inline constexpr size_t kMaxOutputBytes = 256 * size_t{1024};
// With it, the names of a run's Jobs fit a label.
inline constexpr size_t kLongestRunName = 28;

struct DueStep {
  std::string path;  // "for-loop-1[3]/train"
  const PipelineTask* task = nullptr;
  const DagScope* scope = nullptr;
  Ports inputs;
  StringMap facts;
  bool after_failure = false;           // A failure has led to it, or to one of its inputs.
  bool handles_exit = false;            // It is an exit handler, or part of one.
  const Value* retry_policy = nullptr;  // Its own, or else that of the nearest DAG around it.
  std::int64_t inputs_from = 0;         // The latest retry of its run in which a step before it was made.
};

// As a step sees them.
struct StepFolders {
  std::string artifacts;
  std::string outputs;  // For the files of its output parameters. Each pod finds it empty.
};

// What placeholders can say of a run; see Filler. `root` is a folder that all its steps share.
StringMap FactsOfRun(const Value& run, const std::string& root);
StringMap FactsOfTask(StringMap of_run, const PipelineTask& task, const std::string& path);
// An output may have any name, and that must not lead out of a folder.
std::string FileNameOf(std::string_view port);
// Of a folder, which no other run has.
std::string FolderNameOfRun(const Value& run);
// The same whenever it is asked for, so that no step is made twice.
std::string StepNameOf(const Value& run, const std::string& path);

// Steps with one `cacheKey` do the same work; `cache_scope` says among which runs. Without one, a step has no key.
Value SpecOfStep(const DueStep& due, const StepFolders& folders, const std::string& cache_scope, Findings& findings);
// The time to wait after so many failures; nothing if no try is left.
std::optional<Duration> PauseBeforeRetry(const Value& spec, std::int64_t failures);

// The names of the files that a step may write into StepFolders::outputs.
Strings OutputFilesOf(const Value& spec);
// Takes those that it did write. Gives {parameters, artifacts}.
Result<Value> ReadOutputs(const Value& spec, const StringMap& files);

}  // namespace berth::pipelines

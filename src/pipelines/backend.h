// What the loops of pipelines need of one server or of a cluster. A write that succeeds is later observed like any
// other change. A callback may come before the call has returned.
#pragma once

#include <functional>

#include "api/pipeline_kinds.h"
#include "pipelines/compiled/step.h"

namespace berth::pipelines {

struct BackendError {
  std::string message;  // Empty if it only means that a newer version is on its way.
  bool lasts = false;   // Asking again would not help.
};

class PipelineBackend {
 public:
  template <class T>
  using Then = std::function<void(const tl::expected<T, BackendError>&)>;

  virtual ~PipelineBackend() = default;

  // Creates an object that has no resourceVersion, and otherwise replaces that version.
  virtual void Save(Value object, Then<void> then) = 0;
  virtual void SaveStatus(const Value& run, const Value& status, Then<void> then) = 0;
  // Gives the files of OutputFilesOf() that exist. `note` is what the pod's helper left as its last message.
  virtual void Collect(const Value& step, const std::string& pod, const std::string& note, Then<StringMap> then) = 0;

  // "" unless something must change before the run can go on.
  [[nodiscard]] virtual std::string WhyHeld(const Value& run) const = 0;
  // Where the folders of the run's steps are, as those see it.
  [[nodiscard]] virtual std::string FolderOf(const Value& run) const = 0;
  // See StepFolders::outputs.
  [[nodiscard]] virtual std::string OutputsFolderOf(const std::string& step_folder) const = 0;
  // Runs with the same one may use each other's results.
  [[nodiscard]] virtual std::string CacheScopeOf(const Value& run) const = 0;
  [[nodiscard]] virtual bool HasArtifactsOf(const Value& step) const = 0;
  // Add what only this kind of store needs.
  virtual void FitStep(Value& step, const Value& run) const = 0;
  virtual void FitJob(Value& job) const = 0;
};

// In a run's folder: the one that all its steps share. No step has this name.
inline constexpr const char* kSharedFolder = "shared";

}  // namespace berth::pipelines

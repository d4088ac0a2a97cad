// A cache of the steps' Jobs and pods, with only the fields that show how an attempt is going.
#pragma once

#include <map>

#include "api/object.h"

namespace berth::pipelines {

struct AttemptPod {
  // Among a Job's pods, the one with the highest stage represents the attempt.
  enum class Stage : std::uint8_t { kLeaving, kFailed, kWaiting, kRunning, kSucceeded };

  std::string name;
  Stage stage = Stage::kWaiting;
  std::string created;
  std::string node;
  std::string cards;
  std::string start;
  std::string end;
  std::string failure;
  std::string note;  // The termination message of the helper container; see PipelineBackend::Collect().
};

struct Try {
  std::string uid;
  std::string step_uid;
  ObjectKey step;
  bool has_ended = false;
  bool has_succeeded = false;
  std::string failure;
};

class StepAttempts {
 public:
  // Takes any Job or Pod, or null once it is gone. Returns the step that it concerns, if any.
  std::optional<ObjectKey> Observe(const ObjectKey& key, const Value* object);
  [[nodiscard]] const Try* Find(const ObjectKey& job) const;
  // The Job's most advanced pod, as evictions can give it several. Null if it has none.
  [[nodiscard]] const AttemptPod* PodOf(const Try& job) const;

 private:
  std::optional<ObjectKey> ObservePod(const ObjectKey& key, const Value* pod);

  std::map<ObjectKey, Try> jobs_;
  std::map<std::string, std::map<std::string, AttemptPod>> pods_;  // By Job uid, then pod name.
  std::map<ObjectKey, std::pair<std::string, ObjectKey>> owners_;  // By pod: its Job's uid, and its step.
};

}  // namespace berth::pipelines

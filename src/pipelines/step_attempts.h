// The Jobs of steps and their pods, with only what says how a try stands.
#pragma once

#include <map>

#include "api/object.h"

namespace berth::pipelines {

struct AttemptPod {
  enum class Stage : std::uint8_t { kLeaving, kFailed, kWaiting, kRunning, kSucceeded };  // The last tells most.

  std::string name;
  Stage stage = Stage::kWaiting;
  std::string created;
  std::string node;
  std::string cards;
  std::string start;
  std::string end;
  std::string failure;
  std::string note;  // See PipelineBackend::Collect().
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
  // Of those that evictions have given it, the one that counts. Null if it has none.
  [[nodiscard]] const AttemptPod* PodOf(const Try& job) const;

 private:
  std::optional<ObjectKey> ObservePod(const ObjectKey& key, const Value* pod);

  std::map<ObjectKey, Try> jobs_;
  std::map<std::string, std::map<std::string, AttemptPod>> pods_;  // By their Job's uid, and their name.
  std::map<ObjectKey, std::pair<std::string, ObjectKey>> owners_;  // Of each pod: its Job's uid, and its step.
};

}  // namespace berth::pipelines

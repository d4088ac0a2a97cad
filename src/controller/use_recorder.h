// Keeps this month's spend and the queues' past use across a change of leader, in the Secret berth-use. A leader that
// dies loses what the pods that have ended since its last write had used since then.
#pragma once

#include "kube/reflector.h"
#include "scheduler/scheduler.h"

namespace berth::controller {

class UseRecorder {
 public:
  // Both must outlive it. berth itself is in `ns`.
  UseRecorder(kube::Session& session, scheduler::Scheduler& scheduler, const std::string& ns);

  [[nodiscard]] bool is_informed() const { return reflector_.settled(); }
  // Call once, before the scheduler is told of any pod.
  void Restore();
  void NoteChange() { changed_ = true; }
  // Writes the record if that is due, and the status of each UsageLimit.
  void Step(kube::Api& api);
  void Save(kube::Api& api);

 private:
  scheduler::Scheduler& scheduler_;
  Value secret_;
  bool restored_ = false;
  bool changed_ = false;
  Duration saved_at_{};
  std::map<std::string, Value> statuses_;
  kube::Reflector reflector_;
};

}  // namespace berth::controller

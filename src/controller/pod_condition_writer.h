// Writes why each pod waits where users look: in its PodScheduled condition, and in events on it and on its Job.
//
// A pod that starts at once is never written to. A new reason is written within about a second, new figures for the
// same reason only now and then, and all of it at a bounded rate.
#pragma once

#include "controller/events.h"
#include "controller/pod_cache.h"

namespace berth::controller {

class PodConditionWriter {
 public:
  // All must outlive it.
  PodConditionWriter(kube::Api& api, scheduler::Scheduler& scheduler, PodCache& pod_cache, const Owners& owners,
                     Events& events)
      : api_(api), scheduler_(scheduler), pod_cache_(pod_cache), owners_(owners), events_(events) {}

  void NoteChange() { due_ = true; }
  void Nominate(const std::string& id, std::string node) { nominations_[id] = std::move(node); }
  void Step();

 private:
  struct Update {
    int staleness = 0;  // 0 for a pod that shows nothing, 1 for a wrong reason, 2 for old figures.
    std::string id;
    std::string reason;
    std::string message;
    bool wants_node = false;
  };

  std::vector<Update> Gather(Duration now);
  void Write(const Update& update, Duration now);
  void PostEvents(const Update& update, const std::string& uid, const std::string& owner_uid);

  kube::Api& api_;
  scheduler::Scheduler& scheduler_;
  PodCache& pod_cache_;
  const Owners& owners_;
  Events& events_;
  std::map<std::string, std::string> nominations_;
  std::map<std::pair<std::string, std::string>, Duration> told_;  // Time of the last event, by owner uid and reason.
  bool due_ = true;
  Duration last_round_{};
  Duration next_round_{};
};

}  // namespace berth::controller

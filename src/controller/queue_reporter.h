// Writes what each ClusterQueue and LocalQueue uses into its status, when that has changed, about once a second.
#pragma once

#include "kube/resources.h"
#include "scheduler/scheduler.h"

namespace berth::controller {

class QueueReporter {
 public:
  // Takes a queue of either kind, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* object);
  void NoteChange() { due_ = true; }
  // No callback of `api` may come after this has gone.
  void Step(kube::Api& api, scheduler::Scheduler& scheduler);

 private:
  struct Entry {
    std::string path;
    std::string uid;
    bool old_spelling = false;
    Value condition;  // The queue's Active condition, as the API server has it.
    Value written;
  };

  void Write(kube::Api& api, const ObjectKey& key, Entry& entry, Value status);

  std::map<ObjectKey, Entry> queues_;
  bool due_ = true;
  Duration next_round_{};
};

}  // namespace berth::controller

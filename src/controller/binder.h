// Binds the pods that the engine has placed. Usually that is one write: a Binding annotated with the allocation.
//
// What must come first (volumes, ResourceClaims, a flavor's NoExecute tolerations, Kueue's gates, an agent's consent)
// is done for a whole gang before any of it is bound. A pod gives up its allocation only once it is certain that no
// bind of it can still land.
#pragma once

#include <list>
#include <memory>

#include "controller/claim_writer.h"
#include "controller/device_prebinder.h"
#include "controller/events.h"
#include "controller/pod_cache.h"
#include "kube/api.h"

namespace berth::controller {

class Binder {
 public:
  // All must outlive it, and no callback of `api` may come after it has gone.
  Binder(kube::Api& api, scheduler::Scheduler& scheduler, PodCache& pod_cache, DevicePreBinder& prebinder,
         ClaimWriter& claim_writer, Events& events)
      : api_(api),
        scheduler_(scheduler),
        pod_cache_(pod_cache),
        prebinder_(prebinder),
        claim_writer_(claim_writer),
        events_(events) {}

  void Start(std::vector<std::pair<std::string, Allocation>> starts);
  // Binds the pods whose volumes and cards are ready, and requeues those whose preparation has failed.
  void FollowUp();
  // Requeues the pod and its gang if they are still being prepared. Returns whether they were.
  bool Cancel(const std::string& id);

 private:
  struct Task {
    std::string id;
    std::string uid;
    Allocation allocation;
    Strings claims;
    int attempts = 0;
  };

  struct BindGroup {
    std::vector<Task> tasks;
    int writes = 0;  // API writes in flight.
    std::string failure;
    Duration deadline{};
    Duration written_at{};   // When the last write to a ResourceClaim was answered.
    bool announced = false;  // The nodes' agents have been asked to prepare the cards.
  };

  Status Prepare(const std::shared_ptr<BindGroup>& bind_group, Task& task);
  void PatchPod(const std::shared_ptr<BindGroup>& bind_group, const Task& task, const Value& pod, const Node& node);
  void ClaimVolume(const std::shared_ptr<BindGroup>& bind_group, const std::string& ns,
                   const manifest::VolumeChoice& choice, const std::string& node);
  Result<bool> IsReady(BindGroup& bind_group);
  Result<bool> AreAgentsReady(BindGroup& bind_group);
  void Bind(Task task);
  void Verify(const Task& task, const std::string& error);
  void SendBack(const Task& task, Reason reason, const std::string& why);

  kube::Api& api_;
  scheduler::Scheduler& scheduler_;
  PodCache& pod_cache_;
  DevicePreBinder& prebinder_;
  ClaimWriter& claim_writer_;
  Events& events_;
  std::list<std::shared_ptr<BindGroup>> bind_groups_;
};

}  // namespace berth::controller

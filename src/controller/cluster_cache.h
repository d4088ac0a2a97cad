// One controller's view of a cluster. Every replica watches the nodes and the settings, which the webhook needs; the
// leader also watches the pods, and schedules. When a replica stops leading, its cache is destroyed and rebuilt.
#pragma once

#include <list>
#include <memory>

#include "controller/leader.h"

namespace berth::controller {

class ClusterCache {
 public:
  // Called for each change to a Node or a setting.
  using Listener = std::function<void(const ObjectKey&, const Value*)>;

  // The session must outlive it. The GPU config is in `ns`.
  ClusterCache(kube::Session& session, const std::string& ns, scheduler::Scheduler::Options options,
               Listener listener = nullptr);

  void Lead(Leader::Options options);
  void Step();

  // Whether all nodes and settings have been listed at least once, so that the webhook can answer.
  [[nodiscard]] bool can_review() const;
  scheduler::Scheduler& scheduler() { return scheduler_; }
  // Null unless this replica is the leader.
  [[nodiscard]] Leader* leader() const { return leader_.get(); }

 private:
  void ObserveSetting(const kube::ApiResource& resource, const ObjectKey& key, const Value* object);
  void ObserveConfigMap(const ObjectKey& key, const Value* object);
  // Tells the leader if `change` has changed a node.
  void ChangeNodes(const std::function<void()>& change);

  kube::Session& session_;
  Listener listener_;
  scheduler::Scheduler scheduler_;
  QueueReporter queues_;
  Agents agents_{scheduler_};
  std::map<ObjectKey, std::map<const kube::ApiResource*, Value>> settings_;  // Stored without status.
  std::list<kube::Reflector> reflectors_;
  std::unique_ptr<Leader> leader_;
};

}  // namespace berth::controller

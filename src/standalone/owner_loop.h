// The standalone counterpart of Kubernetes' Job and Deployment controllers and its garbage collector.
#pragma once

#include <map>
#include <set>
#include <string>

#include "manifest/catalog.h"
#include "standalone/owned_pods.h"
#include "workloads/dependencies.h"

namespace berth::standalone {

class OwnerLoop {
 public:
  OwnerLoop(store::Store& store, const manifest::Catalog& catalog) : store_(store), catalog_(catalog) {}

  // An owner must be observed before its pods.
  void Observe(const store::Change& change);
  // Requires that every change so far was observed.
  void Reconcile(Time now);
  [[nodiscard]] Time next_wake() const { return wakes_.empty() ? kFarFuture : wakes_.begin()->first; }

  // The pods of the Job or Deployment with this uid, or null if there is none.
  [[nodiscard]] const OwnedPods* Find(const std::string& uid) const;

  [[nodiscard]] const workloads::DependencyTracker& dependencies() const { return dependencies_; }

 private:
  void ObservePod(const store::Change& change);
  void Step(const std::string& uid, Time now);

  store::Store& store_;
  const manifest::Catalog& catalog_;
  std::map<std::string, OwnedPods> owned_pods_;  // By the owner's uid.
  std::map<ObjectKey, std::string> uids_;        // Maps each owner, and each unfinished pod, to the owner's uid.
  workloads::DependencyTracker dependencies_;
  std::set<std::string> touched_;
  std::set<std::pair<Time, std::string>> wakes_;
};

}  // namespace berth::standalone

// Does for one server what Kubernetes' Job and Deployment controllers and its garbage collector do.
#pragma once

#include <map>
#include <set>
#include <string>

#include "control/local/brood.h"
#include "manifest/catalog.h"

namespace berth {

class OwnerLoop {
 public:
  OwnerLoop(Store& store, const Catalog& catalog) : store_(store), catalog_(catalog) {}

  // An owner must be observed before its pods.
  void Observe(const Change& change);
  // Requires that every change so far was observed.
  void Reconcile(Time now);
  [[nodiscard]] Time next_wake() const { return wakes_.empty() ? kFarFuture : wakes_.begin()->first; }

  // Null unless a Job or Deployment has this uid.
  [[nodiscard]] const Brood* Find(const std::string& uid) const;

 private:
  void ObservePod(const Change& change);
  void Step(const std::string& uid, Time now);

  Store& store_;
  const Catalog& catalog_;
  std::map<std::string, Brood> broods_;    // By the owner's uid.
  std::map<ObjectKey, std::string> uids_;  // Of each owner; and for each pod that has not ended, of its owner.
  std::set<std::string> touched_;
  std::set<std::pair<Time, std::string>> wakes_;
};

}  // namespace berth

// What DaemonSets take of a node that is yet to be bought. On a node that exists, their pods are counted like any
// other.
#pragma once

#include <map>

#include "api/object.h"
#include "model/workload.h"

namespace berth::scheduler {

class DaemonOverhead {
 public:
  // Takes a DaemonSet, or null once it is gone. Returns whether the overhead may have changed.
  bool Set(const ObjectKey& key, const Value* object);
  void SubtractFrom(Node& node) const;

 private:
  std::map<ObjectKey, std::pair<NodeRules, Resources>> daemons_;
};

}  // namespace berth::scheduler

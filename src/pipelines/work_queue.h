// The keys of objects to reconcile, now or at a later time.
#pragma once

#include <set>

#include "api/object.h"
#include "base/clock.h"

namespace berth::pipelines {

class WorkQueue {
 public:
  void Add(const ObjectKey& key, Time when = {}) { entries_.emplace(when, key); }
  [[nodiscard]] Time next() const { return entries_.empty() ? kFarFuture : entries_.begin()->first; }

  std::set<ObjectKey> TakeDue(Time now) {
    std::set<ObjectKey> due;
    while (next() <= now) due.insert(entries_.extract(entries_.begin()).value().second);
    return due;
  }

 private:
  std::set<std::pair<Time, ObjectKey>> entries_;
};

}  // namespace berth::pipelines

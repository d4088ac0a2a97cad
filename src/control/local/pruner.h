// Removes old jobs and pods, and with the pods their logs.
#pragma once

#include <map>
#include <set>

#include "base/clock.h"
#include "store/store.h"

namespace berth {

// A Job or pod goes `keep_for` after it ended, or when ttlSecondsAfterFinished says so. The oldest go earlier once
// more than `keep_count` Jobs, or more than that many pods, have ended.
struct Retention {
  Duration keep_for = std::chrono::days(7);
  std::int64_t keep_count = 10'000;
};

class Pruner {
 public:
  Pruner(Store& store, Retention retention) : store_(store), retention_(retention) {}

  void Observe(const Change& change);
  void Reconcile(Time now);
  [[nodiscard]] Time next_wake() const { return by_expiry_.empty() ? kFarFuture : by_expiry_.begin()->first; }

 private:
  using Age = std::pair<Time, std::int64_t>;  // The end, and for a tie the revision.
  struct Entry {
    Age age;
    Time expiry;
  };

  void Forget(const ObjectKey& key);
  void Prune(ObjectKey key);

  Store& store_;
  Retention retention_;
  std::map<ObjectKey, Entry> ended_;
  // Both point into `ended_`.
  std::map<std::string, std::map<Age, const ObjectKey*>> by_kind_and_age_;
  std::map<Time, std::map<Age, const ObjectKey*>> by_expiry_;
};

}  // namespace berth

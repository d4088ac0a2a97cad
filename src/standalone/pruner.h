// Removes old jobs and pods, and with the pods their logs.
#pragma once

#include <map>
#include <set>

#include "base/clock.h"
#include "store/store.h"

namespace berth::standalone {

// A Job or pod goes `keep_for` after it ended, or when a Job's ttlSecondsAfterFinished says so. A user's oldest go
// earlier once more than `keep_count` of their Jobs, or of their pods, have ended.
struct Retention {
  Duration keep_for = std::chrono::days(7);
  std::int64_t keep_count = 10'000;
};

class Pruner {
 public:
  Pruner(store::Store& store, Retention retention) : store_(store), retention_(retention) {}

  void Observe(const store::Change& change);
  void Reconcile(Time now);
  [[nodiscard]] Time next_wake() const;

 private:
  using Age = std::pair<Time, std::int64_t>;             // The end, and for a tie the revision.
  using OwnerEntries = std::map<Age, const ObjectKey*>;  // Points into `ended_`.
  struct Entry {
    Age age;
    Time expiry;
    std::string owned;  // Its kind and user.
  };

  // When its oldest must go to make room.
  [[nodiscard]] Time Overflows(const OwnerEntries& owned) const;
  void Forget(const ObjectKey& key);
  void Prune(ObjectKey key);

  store::Store& store_;
  Retention retention_;
  std::map<ObjectKey, Entry> ended_;
  std::map<std::string, OwnerEntries> by_owner_;
  std::map<Time, OwnerEntries> by_expiry_;
};

}  // namespace berth::standalone

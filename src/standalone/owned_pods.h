// The pods of one Job or Deployment that have not ended, and what became of those that just did.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "store/store.h"
#include "workloads/owner.h"

namespace berth::standalone {

struct OwnedPods {
  struct Pod {
    std::string uid;
    std::optional<int> index;
    std::string template_hash;
    bool running = false;
    bool leaving = false;
    bool evicted = false;
    std::string node;
  };
  // Since the owner's status was last written. That happens in the same transaction, so nothing is counted twice.
  struct UncountedPods {
    std::int64_t succeeded = 0;
    std::int64_t failed = 0;
    std::string last_failure;  // "pod a-0 failed: it exited with status 3"
    bool timed_out = false;
    std::int64_t evicted = 0;  // Pods that have ended for it.
    std::string last_eviction;
    std::vector<int> completed_indexes;
  };

  ObjectKey owner;
  std::map<std::string, Pod> pods;
  UncountedPods uncounted;

  // Takes one of the owner's pods, or null once it is gone.
  void Observe(const std::string& name, const Value* pod);
};

// Makes the set of pods match its owner: replaces pods of an older template, dismisses those that are too many, waiting
// ones first, and creates those that are missing.
class ReplicaManager {
 public:
  ReplicaManager(store::Store& store, const OwnedPods& owned_pods, const Value& owner, const workloads::OwnerSpec& spec,
                 Time now);

  // A Job leaves its running pods be; a Deployment replaces them too.
  void DeleteOutdated(bool running_too);
  void DeleteBeyond(std::int64_t wanted, std::string_view reason);
  // `progress` needs only what has succeeded. A pod that is leaving is replaced only once it has gone.
  void CreateMissing(workloads::Progress progress, std::int64_t first_number);

 private:
  void DeleteWithoutFailure(const std::string& name, std::string_view reason);

  store::Store& store_;
  const OwnedPods& owned_pods_;
  const Value& owner_;
  const workloads::OwnerSpec& spec_;
  Time now_;
  std::string template_hash_;
  std::set<std::string> deleted_;
};

}  // namespace berth::standalone

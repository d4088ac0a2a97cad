// The unfinished pods of one Job or Deployment, and the outcomes of those that just finished.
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
  struct Failure {
    Value pod;
    std::string cause;  // "pod a-0 failed: it exited with status 3"
  };

  // Pod outcomes not yet in the owner's status. That is updated in the same transaction, so none is counted twice.
  struct UncountedPods {
    std::int64_t succeeded = 0;
    std::vector<Failure> failures;
    std::int64_t evicted = 0;  // Pods that ended because they were evicted.
    std::string last_eviction;
    workloads::IndexSet completed_indexes;
    std::int64_t peak_memory = 0;
    std::string last_end;  // The latest of their end times.
    std::string queue;     // The ClusterQueue of the last that ended.
  };

  ObjectKey owner;
  std::map<std::string, Pod> pods;
  UncountedPods uncounted;

  // Records a change to one of the owner's pods. `pod` is null once it is deleted.
  void Observe(const std::string& name, const Value* pod);
};

// Makes the set of pods match its owner's spec: replaces pods of an older template, deletes surplus pods (pending ones
// first), and creates missing ones.
class ReplicaManager {
 public:
  ReplicaManager(store::Store& store, const OwnedPods& owned_pods, const Value& owner, const workloads::OwnerSpec& spec,
                 Time now);

  // Deletes pods of an older template. A Job keeps its running pods; a Deployment replaces them too.
  void DeleteOutdated(bool running_too);
  void DeleteBeyond(std::int64_t wanted, std::string_view reason);
  // `progress` need only describe the succeeded pods. A terminating pod is replaced only once it is gone.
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

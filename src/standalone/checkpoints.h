// The default checkpoint folders, for jobs that name no location. Each is in use by a Job, a Deployment, a Notebook or
// a pod without an owner, until that object and all its pods are gone. An empty folder is then removed. Any other is
// kept until its user removes it, and a KeptCheckpoint in the store says whose it was.
#pragma once

#include <map>
#include <set>

#include "base/process.h"
#include "store/store.h"

namespace berth::standalone {

struct KeptCheckpoint {
  std::string id;  // The folder's name.
  std::string path;
  uid_t user = 0;
  ObjectKey workload;  // Empty if the store does not know, as for a job that is newer than a restored backup.
  Time since;
  std::int64_t order = 0;  // Higher for one that was kept later.
};

class CheckpointFolders {
 public:
  // With an empty `root`, jobs get no default folder. The store must outlive this object.
  CheckpointFolders(store::Store& store, std::string root) : store_(store), root_(std::move(root)) {}

  static std::string PathOf(const std::string& root, const Value& workload);

  void Observe(const store::Change& change);
  Status Make(const Value& pod) const;
  // Records the folders that have just fallen out of use, in the transaction that removes their workloads.
  void RecordKept();
  // Both remove empty folders, so call them only when all writes are committed. SweepStrays() is for after a crash.
  void Sweep();
  void SweepStrays() const;

  // The folders that have files and are not in use, oldest first.
  [[nodiscard]] std::vector<KeptCheckpoint> Kept() const;
  // Whether a workload with this key, or a pod that is left of it, uses a folder.
  [[nodiscard]] bool IsInUseBy(const ObjectKey& workload) const;
  Status Remove(const KeptCheckpoint& kept) const;

 private:
  struct Use {
    std::int64_t objects = 0;
    ObjectKey workload;
  };

  store::Store& store_;
  std::string root_;
  std::map<ObjectKey, std::string> folder_of_;
  std::map<std::string, Use> uses_;
  std::map<std::string, ObjectKey> released_;  // Folders that are no longer in use, with their last workloads.
  Strings to_sweep_;
};

}  // namespace berth::standalone

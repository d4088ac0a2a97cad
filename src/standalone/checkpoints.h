// The default checkpoint folders, for jobs that name no location. Each belongs to a Job, a Deployment or a pod without
// an owner, and is removed once that object and all its pods are deleted, or when it finishes if the folder is empty.
#pragma once

#include <map>
#include <set>

#include "store/store.h"

namespace berth::standalone {

class CheckpointFolders {
 public:
  // With an empty `root`, jobs get no default folder.
  explicit CheckpointFolders(std::string root) : root_(std::move(root)) {}

  static std::string PathOf(const std::string& root, const Value& pod);

  void Observe(const store::Change& change);
  Status Make(const Value& pod) const;
  // Both remove folders, so call them only when all writes are committed. SweepStrays() cleans up after a crash.
  void Sweep();
  void SweepStrays() const;

 private:
  std::string root_;
  std::map<ObjectKey, std::string> folder_of_;
  std::map<std::string, std::int64_t> users_;
  Strings unused_;
  Strings ended_;
};

}  // namespace berth::standalone

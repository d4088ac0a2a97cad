// The folders that jobs get for their checkpoints unless they name a place. One belongs to a Job, a Deployment or a
// pod without an owner, and goes once that and all its pods have; an empty one goes when it ends.
#pragma once

#include <map>
#include <set>

#include "store/store.h"

namespace berth::standalone {

class CheckpointFolders {
 public:
  // With an empty `root` there are none.
  explicit CheckpointFolders(std::string root) : root_(std::move(root)) {}

  static std::string PathOf(const std::string& root, const Value& pod);

  void Observe(const store::Change& change);
  Status Make(const Value& pod) const;
  // Both remove folders, so call them only when all writes are committed. The second finds what a crash has left.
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

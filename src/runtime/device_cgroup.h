// Keeps processes from opening cards and MIG instances that are not theirs, by a device cgroup of version 1 or 2. It
// needs root.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"
#include "model/node.h"

namespace berth::runtime {

class DeviceCgroup {
 public:
  // Makes a cgroup below this process's own, in which these character devices cannot be opened.
  static Result<DeviceCgroup> Create(const std::string& id, const std::vector<dev_t>& hidden);
  // Kills what is still inside the fence of this id, if there is one, and removes it.
  static void Remove(const std::string& id);
  // Whether fences can be made here, tried on a real one: "cgroup v1" or "cgroup v2".
  static Result<std::string> Probe(const Node& node);

  // Moves the calling process inside.
  [[nodiscard]] Status Enter() const;

 private:
  explicit DeviceCgroup(std::string folder) : folder_(std::move(folder)) {}

  std::string folder_;
};

}  // namespace berth::runtime

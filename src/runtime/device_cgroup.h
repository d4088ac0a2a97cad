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
  // Hides the devices in a version 2 cgroup that exists, since a process can be in only one of those. Returns false if
  // devices are under version 1.
  static Result<bool> ApplyTo(const std::string& folder, const std::vector<dev_t>& hidden);
  // Kills the processes left in the cgroup with this id, if it exists, and removes it.
  static void Remove(const std::string& id);
  // Tests whether device cgroups work here by creating one. Returns "cgroup v1" or "cgroup v2".
  static Result<std::string> Probe(const Node& node);

  // Moves the calling process into the cgroup.
  [[nodiscard]] Status Enter() const;

 private:
  explicit DeviceCgroup(std::string folder) : folder_(std::move(folder)) {}

  std::string folder_;
};

}  // namespace berth::runtime

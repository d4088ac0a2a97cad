// Finding and removing cgroups, of version 1 or 2.
#pragma once

#include <string>

#include "base/result.h"

namespace berth::runtime {

struct Hierarchy {
  std::string mount;
  std::string own_folder;  // This process's cgroup.
  int version = 0;
};

// The version 1 hierarchy that has this controller, or else that of version 2.
Result<Hierarchy> FindHierarchy(const std::string& controller);

// Kills the processes left in the cgroup, if it exists, and removes it.
void RemoveCgroup(const std::string& folder);

}  // namespace berth::runtime

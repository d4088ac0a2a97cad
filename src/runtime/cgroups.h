// Finding, reading and removing cgroups, of version 1 or 2.
#pragma once

#include <map>
#include <string>

#include "base/result.h"
#include "base/text.h"

namespace berth::runtime {

struct Hierarchy {
  std::string mount;
  std::string own_folder;  // This process's cgroup.
  int version = 0;
};

// The version 1 hierarchy that has this controller, or else that of version 2.
Result<Hierarchy> FindHierarchy(const std::string& controller);

// The sum of these entries of a file with "NAME NUMBER" on each line.
std::int64_t SumIn(const std::string& file, const Strings& names);
// The bytes that a cgroup uses, without the page cache.
std::int64_t ReadMemoryOf(const std::string& folder, int version);
// The same for each pod of a kubelet, by uid. `root` is where the machine's cgroups are mounted.
std::map<std::string, std::int64_t> ReadMemoryOfPods(const std::string& root);

// Kills the processes left in the cgroup, if it exists, and removes it.
void RemoveCgroup(const std::string& folder);

}  // namespace berth::runtime

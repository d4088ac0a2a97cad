#include "runtime/cgroups.h"

#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/text.h"

namespace berth::runtime {
namespace {

// This process's cgroup in the controller's version 1 hierarchy, or in the version 2 one.
std::optional<std::string> OwnCgroup(const std::string& controller, int version) {
  for (const std::string& line : Split(ReadFile("/proc/self/cgroup").value_or(""), '\n')) {
    const Strings parts = Split(line, ':');
    if (parts.size() < 3 || !(version == 1 ? Contains(Split(parts[1], ','), controller) : parts[0] == "0")) continue;
    return line.substr(parts[0].size() + parts[1].size() + 2);
  }
  return std::nullopt;
}

}  // namespace

Result<Hierarchy> FindHierarchy(const std::string& controller) {
  const Strings mounts = Split(ReadFile("/proc/self/mountinfo").value_or(""), '\n');
  for (const int version : {1, 2}) {
    const auto own = OwnCgroup(controller, version);
    for (const std::string& mount : mounts) {
      // "ID PARENT DEVICE ROOT FOLDER ... - TYPE SOURCE OPTIONS"
      const Strings words = Words(mount);
      if (!own || words.size() < 10 || !own->starts_with(words[3])) continue;
      const std::string& type = words[words.size() - 3];
      const bool matches =
          version == 1 ? type == "cgroup" && Contains(Split(words.back(), ','), controller) : type == "cgroup2";
      if (matches) return Hierarchy{words[4], words[4] + "/" + own->substr(words[3].size()), version};
    }
  }
  return Fail("no {} cgroup is mounted", controller);
}

void RemoveCgroup(const std::string& folder) {
  constexpr int kMaxRounds = 100;
  for (int round = 0; round < kMaxRounds && rmdir(folder.c_str()) != 0 && errno == EBUSY; ++round) {
    for (const std::string& member : Words(ReadFile(folder + "/cgroup.procs").value_or(""))) {
      if (const auto pid = ParseInt(member); pid && *pid > 0) kill(static_cast<pid_t>(*pid), SIGKILL);
    }
    usleep(2000);
  }
}

}  // namespace berth::runtime

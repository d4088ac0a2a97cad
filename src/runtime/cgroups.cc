#include "runtime/cgroups.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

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

std::int64_t SumIn(const std::string& file, const Strings& names) {
  const Strings words = Words(ReadFile(file).value_or(""));
  std::int64_t sum = 0;
  for (size_t i = 0; i + 1 < words.size(); i += 2)
    sum += Contains(names, words[i]) ? ParseInt(words[i + 1]).value_or(0) : 0;
  return sum;
}

std::int64_t ReadMemoryOf(const std::string& folder, int version) {
  return SumIn(folder + "/memory.stat", version == 1 ? Strings{"total_rss", "total_shmem"} : Strings{"anon", "shmem"});
}

// A pod's cgroup is kubepods/burstable/podUID, or under systemd kubepods.slice/.../kubepods-burstable-podUID.slice.
std::map<std::string, std::int64_t> ReadMemoryOfPods(const std::string& root) {
  constexpr size_t kUidSize = 36;
  std::error_code ignored;
  const int version = std::filesystem::exists(root + "/cgroup.controllers", ignored) ? 2 : 1;
  std::map<std::string, std::int64_t> bytes;
  for (std::vector<std::filesystem::path> open{version == 2 ? root : root + "/memory"}; !open.empty();) {
    std::filesystem::directory_iterator entry(open.back(), ignored);
    for (open.pop_back(); entry != end(entry); entry.increment(ignored)) {
      if (!entry->is_directory(ignored)) continue;
      std::string name = entry->path().stem();
      std::ranges::replace(name, '_', '-');
      if (const size_t at = name.rfind("pod"); at != std::string::npos && name.size() == at + 3 + kUidSize) {
        bytes[name.substr(at + 3)] = ReadMemoryOf(entry->path(), version);
      } else if (name.starts_with("kube") || name == "burstable" || name == "besteffort") {
        open.push_back(entry->path());
      }
    }
  }
  return bytes;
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

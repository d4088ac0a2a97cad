#include "runtime/resource_cgroup.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "model/quantity.h"
#include "runtime/cgroups.h"

namespace berth::runtime {
namespace {

constexpr const char* kParent = "/berth-jobs";
// Version 1 has a soft limit for this, but newer kernels drop what is written to it.
constexpr const char* kShareAttribute = "trusted.berth.memory-share";
constexpr std::int64_t kCpuPeriodMicroseconds = 100'000;

std::int64_t NumberIn(const std::string& file) { return ParseInt(Trim(ReadFile(file).value_or(""))).value_or(0); }

Status WriteNumber(const std::string& file, std::int64_t number) { return WriteFile(file, std::to_string(number)); }

std::string ParentOf(const std::string& folder) { return folder.substr(0, folder.rfind('/')); }

}  // namespace

// Under version 2 a cgroup that has processes, as the server's has, cannot pass controllers on. So the pods are beside
// it.
Result<ResourceCgroup> ResourceCgroup::FindParents() {
  const Hierarchy memory = BERTH_TRY(FindHierarchy("memory"));
  ResourceCgroup cgroup;
  cgroup.version_ = memory.version;
  cgroup.memory_ = cgroup.cpu_ = cgroup.accounting_ =
      (memory.version == 2 ? memory.mount : memory.own_folder) + kParent;
  if (memory.version == 2) return cgroup;
  for (const auto& [controller, parent] : {std::pair("cpu", &cgroup.cpu_), std::pair("cpuacct", &cgroup.accounting_)}) {
    const Hierarchy hierarchy = BERTH_TRY(FindHierarchy(controller));
    if (hierarchy.version != 1) return Fail("no {} cgroup is mounted", controller);
    *parent = hierarchy.own_folder + kParent;
  }
  return cgroup;
}

Result<ResourceCgroup> ResourceCgroup::Find(const std::string& id) {
  static const Result<ResourceCgroup> kParents = FindParents();
  return kParents.map([&](const ResourceCgroup& parents) { return parents.Beside(id); });
}

ResourceCgroup ResourceCgroup::Beside(const std::string& id) const {
  ResourceCgroup other = *this;
  other.id_ = id;
  return other;
}

Strings ResourceCgroup::Parents() const {
  Strings parents{memory_};
  for (const std::string& each : {cpu_, accounting_}) {
    if (!Contains(parents, each)) parents.push_back(each);
  }
  return parents;
}

std::int64_t ResourceCgroup::MemoryOfAll() const {
  const std::string above = ParentOf(memory_);
  const std::int64_t allowed =
      version_ == 1 ? SumIn(above + "/memory.stat", {"hierarchical_memory_limit"}) : NumberIn(above + "/memory.max");
  const std::int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const std::int64_t all = allowed > 0 ? std::min(allowed, machine) : machine;
  return all - std::min(all / 16, Mebibytes(8192).value);
}

Status ResourceCgroup::Make() const {
  const auto make = [](const std::string& folder) -> Status {
    if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST) return FailErrno("cannot make the cgroup {}", folder);
    return {};
  };
  for (const std::string& parent : Parents()) {
    BERTH_TRY(make(parent));
    if (version_ == 2) {
      for (const std::string& folder : {ParentOf(parent), parent})
        BERTH_TRY(WriteFile(folder + "/cgroup.subtree_control", "+memory +cpu"));
    }
    BERTH_TRY(make(FolderIn(parent)));
  }
  return WriteNumber(memory_ + Named("/memory.limit_in_bytes", "/memory.max"), MemoryOfAll());
}

Status ResourceCgroup::Bound(const ResourceBounds& bounds) const {
  const std::string memory = FolderIn(memory_);
  const std::string cpu = FolderIn(cpu_);
  const std::int64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
  const std::int64_t memory_share =
      bounds.memory_request > 0 ? bounds.memory_request : MemoryOfAll() / kMilli * bounds.milli_machine;
  if (version_ == 2) {
    BERTH_TRY(WriteNumber(memory + "/memory.low", memory_share));
  } else if (setxattr(memory.c_str(), kShareAttribute, &memory_share, sizeof memory_share, 0) != 0) {
    return FailErrno("cannot set an attribute of the cgroup {}", memory);
  }
  if (bounds.memory_limit > 0) {
    BERTH_TRY(WriteNumber(memory + Named("/memory.limit_in_bytes", "/memory.max"), bounds.memory_limit));
    // The file is missing where the kernel does not count swap.
    const std::string swap = memory + Named("/memory.memsw.limit_in_bytes", "/memory.swap.max");
    if (PathExists(swap)) BERTH_TRY(WriteNumber(swap, version_ == 1 ? bounds.memory_limit : 0));
  }
  // The whole machine has a weight of 10,000, which is the most that version 2 takes.
  const std::int64_t weight = bounds.cpu_request > 0 ? Scale(bounds.cpu_request, 10, cpus) : bounds.milli_machine * 10;
  BERTH_TRY(WriteNumber(cpu + Named("/cpu.shares", "/cpu.weight"), std::clamp<std::int64_t>(weight, 10, 10'000)));
  if (bounds.cpu_limit == 0 || bounds.cpu_limit >= cpus * kMilli) return {};
  const std::int64_t quota = std::max<std::int64_t>(bounds.cpu_limit * kCpuPeriodMicroseconds / kMilli, 1000);
  const Status limited = WriteNumber(cpu + Named("/cpu.cfs_quota_us", "/cpu.max"), quota);
  return version_ == 1 ? Status() : limited;  // Version 1 refuses more than a cgroup above allows, which then binds.
}

Result<ResourceCgroup> ResourceCgroup::Create(const std::string& id, const ResourceBounds& bounds) {
  constexpr int kMaxTries = 5;  // The last pod to end removes the parent, and may do so just now.
  ResourceCgroup cgroup = BERTH_TRY(Find(id));
  Status made = cgroup.Make();
  for (int tries = 1; !made && tries < kMaxTries; ++tries) made = cgroup.Make();
  if (made) made = cgroup.Bound(bounds);
  if (made) return cgroup;
  cgroup.Remove();
  return tl::unexpected(made.error());
}

Result<int> ResourceCgroup::Probe() {
  if (geteuid() != 0) return Fail("the server is not root");
  const ResourceCgroup cgroup = BERTH_TRY(Create(fmt::format("probe-{}", getpid()), {}));
  cgroup.Remove();
  return cgroup.version_;
}

bool ResourceCgroup::Exists() const { return PathExists(FolderIn(memory_)); }

// Moving one thread takes no lock on all others, which would cost milliseconds. Should the kernel have to choose a
// victim, the score makes it one that is over its share, and not the server.
Status ResourceCgroup::Enter() const {
  for (const std::string& parent : Parents())
    BERTH_TRY(WriteFile(FolderIn(parent) + Named("/tasks", "/cgroup.procs"), "0"));
  return WriteNumber("/proc/self/oom_score_adj", OomScoreWithinShare());
}

std::int64_t ResourceCgroup::OomScoreWithinShare() const {
  return std::clamp<std::int64_t>(kMilli - Scale(ShareIn(FolderIn(memory_)), kMilli, MemoryOfAll()), 2, kMilli);
}

void ResourceCgroup::SetOomScores(bool is_over_share) const {
  const std::int64_t score = is_over_share ? kMilli : OomScoreWithinShare();
  for (const std::string& pid : Words(ReadFile(FolderIn(memory_) + "/cgroup.procs").value_or("")))
    static_cast<void>(WriteNumber(fmt::format("/proc/{}/oom_score_adj", pid), score));  // It may have exited.
}

std::int64_t ResourceCgroup::ReadMemory() const { return MemoryIn(FolderIn(memory_)); }

std::int64_t ResourceCgroup::ReadMemoryShare() const { return ShareIn(FolderIn(memory_)); }

std::int64_t ResourceCgroup::ReadHeadroom() const {
  return NumberIn(memory_ + Named("/memory.limit_in_bytes", "/memory.max")) - MemoryIn(memory_);
}

void ResourceCgroup::Remove() const {
  for (const std::string& parent : Parents()) {
    RemoveCgroup(FolderIn(parent));
    rmdir(parent.c_str());
  }
}

std::int64_t ResourceCgroup::MemoryIn(const std::string& folder) const { return ReadMemoryOf(folder, version_); }

std::int64_t ResourceCgroup::ShareIn(const std::string& folder) const {
  if (version_ == 2) return NumberIn(folder + "/memory.low");
  std::int64_t share = 0;
  getxattr(folder.c_str(), kShareAttribute, &share, sizeof share);
  return share;
}

std::optional<ResourceUse> ResourceCgroup::Read() const {
  if (!Exists()) return std::nullopt;
  const std::string folder = FolderIn(accounting_);
  const std::int64_t microseconds =
      version_ == 1 ? NumberIn(folder + "/cpuacct.usage") / 1000 : SumIn(folder + "/cpu.stat", {"usage_usec"});
  return ResourceUse{MemoryIn(FolderIn(memory_)), Duration(microseconds / 1000)};
}

bool ResourceCgroup::HasOomKill() const {
  return SumIn(FolderIn(memory_) + Named("/memory.oom_control", "/memory.events"), {"oom_kill"}) > 0;
}

// The kernel goes by single processes, so it could spare a pod of many small ones, and kill another's large one.
bool ResourceCgroup::IsToGiveWay() const {
  const std::int64_t all = NumberIn(memory_ + Named("/memory.limit_in_bytes", "/memory.max"));
  const auto excess_of = [&](const std::string& folder) { return MemoryIn(folder) - ShareIn(folder); };
  if (all == 0 || MemoryIn(memory_) < all - all / 32) return false;
  const std::int64_t own = excess_of(FolderIn(memory_));
  int others = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator each(memory_, error), end; !error && each != end; each.increment(error)) {
    if (!each->is_directory(error) || each->path().filename() == id_) continue;
    if (excess_of(each->path()) > own) return false;
    ++others;
  }
  return own > 0 && others > 0;
}

}  // namespace berth::runtime

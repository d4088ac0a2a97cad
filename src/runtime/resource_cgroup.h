// Enforces a pod's memory and CPU, by cgroups of version 1 or 2. It needs root.
//
// All pods are below one cgroup, which may use the machine's memory but for a reserve. Each pod has limits, if it names
// any, and shares, which count only under contention: CPU time is split by them, and when memory runs out the pod that
// is furthest over its share is ended.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/result.h"

namespace berth::runtime {

struct ResourceBounds {
  // In bytes, and in thousandths of a CPU. Zero for none.
  std::int64_t memory_limit = 0;
  std::int64_t cpu_limit = 0;
  std::int64_t memory_request = 0;
  std::int64_t cpu_request = 0;
  std::int64_t milli_machine = 0;  // The part of the machine that stands in for a request that is not given.
};

struct ResourceUse {
  std::int64_t memory = 0;  // Without the page cache.
  Duration cpu_time{};
};

class ResourceCgroup {
 public:
  // Tests whether it works here, and returns the version.
  static Result<int> Probe();
  static Result<ResourceCgroup> Create(const std::string& id, const ResourceBounds& bounds);
  // The cgroup of this id, which need not exist.
  static Result<ResourceCgroup> Find(const std::string& id);
  // The same hierarchies, for another id.
  [[nodiscard]] ResourceCgroup Beside(const std::string& id) const;

  [[nodiscard]] bool Exists() const;
  // Moves the calling process, which must have one thread, into the cgroup.
  [[nodiscard]] Status Enter() const;
  // Kills the processes that are left in it.
  void Remove() const;

  [[nodiscard]] std::optional<ResourceUse> Read() const;
  [[nodiscard]] bool HasOomKill() const;
  // Whether all pods together are nearly out of memory, and this one is furthest over its share.
  [[nodiscard]] bool IsToGiveWay() const;
  // The memory that all pods together can still take.
  [[nodiscard]] std::int64_t ReadHeadroom() const;
  // The bytes that it uses, and those that it is sure of when pods compete.
  [[nodiscard]] std::int64_t ReadMemory() const;
  [[nodiscard]] std::int64_t ReadMemoryShare() const;
  // Tells the kernel whether to kill its processes before those of any pod that is within its share.
  void SetOomScores(bool is_over_share) const;

  // Empty under version 1.
  [[nodiscard]] std::string unified_folder() const { return version_ == 2 ? FolderIn(memory_) : ""; }

 private:
  static Result<ResourceCgroup> FindParents();
  ResourceCgroup() = default;

  [[nodiscard]] std::string FolderIn(const std::string& parent) const { return parent + "/" + id_; }
  [[nodiscard]] const char* Named(const char* in_v1, const char* in_v2) const { return version_ == 1 ? in_v1 : in_v2; }
  [[nodiscard]] std::vector<std::string> Parents() const;
  [[nodiscard]] std::int64_t MemoryIn(const std::string& folder) const;
  [[nodiscard]] std::int64_t ShareIn(const std::string& folder) const;
  [[nodiscard]] std::int64_t MemoryOfAll() const;
  [[nodiscard]] std::int64_t OomScoreWithinShare() const;
  Status Make() const;
  Status Bound(const ResourceBounds& bounds) const;

  int version_ = 0;
  std::string id_;
  // The parent of all pods' cgroups, in the hierarchy of each controller.
  std::string memory_;
  std::string cpu_;
  std::string accounting_;
};

}  // namespace berth::runtime

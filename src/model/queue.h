// The parts of Kueue's API objects that affect scheduling decisions.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/quantity.h"
#include "model/selector.h"
#include "model/usage_limit.h"

namespace berth::inline model {

struct Flavor {
  Labels node_labels;
  std::vector<Taint> node_taints;
  std::vector<Toleration> tolerations;
  std::string fault;  // The error in the flavor's manifest; empty if there is none.
  std::string topology;
};

struct Topology {
  Strings levels;  // Node label keys, widest level first.
  std::string fault;
};

struct FlavorQuota {
  std::string flavor;
  Resources nominal;
  Resources borrowing_limit;  // A resource that is not listed has no limit.
  Resources lending_limit;
};

// A pod takes all of a group's resources from one of its flavors, tried in order.
struct ResourceGroup {
  Strings covered;
  std::vector<FlavorQuota> flavors;
};

enum class StopPolicy : std::uint8_t { kNone, kHold, kHoldAndDrain };

// Which running workloads may be preempted, by their priority relative to the pending workload's.
enum class Victims : std::uint8_t { kNever, kLowerPriority, kLowerOrNewerEqualPriority, kAny };

struct PreemptionPolicy {
  Victims within_queue = Victims::kNever;
  Victims reclaim = Victims::kNever;
  bool while_borrowing = false;  // borrowWithinCohort
  std::int64_t max_priority_threshold = kSaturated;
};

struct Fungibility {
  bool next_when_borrowing = false;
  bool next_when_preempting = true;
  bool prefer_preemption = false;
};

// The parent cohort and fair sharing weight, which both a ClusterQueue and a Cohort have.
struct Membership {
  std::string parent;
  std::optional<std::int64_t> weight_milli;  // Set only if the object has `fairSharing`.
};

struct ClusterQueue {
  std::string name;
  std::vector<ResourceGroup> groups;
  std::optional<Selector> namespace_selector;  // If unset, the queue admits no namespace.
  Membership membership;
  PreemptionPolicy preemption;
  Fungibility fungibility;
  Duration min_run_time{};  // Until then, its jobs make way only for a queue that takes its quota back.
  bool strict_fifo = false;
  bool by_past_use = false;  // Admission fair sharing: the queue's LocalQueues are ordered by past usage.
  StopPolicy stop = StopPolicy::kNone;
  std::string fault;
};

struct Cohort {
  std::vector<ResourceGroup> groups;  // The cohort's own quota, in addition to its members'.
  Membership membership;
  std::string fault;
};

struct LocalQueue {
  std::string cluster_queue;
  StopPolicy stop = StopPolicy::kNone;
  std::int64_t weight_milli = kMilli;
  std::string fault;
};

// The LocalQueue that takes a workload with this queue label, if it exists.
inline std::string LocalQueueName(const std::string& label) { return label.empty() ? "default" : label; }

inline constexpr size_t kMaxCohortDepth = 32;

struct Policy {
  std::map<std::string, Flavor> flavors;
  std::map<std::string, Topology> topologies;
  std::map<std::string, ClusterQueue> cluster_queues;
  std::map<std::string, Cohort> cohorts;                                  // Implicit cohorts need no entry.
  std::map<std::string, std::map<std::string, LocalQueue>> local_queues;  // By namespace, then by name.
  std::map<std::string, Labels> namespace_labels;
  std::map<std::string, UsageLimit> usage_limits;
  bool gpus_need_a_queue = false;
  bool hides_other_namespaces = false;  // Messages do not tell of their queues.

  // Whether any queue or cohort has quota for GPUs. Work without a queue is then a guest.
  [[nodiscard]] bool HasGpuQuota() const;
  [[nodiscard]] const LocalQueue* FindLocalQueue(const std::string& ns, const std::string& name) const;
  // Why the queues below this cohort can admit nothing, or "" if they can.
  // Without `with_faults`, only a cycle or too many levels count.
  [[nodiscard]] std::string WhyBroken(const std::string& cohort, bool with_faults = true) const;
  // Why the queue admits nothing, or "" if it is active.
  [[nodiscard]] std::string WhyInactive(const ClusterQueue& queue) const;
  // The error message for a LocalQueue that does not exist. It suggests the queue that was probably meant.
  [[nodiscard]] std::string DescribeMissingLocalQueue(const std::string& ns, const std::string& name) const;
};

template <class Map>
Strings KeysOf(const Map& map) {
  Strings keys;
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

// The keys among which to look for one that `name` misspells: of a large map, only those that sort next to it.
template <class Map>
Strings KeysNear(const Map& map, const std::string& name) {
  constexpr int kMaxKeys = 64;
  auto next = map.lower_bound(name);
  for (int before = 0; next != map.begin() && (before < kMaxKeys / 2 || map.size() <= kMaxKeys); ++before) --next;
  Strings keys;
  for (; next != map.end() && keys.size() < kMaxKeys; ++next) keys.push_back(next->first);
  return keys;
}

// A message such as `flavor "x" does not exist`, with a similar existing name or the advice to create it.
std::string DescribeMissing(std::string_view kind, std::string_view name, const Strings& existing);

}  // namespace berth::inline model

#include "model/queue.h"

#include <algorithm>
#include <ranges>

#include "model/gpu_vendor.h"

namespace berth::inline model {

const LocalQueue* Policy::FindLocalQueue(const std::string& ns, const std::string& name) const {
  const auto in_namespace = local_queues.find(ns);
  if (in_namespace == local_queues.end()) return nullptr;
  const auto found = in_namespace->second.find(name);
  return found == in_namespace->second.end() ? nullptr : &found->second;
}

bool Policy::HasGpuQuota() const {
  const auto has_some = [](const auto& entry) {
    for (const ResourceGroup& group : entry.second.groups) {
      for (const FlavorQuota& quota : group.flavors) {
        for (const auto& [resource, amount] : quota.nominal) {
          if (amount > 0 && IsGpuResource(resource)) return true;
        }
      }
    }
    return false;
  };
  return std::ranges::any_of(cluster_queues, has_some) ||
         (!cluster_queues.empty() && std::ranges::any_of(cohorts, has_some));
}

std::string Policy::WhyBroken(const std::string& cohort, bool with_faults) const {
  Strings path;
  for (auto next = cohorts.find(cohort); next != cohorts.end(); next = cohorts.find(next->second.membership.parent)) {
    const auto& [name, found] = *next;
    if (with_faults && !found.fault.empty()) return fmt::format("cohort {} is broken: {}", Quoted(name), found.fault);
    if (Contains(path, name))
      return fmt::format("the cohorts form a cycle ({} -> {}); change a parentName", Join(path, " -> "), name);
    path.push_back(name);
    if (path.size() > kMaxCohortDepth)
      return fmt::format("cohort {} is over {} levels deep, which is the limit", Quoted(cohort), kMaxCohortDepth);
  }
  return "";
}

std::string Policy::WhyInactive(const ClusterQueue& queue) const {
  if (!queue.fault.empty()) return queue.fault;
  for (const ResourceGroup& group : queue.groups) {
    for (const FlavorQuota& quota : group.flavors) {
      const auto flavor = flavors.find(quota.flavor);
      if (flavor == flavors.end()) return DescribeMissing("flavor", quota.flavor, KeysNear(flavors, quota.flavor));
      if (flavor->second.fault.empty()) continue;
      return fmt::format("flavor {} is broken: {}", Quoted(quota.flavor), flavor->second.fault);
    }
  }
  return WhyBroken(queue.membership.parent);
}

std::string Policy::DescribeMissingLocalQueue(const std::string& ns, const std::string& name) const {
  std::string mend = "; create it";
  if (cluster_queues.contains(name)) mend = "; that is a ClusterQueue, so create a LocalQueue that points to it";
  constexpr int kMaxNamespaces = 256;
  for (const auto& [other, queues] : local_queues | std::views::take(hides_other_namespaces ? 0 : kMaxNamespaces)) {
    if (queues.contains(name)) mend = fmt::format("; there is one in namespace {}", Quoted(other));
  }
  if (const auto here = local_queues.find(ns); here != local_queues.end()) {
    mend = DidYouMean(name, KeysNear(here->second, name), mend);
  }
  return fmt::format("LocalQueue {} does not exist in namespace {}{}", Quoted(name), Quoted(ns), mend);
}

std::string DescribeMissing(std::string_view kind, std::string_view name, const Strings& existing) {
  return fmt::format("{} {} does not exist{}", kind, Quoted(name), DidYouMean(name, existing, "; create it"));
}

}  // namespace berth::inline model

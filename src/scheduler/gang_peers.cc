#include "scheduler/gang_peers.h"

#include <algorithm>
#include <utility>

namespace berth::scheduler {

void GangPeers::Add(const std::optional<TopologyRequest>& topology_request, std::int64_t rank, std::string node) {
  TopologyGroup& group = groups_[topology_request];
  if (group.some_node.empty()) group.some_node = node;
  group.members.emplace_back(rank, std::move(node));
}

std::optional<TopologyRequest> GangPeers::Narrow(const std::optional<TopologyRequest>& topology_request,
                                                 std::int64_t rank) {
  const auto found = groups_.find(topology_request);
  if (found == groups_.end() || found->second.some_node.empty()) return topology_request;
  auto& members = found->second.members;
  if (!std::exchange(found->second.sorted, true)) std::ranges::sort(members);
  TopologyRequest narrowed = topology_request.value_or(TopologyRequest{});
  narrowed.beside = found->second.some_node;
  const std::int64_t place = std::ranges::lower_bound(members, std::pair(rank, std::string())) - members.begin();
  for (auto slice = narrowed.slices.end(); slice != narrowed.slices.begin();) {
    const std::int64_t first = place - place % (--slice)->size;
    const auto end = members.begin() + std::min(first + slice->size, std::ssize(members));
    const auto running =
        std::find_if(members.begin() + first, end, [](const auto& member) { return !member.second.empty(); });
    if (running != end)
      return TopologyRequest{narrowed.pod_set_group, slice->level, true, false, {slice + 1, narrowed.slices.end()},
                             running->second};
  }
  return narrowed;
}

}  // namespace berth::scheduler

// The best node of each pool by one measure. Asking costs what changed since it was last asked: only new groups are
// measured, and those that have gone are dropped when they come to the top.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "engine/placement/node_index.h"

namespace berth {

// Lower is better.
struct Grade {
  int tier = 0;
  double cost = 0;
  auto operator<=>(const Grade&) const = default;
};

struct Graded {
  Grade grade;
  NodeOrder order = 0;
};

class Ranking {
 public:
  // `measure` takes a Group and gives an optional Grade. It must answer alike for as long as `version` stays.
  template <class Measure>
  std::optional<Graded> Best(const NodeIndex& index, PoolId id, std::int64_t version, Measure measure) {
    if (layout_ != index.layout() || version_ != version) Reset(index, version);
    const Pool& pool = index.pools()[id];
    auto& [seen, heap] = pools_[id];
    if (heap.size() > 2 * pool.groups + 16) {
      std::erase_if(heap, [&](const Entry& entry) { return index.group(entry.group).stamp != entry.stamp; });
      std::make_heap(heap.begin(), heap.end());
    }
    for (GroupId next = pool.newest; next != kNoGroup && index.group(next).stamp > seen;) {
      const Group& group = index.group(next);
      if (const std::optional<Grade> grade = measure(group)) {
        heap.push_back({grade->cost, group.first, group.stamp, grade->tier, next});
        std::push_heap(heap.begin(), heap.end());
      }
      next = group.older;
    }
    seen = index.group(pool.newest).stamp;

    while (!heap.empty()) {
      const Entry top = heap.front();
      const Group& group = index.group(top.group);
      if (group.stamp == top.stamp && group.first == top.order) return Graded{{top.tier, top.cost}, top.order};
      std::pop_heap(heap.begin(), heap.end());
      if (group.stamp != top.stamp) {
        heap.pop_back();
        continue;
      }
      heap.back().order = group.first;  // Its first node has left, which can only move it down.
      std::push_heap(heap.begin(), heap.end());
    }
    return std::nullopt;
  }

 private:
  struct Entry {
    double cost;
    NodeOrder order;
    std::int64_t stamp;
    int tier;
    GroupId group;

    // Whether it is worse.
    bool operator<(const Entry& other) const {
      if (tier != other.tier) return tier > other.tier;
      return cost != other.cost ? cost > other.cost : order > other.order;
    }
  };
  struct Ranked {
    std::int64_t seen = 0;
    std::vector<Entry> heap;
  };

  void Reset(const NodeIndex& index, std::int64_t version) {
    layout_ = index.layout();
    version_ = version;
    pools_.resize(index.pools().size());
    for (Ranked& pool : pools_) {
      pool.seen = 0;
      pool.heap.clear();
    }
  }

  std::int64_t layout_ = -1;
  std::int64_t version_ = -1;
  std::vector<Ranked> pools_;
};

}  // namespace berth

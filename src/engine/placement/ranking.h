// Finds the best node of each pool by one measure, incrementally: only groups that are new since the last query are
// measured, and groups that no longer exist are dropped when they reach the top of the heap.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "engine/placement/node_index.h"

namespace berth::engine {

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
  // `measure` maps a Group to an optional Grade. Its results must not change unless `version` does.
  template <class Measure>
  std::optional<Graded> Best(const NodeIndex& index, PoolId id, std::int64_t version, Measure measure) {
    if (layout_ != index.layout() || version_ != version) Reset(index, version);
    Ranked& ranked = pools_[id];
    while (true) {
      TakeNewGroups(index, index.pools()[id], ranked, measure);
      const Entry* top = FindTop(index, ranked.heap);
      if (ranked.best_dropped && (top == nullptr || *top < *ranked.best_dropped)) {
        ranked = {.kept = 16 * ranked.kept};
        continue;
      }
      return top == nullptr ? std::nullopt : std::optional(Graded{{top->tier, top->cost}, top->order});
    }
  }

 private:
  struct Entry {
    double cost;
    NodeOrder order;
    std::int64_t stamp;
    int tier;
    GroupId group;

    // Whether this entry is worse than `other`.
    bool operator<(const Entry& other) const {
      if (tier != other.tier) return tier > other.tier;
      return cost != other.cost ? cost > other.cost : order > other.order;
    }
  };
  struct Ranked {
    std::int64_t seen = 0;
    std::vector<Entry> heap;
    // Many requests come only once, so the first scan keeps only this many of the best groups.
    size_t kept = 16;
    std::optional<Entry> best_dropped;
  };

  template <class Measure>
  static void TakeNewGroups(const NodeIndex& index, const Pool& pool, Ranked& ranked, Measure& measure) {
    std::vector<Entry>& heap = ranked.heap;
    const bool anew = ranked.seen == 0;
    if (heap.size() > 2 * pool.groups + 16) {
      std::erase_if(heap, [&](const Entry& entry) { return index.group(entry.group).stamp != entry.stamp; });
      std::make_heap(heap.begin(), heap.end());
    }
    for (GroupId next = pool.newest; next != kNoGroup && index.group(next).stamp > ranked.seen;
         next = index.group(next).older) {
      const Group& group = index.group(next);
      const std::optional<Grade> grade = measure(group);
      if (!grade) continue;
      const Entry entry{grade->cost, group.first, group.stamp, grade->tier, next};
      if (ranked.best_dropped && entry < *ranked.best_dropped) continue;
      heap.push_back(entry);
      if (!anew) std::push_heap(heap.begin(), heap.end());
    }
    ranked.seen = index.group(pool.newest).stamp;
    if (anew && heap.size() > ranked.kept) {
      const auto first_dropped = heap.begin() + static_cast<std::ptrdiff_t>(ranked.kept);
      std::nth_element(heap.begin(), first_dropped, heap.end(), [](const Entry& a, const Entry& b) { return b < a; });
      ranked.best_dropped = *first_dropped;
      heap = std::vector(heap.begin(), first_dropped);
    }
    if (anew) std::make_heap(heap.begin(), heap.end());
  }

  static const Entry* FindTop(const NodeIndex& index, std::vector<Entry>& heap) {
    while (!heap.empty()) {
      const Entry top = heap.front();
      const Group& group = index.group(top.group);
      if (group.stamp == top.stamp && group.first == top.order) return &heap.front();
      std::pop_heap(heap.begin(), heap.end());
      if (group.stamp != top.stamp) {
        heap.pop_back();
        continue;
      }
      heap.back().order = group.first;  // The group's first node has left, which can only lower its rank.
      std::push_heap(heap.begin(), heap.end());
    }
    return nullptr;
  }

  void Reset(const NodeIndex& index, std::int64_t version) {
    layout_ = index.layout();
    version_ = version;
    pools_.resize(index.pools().size());
    for (Ranked& pool : pools_) {
      pool.seen = 0;
      pool.heap.clear();
      pool.best_dropped.reset();
    }
  }

  std::int64_t layout_ = -1;
  std::int64_t version_ = -1;
  std::vector<Ranked> pools_;
};

}  // namespace berth::engine

// Counts the pods seen so far by their requests. Old counts decay, so that a long-lived server adapts to its users.
#pragma once

#include <map>
#include <vector>

#include "engine/placement/room.h"

namespace berth::engine {

class WorkloadMix {
 public:
  struct Kind {
    NodeRules rules;
    Ask ask;
    double pods = 0;
  };

  void Add(const Demand& demand, std::int64_t pods);
  // Whether the pod count has grown by half since the last Take(), which makes it worth learning again.
  [[nodiscard]] bool due() const { return seen_ >= due_at_; }
  // The kinds of pod, most common first. `gpus` is the fleet's size, which sets how many pods the mix remembers.
  std::vector<Kind> Take(std::int64_t gpus);

 private:
  std::map<NodeRules, std::map<Ask, double>> pods_;
  double seen_ = 0;
  double due_at_ = 1;
};

}  // namespace berth::engine

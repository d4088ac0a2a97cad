// The pods seen so far, by what they asked for. The past fades, so that a long-lived server follows its users.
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
  // Whether enough is new since the last Take() to be worth learning from: half as much again.
  [[nodiscard]] bool due() const { return seen_ >= due_at_; }
  // The most common first. `gpus` is the size of the fleet, which sets how many pods the mix remembers.
  std::vector<Kind> Take(std::int64_t gpus);

 private:
  std::map<NodeRules, std::map<Ask, double>> pods_;
  double seen_ = 0;
  double due_at_ = 1;
};

}  // namespace berth::engine

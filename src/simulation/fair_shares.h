// Measures how far the teams' GPUs are from a fair split over time.
//
// In the fair split, each team gets what it runs and waits for, up to its own quota. The rest of the fleet goes to
// those who want more, by weight. The teams are the ClusterQueues, whatever their cohorts and flavors.
#pragma once

#include <map>
#include <string>

#include "model/queue.h"

namespace berth::simulation {

class FairShares {
 public:
  FairShares(const Policy& policy, double gpus);

  // Both ignore a queue that does not exist. Negative amounts take GPUs away.
  void AddWanted(const std::string& queue, std::int64_t milli_gpus);
  void AddHeld(const std::string& queue, std::int64_t milli_gpus);

  // Whether all that the queue runs and waits for is within its own quota.
  [[nodiscard]] bool IsWithinQuota(const std::string& queue) const;
  // The GPUs that teams lack of their part of the fair split.
  [[nodiscard]] double CountShortfall() const;

 private:
  struct Team {
    double quota = 0;
    double weight = 1;
    std::int64_t wanted_milli = 0;
    std::int64_t held_milli = 0;
  };

  std::map<std::string, Team> teams_;
  double gpus_;
};

}  // namespace berth::simulation

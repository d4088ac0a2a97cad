// Without MPS or MIG, nothing limits a pod to its share of GPU memory. A pod that exceeds it is warned, then evicted.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/quantity.h"

namespace berth::devices {

struct Overuse {
  std::string holder;
  std::string message;
  bool evict = false;  // The holder has exceeded its share for the whole grace period.
};

class OveruseWatch {
 public:
  struct Reading {
    std::string holder;
    int card = 0;
    Bytes used;
    Bytes share;
  };

  explicit OveruseWatch(Duration grace) : grace_(grace) {}

  // Returns the holders over their share, given all current readings. Going back within it resets the grace period.
  std::vector<Overuse> Judge(const std::vector<Reading>& readings, Duration now);

 private:
  struct Offence {
    Duration since{};
    std::string message;  // The message from when the overuse began, kept so that it is reported only once.
  };

  Duration grace_;
  std::map<std::string, Offence> offences_;
};

}  // namespace berth::devices

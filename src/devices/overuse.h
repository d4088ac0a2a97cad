// Under plain sharing nothing limits a pod to its share of card memory, so it is watched: first warned, then evicted.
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
  bool evict = false;  // It has been over for the whole grace period.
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

  // Takes all readings of one moment. A holder that is within its share again starts anew.
  std::vector<Overuse> Judge(const std::vector<Reading>& readings, Duration now);

 private:
  struct Offence {
    Duration since{};
    std::string message;  // As it began, so that it is told once.
  };

  Duration grace_;
  std::map<std::string, Offence> offences_;
};

}  // namespace berth::devices

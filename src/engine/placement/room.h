// The quantities of a node (Room) and of a pod (Ask) that packing policies use.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/placement/fleet.h"

namespace berth::engine {

struct Ask {
  std::int64_t cpu = 0;
  std::int64_t memory = 0;
  std::int64_t cards = 0;
  Share share;
  auto operator<=>(const Ask&) const = default;

  static Ask Of(const Demand& demand) {
    const std::int64_t claimed = demand.claims && demand.cards == 0 ? demand.claims->least_milli_gpus / kMilli : 0;
    return {AmountOf(demand.resources, kCpu), AmountOf(demand.resources, kMemory), demand.cards + claimed,
            demand.share};
  }
  // The pod's share of a card of this size in thousandths, rounded up. Over 1000 if the share exceeds the card.
  [[nodiscard]] int MilliOf(Bytes card) const;
};

// What is free on a node. Nothing in it is negative.
struct Room {
  struct Rest {
    int card = 0;
    int milli = 0;
  };

  std::int64_t cpu = 0;
  std::int64_t memory = 0;
  std::int64_t pods = 0;
  std::int64_t idle = 0;
  std::int64_t most_bytes = 0;  // Most free memory on any one card.
  int most_milli = 0;
  bool has_gpus = false;
  bool has_parts = false;      // The node has time slots, MPS slots or MIG instances, which are not counted here.
  std::int64_t gpu_milli = 0;  // Free milli-GPUs of all cards together.
  Bytes card;                  // Memory of the node's first card; zero if berth knows no cards.
  std::vector<Rest> rests;     // The free remainder of each partly allocated card.

  // The packing policy's cached scores for this Room.
  struct Memo {
    std::int64_t version = -1;
    double use = 0;
    double worth = 0;
  };
  mutable Memo memo;

  void Measure(const NodeState& state);
  // False only if the pod certainly does not fit.
  [[nodiscard]] bool MayHold(const Ask& ask) const {
    return ask.cpu <= cpu && ask.memory <= memory &&
           (has_parts || (ask.share.memory.value <= most_bytes &&
                          (ask.share.whole() ? ask.cards <= idle : ask.share.fraction.value <= most_milli + 1)));
  }
};

}  // namespace berth::engine

// The few figures of a node and of a pod that packing looks at.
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
    return {AmountOf(demand.resources, kCpu), AmountOf(demand.resources, kMemory), demand.cards, demand.share};
  }
  // Thousandths of each card, rounded up: over 1000 for a share that is larger than the card.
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
  std::int64_t most_bytes = 0;  // On any one card.
  int most_milli = 0;
  bool has_gpus = false;
  bool has_parts = false;      // Of which this says nothing.
  std::int64_t gpu_milli = 0;  // Of all cards together.
  Bytes card;                  // The memory of its first card; zero where berth knows no cards.
  std::vector<Rest> rests;     // Of the cards that are held in part.

  // For the packer's own figures about this room.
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

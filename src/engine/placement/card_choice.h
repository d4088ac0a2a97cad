// Which of a node's free cards a pod gets.
#pragma once

#include <optional>
#include <vector>

#include "engine/lookup.h"
#include "model/link.h"

namespace berth::engine {

struct CardChoice {
  CardSet cards = 0;
  Link weakest = Link::kSystem;  // Weakest link among the chosen cards; kSystem for a single card.
  Link severed = Link::kSystem;  // The best link between a chosen card and one that stays free.
};

// Chooses cards for one GPU topology, and caches the results. Nodes with the same topology share a chooser.
//
// The best set has, in this order: the strongest weakest link; the most link weight inside it; the least link weight
// to the cards that stay free, which is what makes small jobs leave good sets whole; the lowest indexes. The search
// is exhaustive for up to 16 free cards. Where there are more sets than that gives, it grows one from each card.
class CardChooser {
 public:
  explicit CardChooser(GpuTopology gpu_topology) : gpu_topology_(std::move(gpu_topology)) {}

  // Chooses `count` cards (at least 1) of `free` whose links are all at least `least`, if possible. For a `networked`
  // pod, closeness to RDMA adapters is the second criterion, after the kind of the weakest link.
  std::optional<CardChoice> Choose(CardSet free, int count, Link least, bool networked = false);

 private:
  struct Answer {
    int count = 0;
    Link least = Link::kSystem;
    bool networked = false;
    std::optional<CardChoice> choice;
  };

  GpuTopology gpu_topology_;
  Lookup<CardSet, std::vector<Answer>> answers_;  // Cached results, keyed by the set of free cards.
};

}  // namespace berth::engine

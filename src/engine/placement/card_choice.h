// Which of a node's free cards a pod gets.
#pragma once

#include <optional>
#include <vector>

#include "engine/lookup.h"
#include "model/link.h"

namespace berth::engine {

struct CardChoice {
  CardSet cards = 0;
  Link weakest = Link::kSystem;  // Among the chosen cards; kSystem for a single one.
  Link severed = Link::kSystem;  // The best link between a chosen card and one that stays free.
};

// Chooses on one topology, and remembers its answers: nodes that are wired alike share a chooser.
//
// The best set has, in this order: the strongest weakest link; the most link weight inside it; the least link weight
// to the cards that stay free, which is what makes small jobs leave good sets whole; the lowest indexes. The search
// is exhaustive for up to 16 free cards. Where there are more sets than that gives, it grows one from each card.
class CardChooser {
 public:
  explicit CardChooser(GpuTopology gpu_topology) : gpu_topology_(std::move(gpu_topology)) {}

  // `count` cards of `free` that are joined at least by `least`, if there are such. Requires a positive count.
  // If the pod is `networked`, the links to RDMA adapters come next after the kind of the weakest link.
  std::optional<CardChoice> Choose(CardSet free, int count, Link least, bool networked = false);

 private:
  struct Answer {
    int count = 0;
    Link least = Link::kSystem;
    bool networked = false;
    std::optional<CardChoice> choice;
  };

  GpuTopology gpu_topology_;
  Lookup<CardSet, std::vector<Answer>> answers_;  // By the free cards.
};

}  // namespace berth::engine

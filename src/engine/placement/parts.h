// Which parts of a node's cards a pod gets: time slots, MPS slots and MIG instances.
//
// A pod never gets two replicas of one part. A MIG instance is created on a card that is already in use, if one has
// room, at the position that leaves the most legal MIG placements free.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/placement/fleet.h"

namespace berth::engine {

struct PartRef {
  int card = 0;
  int part = 0;
};

struct PartAsk {
  std::string resource;  // Empty for any MIG instance that holds the pod's share.
  std::int64_t count = 0;
};

struct PartChoice {
  std::vector<PartRef> parts;
  double cost = 0;  // Lower is better, also between nodes.
  Link weakest = Link::kSystem;
};

// Whether the slot or MIG instance has room for another pod of this MPS user.
bool IsOpen(const NodeState& state, PartRef part, std::uint32_t user);

struct PartTerms {
  NanoGpu budget{kSaturated};  // Quota limit for the MIG instances that serve a GPU share.
  CardSet cards = ~CardSet{0};
};
// Chooses parts for each of `asks` in order, so larger MIG profiles should come first.
std::optional<PartChoice> ChooseParts(const NodeState& state, const Demand& demand, const std::vector<PartAsk>& asks,
                                      PartTerms terms = {});
// How many slots or MIG instances of `resource` the pod could get on this node, if it asked for nothing else.
std::int64_t CountOpenParts(const NodeState& state, const Demand& demand, const std::string& resource);

// The quota charged for a GPU share served by this MIG instance: the instance's fraction of the card's memory slices.
NanoGpu ChargeOf(const Card& card, const CardPart& part);

}  // namespace berth::engine

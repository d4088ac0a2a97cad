// Which parts of a node's cards a pod gets: time slots, MPS slots and MIG instances.
//
// A pod never gets two replicas of one part. An instance is cut on a card that is in use already, if one has room,
// and there where it leaves the most legal placements free.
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

// Whether the part has room for another holder, of this MPS user.
bool IsOpen(const NodeState& state, PartRef part, std::uint32_t user);

struct PartTerms {
  NanoGpu budget{kSaturated};  // For the instances that hold a share.
  CardSet cards = ~CardSet{0};
};
// The asks are met in their order, so larger profiles should come first.
std::optional<PartChoice> ChooseParts(const NodeState& state, const Demand& demand, const std::vector<PartAsk>& asks,
                                      PartTerms terms = {});
// The most that the pod could have of this alone.
std::int64_t CountOpenParts(const NodeState& state, const Demand& demand, const std::string& resource);

// What quota is charged for a share that gets this instance: its part of the card's memory slices.
NanoGpu ChargeOf(const Card& card, const CardPart& part);

}  // namespace berth::engine

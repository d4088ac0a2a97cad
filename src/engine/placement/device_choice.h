// Which of a node's devices the claims of a pod get.
//
// The search backtracks over the requests, within a bound. It takes the earliest alternatives that fit; the best-linked
// GPUs; other devices under the same PCIe root; and parts of cards that are in use already.
#pragma once

#include "engine/placement/fleet.h"

namespace berth::engine {

struct DeviceTerms {
  Link link = Link::kSystem;  // The worst link allowed between the GPUs.
  bool networked = false;
  CardSet taken = 0;                 // The GPUs that the pod gets from a device plugin.
  std::int64_t budget = kSaturated;  // The most nvidia.com/gpu, in quota units, for the claims that have no name.
  const Strings* models = nullptr;   // See NodeRules::gpu_models.
};

struct DeviceChoice {
  std::vector<HeldClaim> claims;  // One for each need.
  int alternatives = 0;           // Lower for earlier alternatives. Below kMaxAlternativeRank.
  CardChoice gpus;
  std::int64_t opened = 0;  // The GPUs and shared devices that were not in use before.
  bool has_parts = false;
};
inline constexpr int kMaxAlternativeRank = 1 << 12;

std::optional<DeviceChoice> ChooseDevices(const Fleet& fleet, NodeId node, std::span<const ClaimNeed> needs,
                                          const DeviceTerms& terms);

// Why a request cannot have a device, in the order in which that is tested.
enum class DeviceObstacle : std::uint8_t { kClass, kSelector, kCapacity, kUnhonoured, kTaint, kFaulty, kTaken, kNone };
DeviceObstacle FindObstacle(const NodeState& state, const DeviceRequest& request, int device);

}  // namespace berth::engine

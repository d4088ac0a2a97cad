// What ResourceClaims hold of one node's devices.
//
// A GPU that a device plugin offers too is never given both ways. Where berth knows the cards, a claim books the card
// of the same UUID. Where it only counts them, the node serves one way at a time. GPUs that DRA alone offers also count
// as the node's allocatable resource, so packing, quota and explanations see them as any others.
#pragma once

#include "engine/placement/card_choice.h"
#include "model/device_claim.h"

namespace berth::engine {

struct NodeState;

struct DeviceState {
  // A resource of the node that claims take from.
  struct Counted {
    std::string resource;
    size_t id = 0;  // Its ResourceId.
    std::int64_t allocatable = 0;
    bool by_claims = false;  // It is in DeviceSet::resources. Otherwise a device plugin offers it.
    Total taken = 0;
  };

  std::vector<int> holders;  // By device. Claims with admin access are left out.
  std::vector<Total> free;   // As DeviceSet::amounts.
  std::vector<int> on_gpu;   // Holders, by DeviceSet::gpus.
  int on_gpus = 0;
  std::vector<Counted> counted;
  CardChooser* chooser = nullptr;

  // Changes `holders` and `free` alone.
  void Book(const DeviceSet& set, int device, const HeldDevice& held, int sign);
  [[nodiscard]] bool IsOverCommitted(const DeviceSet& set, int device) const;
  [[nodiscard]] bool IsByClaims(size_t resource) const;
};

// Whether a pod has this GPU, or may have it, from a device plugin.
bool IsTakenByPlugin(const NodeState& state, const NodeDevice& device);

}  // namespace berth::engine

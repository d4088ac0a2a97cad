#include "model/gpu_labels.h"

namespace berth::inline model {
namespace {

// In these upgrade states the GPU Operator evicts pods that request NVIDIA's resources, but misses pods with shares.
bool IsDriverBeingUpgraded(const Labels& labels) {
  const auto state = labels.find("nvidia.com/gpu-driver-upgrade-state");
  return state != labels.end() &&
         Contains({"pod-deletion-required", "drain-required", "pod-restart-required"}, state->second);
}

}  // namespace

void ApplyCardStates(const Labels& labels, Node& node) {
  const bool is_upgraded = IsDriverBeingUpgraded(labels);
  for (Card& card : node.cards) {
    const auto state = labels.find(CardStateLabel(card.uuid));
    card.draining = is_upgraded || (state != labels.end() && state->second == kDrained);
    if (is_upgraded) {
      card.withheld = "the GPU Operator is upgrading the driver";
    } else if (state != labels.end()) {
      card.withheld =
          fmt::format("it is {}; `berth gpu uncordon` brings it back", card.draining ? kDrained : kCordoned);
    }
  }
}

}  // namespace berth::inline model

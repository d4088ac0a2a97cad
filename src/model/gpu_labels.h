// The node labels with which an operator takes single cards out of service or has them reset. `berth gpu` sets them.
#pragma once

#include <string>

#include "model/node.h"

namespace berth::inline model {

inline constexpr const char* kCordoned = "cordoned";  // The card gets no new jobs.
inline constexpr const char* kDrained = "drained";    // Cordoned, and the card's jobs are evicted too.

// The label that holds a card's state: kCordoned or kDrained. Any other value counts as kCordoned.
inline std::string CardStateLabel(const std::string& uuid) { return "gpu.berth.dev/" + uuid; }
// The label that requests a reset: each new value resets the card, once it is idle.
inline std::string CardResetLabel(const std::string& uuid) { return "reset.berth.dev/" + uuid; }

// Cordons or drains the cards that `labels` name. Drains all cards while the GPU Operator upgrades the driver.
void ApplyCardStates(const Labels& labels, Node& node);

}  // namespace berth::inline model

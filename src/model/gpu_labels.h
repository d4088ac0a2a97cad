// The labels of a node by which an operator takes single cards out of service and has them reset. `berth gpu` sets
// them.
#pragma once

#include <string>

#include "model/node.h"

namespace berth::inline model {

inline constexpr const char* kCordoned = "cordoned";  // It gets no new job.
inline constexpr const char* kDrained = "drained";    // Its jobs are evicted too.

// Its value is one of those two. Any other counts as the first.
inline std::string CardStateLabel(const std::string& uuid) { return "gpu.berth.dev/" + uuid; }
// Each new value has the card reset, once it is idle.
inline std::string CardResetLabel(const std::string& uuid) { return "reset.berth.dev/" + uuid; }

// Withholds and drains the cards that `labels` name; and all, while the GPU Operator upgrades the node's driver.
void ApplyCardStates(const Labels& labels, Node& node);

}  // namespace berth::inline model

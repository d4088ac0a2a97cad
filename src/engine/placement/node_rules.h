// Which nodes a pod's selectors, affinity and tolerations allow.
#pragma once

#include <string>

#include "model/node.h"
#include "model/workload.h"

namespace berth::engine {

bool Allows(const NodeRules& rules, const Node& node);
// Two of the checks in Allows(): the node selector and node affinity, and the tolerations.
bool Selects(const NodeRules& rules, const Node& node);
bool ToleratesAll(const NodeRules& rules, const Node& node);
// Why the node is not allowed, as text to follow "ruled out by", such as "the taint a:NoSchedule". Empty if allowed.
std::string WhyShutOut(const NodeRules& rules, const Node& node);

// The pod's preference for the node; higher is better. One PreferNoSchedule taint outweighs every preferred term.
std::int64_t Preference(const NodeRules& rules, const Node& node);

}  // namespace berth::engine

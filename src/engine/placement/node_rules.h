// Which nodes a pod's selectors, affinity and tolerations allow.
#pragma once

#include <string>

#include "model/node.h"
#include "model/workload.h"

namespace berth::engine {

bool Allows(const NodeRules& rules, const Node& node);
// Two parts of that: its selector and node affinity, and its tolerations.
bool Selects(const NodeRules& rules, const Node& node);
bool ToleratesAll(const NodeRules& rules, const Node& node);
// What shuts the pod out of this node, to follow "ruled out by": "the taint a:NoSchedule". Empty if nothing does.
std::string WhyShutOut(const NodeRules& rules, const Node& node);

// Higher is better. One PreferNoSchedule taint outweighs every preferred term.
std::int64_t Preference(const NodeRules& rules, const Node& node);

}  // namespace berth::engine

// Which nodes a pod's selectors, affinity and tolerations allow.
#pragma once

#include <string>

#include "engine/placement/card_choice.h"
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

// The position of the node's GPU model among those that the pod names, from a Preference(). It outweighs all else.
std::int64_t ModelRankIn(std::int64_t preference);
// Those of `cards` that are of the first model of which they have `wanted`; or else of the model that they have most
// of.
CardSet CardsOfOneModel(const Strings& models, const Node& node, CardSet cards, std::int64_t wanted);

}  // namespace berth::engine

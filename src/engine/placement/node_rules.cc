#include "engine/placement/node_rules.h"

#include <algorithm>

namespace berth {
namespace {

bool MatchesTerm(const NodeTerm& term, const Node& node) {
  if (term.labels.empty() && term.fields.empty()) return false;
  return Matches(term.labels, node.labels) &&
         (term.fields.empty() || Matches(term.fields, {{"metadata.name", node.name}}));
}

}  // namespace

bool Allows(const NodeRules& rules, const Node& node) {
  const auto matches = [&](const NodeTerm& term) { return MatchesTerm(term, node); };
  const auto forbids = [&](const Taint& taint) { return taint.forbids() && !Tolerates(rules.tolerations, taint); };
  return (rules.node_name.empty() || rules.node_name == node.name) && Matches(rules.selector, node.labels) &&
         (rules.affinity.empty() || std::ranges::any_of(rules.affinity, matches)) &&
         std::ranges::none_of(node.taints, forbids);
}

std::string WhyShutOut(const NodeRules& rules, const Node& node) {
  if (!rules.node_name.empty() && rules.node_name != node.name) return "not being " + Quoted(rules.node_name);
  for (const Requirement& requirement : rules.selector) {
    if (Matches(requirement, node.labels)) continue;
    const auto label = node.labels.find(requirement.key);
    const bool telling = label != node.labels.end() && label->second != node.name;
    return "lacking the label " + Describe(requirement) + (telling ? " (having " + label->second + ")" : "");
  }
  const auto matches = [&](const NodeTerm& term) { return MatchesTerm(term, node); };
  if (!rules.affinity.empty() && std::ranges::none_of(rules.affinity, matches)) return "its node affinity";
  for (const Taint& taint : node.taints) {
    if (taint.forbids() && !Tolerates(rules.tolerations, taint))
      return taint.key == kCordonTaint ? "being cordoned" : "the taint " + Describe(taint);
  }
  return "";
}

std::int64_t Preference(const NodeRules& rules, const Node& node) {
  constexpr std::int64_t kTaintWeight = std::int64_t{1} << 32;
  std::int64_t preference = 0;
  for (const PreferredTerm& preferred : rules.preferred) {
    if (MatchesTerm(preferred.term, node)) preference += preferred.weight;
  }
  for (const Taint& taint : node.taints) {
    if (!Tolerates(rules.tolerations, taint)) preference -= kTaintWeight;
  }
  return preference;
}

}  // namespace berth

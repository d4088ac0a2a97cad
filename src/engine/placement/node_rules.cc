#include "engine/placement/node_rules.h"

#include <algorithm>

#include "model/gpu_names.h"
#include "model/gpu_vendor.h"

namespace berth::engine {

namespace {

constexpr int kModelShift = 48;

bool HasModel(const NodeRules& rules, const Node& node) {
  return rules.gpu_models.empty() || FindGpuModelOn(rules.gpu_models, node) < rules.gpu_models.size();
}

}  // namespace

bool Selects(const NodeRules& rules, const Node& node) {
  return Matches(rules.selector, node.labels) && (rules.affinity.empty() || MatchesAny(rules.affinity, node)) &&
         HasModel(rules, node);
}

bool ToleratesAll(const NodeRules& rules, const Node& node) {
  return std::ranges::all_of(
      node.taints, [&](const Taint& taint) { return !taint.forbids() || Tolerates(rules.tolerations, taint); });
}

bool Allows(const NodeRules& rules, const Node& node) {
  return node.departure.empty() && !node.is_closed && rules.ends_by <= node.maintenance.from &&
         (rules.node_name.empty() || rules.node_name == node.name) && Selects(rules, node) &&
         ToleratesAll(rules, node) &&
         std::ranges::all_of(rules.volumes, [&](const VolumeRule& volume) { return MatchesAny(volume.terms, node); });
}

std::string WhyShutOut(const NodeRules& rules, const Node& node) {
  if (!rules.node_name.empty() && rules.node_name != node.name) return "not being " + Quoted(rules.node_name);
  if (!node.departure.empty() && node.maintenance.from != kFarFuture) return Describe(node.maintenance);
  if (!node.departure.empty()) return node.lost ? "being lost" : "being drained";
  if (node.is_closed) return "being removed";
  for (const Requirement& requirement : rules.selector) {
    if (Matches(requirement, node.labels)) continue;
    if (requirement.key == kFabricLabel && requirement.op == Operator::kNotIn)
      return fmt::format("being slow ({}={})", kFabricLabel, kSlow);
    const auto label = node.labels.find(requirement.key);
    const bool telling = label != node.labels.end() && label->second != node.name;
    return "lacking the label " + Describe(requirement) + (telling ? " (having " + label->second + ")" : "");
  }
  if (!HasModel(rules, node)) {
    const std::string has = ShortNameOfGpu(GpuProductOf(node.labels));
    return "having no " + Join(rules.gpu_models, " or ") + (has.empty() ? "" : " (but " + has + ")");
  }
  if (!Selects(rules, node)) return "its node affinity";
  for (const Taint& taint : node.taints) {
    if (taint.forbids() && !Tolerates(rules.tolerations, taint))
      return taint.key == kCordonTaint ? "being cordoned" : "the taint " + Describe(taint);
  }
  for (const VolumeRule& volume : rules.volumes) {
    if (!MatchesAny(volume.terms, node))
      return (volume.is_of_devices ? "not having the devices of claim " : "having no volume for claim ") +
             Quoted(volume.claim);
  }
  return rules.ends_by > node.maintenance.from ? Describe(node.maintenance) + ", which could begin before the job ends"
                                               : "";
}

std::int64_t Preference(const NodeRules& rules, const Node& node) {
  constexpr std::int64_t kTaintWeight = std::int64_t{1} << 32;
  std::int64_t preference = 0;
  if (rules.gpu_models.size() > 1)
    preference -= static_cast<std::int64_t>(FindGpuModelOn(rules.gpu_models, node)) << kModelShift;
  for (const PreferredTerm& preferred : rules.preferred) {
    if (MatchesTerm(preferred.term, node)) preference += preferred.weight;
  }
  for (const Taint& taint : node.taints) {
    if (!Tolerates(rules.tolerations, taint)) preference -= kTaintWeight;
  }
  return preference;
}

std::int64_t ModelRankIn(std::int64_t preference) {
  return ((std::int64_t{1} << (kModelShift - 1)) - preference) >> kModelShift;
}

CardSet CardsOfOneModel(const Strings& models, const Node& node, CardSet cards, std::int64_t wanted) {
  CardSet most = 0;
  for (const std::string& model : models) {
    CardSet alike = 0;
    for (const int card : CardIndexes(cards)) alike |= IsGpuModel(model, node.cards[card].product) ? CardBit(card) : 0;
    if (CardCount(alike) >= wanted) return alike;
    if (CardCount(alike) > CardCount(most)) most = alike;
  }
  return most;
}

}  // namespace berth::engine
